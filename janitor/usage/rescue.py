"""The steps that save the queue of a schedd whose log is lost. janitor never takes them itself."""

import os

from janitor.survey.lost_log import LostLog, OpenLog
from janitor.text import shell_word
from janitor.usage.commands import Commands, Step

_COPY = "ELSEWHERE/job_queue.log"
_WHERE = "Replace ELSEWHERE with a directory on another volume."
_ROOM = (
    "The schedd needs room for two copies of its log. If the volume is full, free space as "
    "`janitor advise` says."
)


def steps(lost: LostLog, commands: Commands) -> list[Step]:
    if lost.real is None and os.geteuid() != 0:
        return [Step("Run `janitor advise` as root, which shows how to save the queue.")]
    log = shell_word(lost.path)
    purpose = "The file that now has the log's name will be overwritten, so keep a copy of it."
    keep = [Step(f"{purpose} {_WHERE}", f"cp -p {log} {_COPY}.other")] if lost.exists else []
    save = _from_open_file(lost.real, log, commands) if lost.real else _from_memory(lost, commands)
    return [*keep, *save, Step("Then start the schedd.", commands.start_schedd())]


def _from_open_file(real: OpenLog, log: str, commands: Commands) -> list[Step]:
    stop = commands.stop_schedd()
    # The shell opens the log first, so that it can still be copied after the schedd has ended.
    last_copy = [stop, f"tail --pid={real.pid} -f /dev/null", f"cp -p /dev/stdin {_COPY}"]
    how = "This line stops the schedd," if stop else "Stop the schedd while this line runs. It"
    return [
        Step(
            f"The schedd still has the real log open. Save it. {_WHERE} If this fails, run janitor "
            "again:",
            f"cp -p {real.descriptor} {_COPY}",
        ),
        Step(
            f"{how} waits until the schedd has ended, and saves its last changes too:",
            f"({' && '.join(filter(None, last_copy))}) < {real.descriptor}",
        ),
        Step(f"{_ROOM} Then put the log back:", f"cp -p {_COPY} {log}"),
    ]


def _from_memory(lost: LostLog, commands: Commands) -> list[Step]:
    """A schedd that ends in order rewrites its log, if that exists and any job has changed."""
    log, directory = shell_word(lost.path), shell_word(os.path.dirname(lost.path))
    create = "" if lost.exists else f"touch {log} && chown --reference={directory} {log} && "
    first = commands.condor("q", "-allusers", "-limit", "1", "-af", "ClusterId")
    change = f'{commands.condor("qedit")} "$({first})" JanitorLogRescued true'
    return [
        Step(
            f"Only the schedd's memory has the queue now. Keep a list of its jobs. {_WHERE}",
            f"{commands.condor('q', '-allusers', '-long')} > ELSEWHERE/jobs.txt",
        ),
        Step(
            f"{_ROOM} Then change a job, which makes the schedd write a new log when it stops:",
            create + change,
        ),
        Step(
            "Stop the schedd, but do not kill it. Wait until it has ended.", commands.stop_schedd()
        ),
    ]
