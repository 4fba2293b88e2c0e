"""The steps that save the queue of a schedd whose log is lost. janitor never takes them itself."""

import os

from janitor.commands.shared.lines.shell import Shell, Step
from janitor.core.text import shell_word
from janitor.inventory.survey.lost_log import LostLog, OpenLog

_COPY = "ELSEWHERE/job_queue.log"
_WHERE = "Replace ELSEWHERE with a directory on another volume."
_ROOM = (
    "The schedd needs room for two copies of its log. If the volume is full, free space as "
    "`janitor advise` says."
)


def steps(lost: LostLog, shell: Shell) -> list[Step]:
    if lost.real is None and os.geteuid() != 0:
        return [Step("Run `janitor advise` as root, which shows how to save the queue.")]
    log, shell = shell_word(lost.path), shell.for_any_shell()
    purpose = "The file that now has the log's name will be overwritten, so keep a copy of it."
    keep = [Step(f"{purpose} {_WHERE}", f"cp -p {log} {_COPY}.other")] if lost.exists else []
    save = _from_open_file(lost.real, log, shell) if lost.real else _from_memory(lost, shell)
    return [*keep, *save]


def _chain(*commands: str) -> str:
    """Stopping the schedd loses the queue, unless each step before it has worked."""
    return " && ".join(filter(None, commands))


def _from_open_file(real: OpenLog, log: str, shell: Shell) -> list[Step]:
    stop, start = shell.stop_schedd(), shell.start_schedd()
    # The shell opens the log first, so that it can still be copied after the schedd has ended.
    wait = f"tail --pid={real.pid} -f /dev/null"
    save = _chain(f"cp -p /dev/stdin {_COPY}.early", stop, wait, f"cp -p /dev/stdin {_COPY}")
    how = "stops the schedd" if stop else "waits for you to stop the schedd"
    return [
        Step(
            f"The schedd still has the real log open. This line saves it, {how}, saves its last "
            f"changes too, and puts it back. {_WHERE} {_ROOM} If the line fails, do not start the "
            "schedd until the saved log is back:",
            _chain(f"({save}) < {real.descriptor}", f"cp -p {_COPY} {log}", start),
        ),
        *([] if start else [Step("Then start the schedd.")]),
    ]


def _from_memory(lost: LostLog, shell: Shell) -> list[Step]:
    """A schedd that ends in order rewrites its log, if that exists and any job has changed."""
    log, directory = shell_word(lost.path), shell_word(os.path.dirname(lost.path))
    create = "" if lost.exists else f"touch {log} && chown --reference={directory} {log}"
    listing = f"{shell.condor('q', '-allusers', '-long')} > ELSEWHERE/jobs.txt"
    first = shell.condor("q", "-allusers", "-limit", "1", "-af", "ClusterId")
    change = f'{shell.condor("qedit")} "$({first})" JanitorLogRescued true'
    stop = shell.stop_schedd()
    how = "and stops the schedd" if stop else "so stop it afterwards, but do not kill it"
    return [
        Step(
            "Only the schedd's memory has the queue now. This line keeps a list of its jobs. It "
            f"then changes a job, which makes the schedd write a new log when it stops, {how}. "
            f"{_WHERE} {_ROOM}",
            _chain(listing, create, change, stop),
        ),
        Step("Wait until the schedd has ended, and then start it.", shell.start_schedd()),
    ]
