"""What an admin can do by hand while the schedd is down, and which files must stay."""

import fnmatch
import os
from collections.abc import Iterable

from janitor.commands.advise.options import Flags
from janitor.commands.shared.causes.known_paths import BACKUPS, ROTATED
from janitor.commands.shared.lines.shell import Shell, Step
from janitor.condor.messages import LogDamage
from janitor.core import QUARANTINE, Kind
from janitor.core.text import shell_word
from janitor.inventory.query import Of
from janitor.inventory.rows import Row
from janitor.inventory.usage import Usage

FEW_PATHS = 5
_MOVABLE: dict[str, str] = {Kind.HISTORY: f"*{ROTATED}", Kind.QUEUE_LOG: BACKUPS}

NEVER = {
    "job_queue.log": "this file is the queue itself. Also keep its older copies, job_queue.log.*",
    "the numbered directories": "they hold the jobs' checkpoints, inputs and results",
    QUARANTINE: "use `janitor quarantine purge` instead, because this directory also holds notes "
    "that janitor needs",
    "spool_version, Accountant*": "HTCondor needs these files",
}


def movable(usage: Usage, histories: Iterable[str], flags: Flags) -> list[Row]:
    """The copies of these histories and the backups of the queue's log in SPOOL."""
    main, own = usage.survey.main, {os.path.basename(path) for path in histories}
    return [
        row
        for row in sorted(usage.inventory.paths(Of.NO_JOB), key=lambda row: row.key)
        if flags.counts(main.device)
        and row.kind in _MOVABLE
        and os.path.dirname(row.key) == main.path
        if fnmatch.fnmatchcase(os.path.basename(row.key), _MOVABLE[row.kind])
        if row.kind != Kind.HISTORY or os.path.basename(row.key)[: -len(ROTATED)] in own
    ]


def move_command(files: list[Row]) -> str:
    """Names a few files one by one, and many files by a pattern."""
    words = [shell_word(row.key) for row in files]
    if len(files) > FEW_PATHS:
        words = [_pattern_for(row) for row in files]
    return " ".join(["mv", "-n", *dict.fromkeys(words), "ELSEWHERE/"])


def _pattern_for(row: Row) -> str:
    if row.kind == Kind.HISTORY:
        return shell_word(row.key[: -len(ROTATED)]) + ROTATED
    return f"{shell_word(os.path.dirname(row.key))}/{_MOVABLE[row.kind]}"


def repair(damage: LogDamage | None, shell: Shell) -> list[Step]:
    """The steps that take the bad lines out of the queue's log. janitor never edits it."""
    if damage is None:
        return []
    steps = [Step("Keep the schedd from starting until you are done:", shell.stop_schedd())]
    if damage.is_refused:
        purpose = 'If the schedd has tried to start, its own log says "corrupt log record" too:'
        schedd_log = shell.master("config_val", shell.own("SCHEDD_LOG"))
        steps.append(Step(purpose, f'grep "corrupt log record" "$({schedd_log})"'))
    if damage.may_hide_jobs or not damage.is_listed_in_full:
        purpose = (
            "The damaged part may have held whole jobs, and condor_preen deletes the directories "
            "of jobs that are not in the queue. So first copy the spool's numbered directories to "
            "another volume."
        )
        steps.append(Step(purpose))
    if not damage.is_listed_in_full:
        purpose = (
            "The log has too many bad lines to repair it. Copy the log and its older copies "
            "(job_queue.log.*) to another volume. Then replace the log with the newest copy that "
            "is not damaged."
        )
        return [*steps, Step(purpose)]
    log, copy = shell_word(damage.path), f"ELSEWHERE/job_queue.log.{damage.sha256[:8]}"
    is_unchanged = f"echo {shell_word(f'{damage.sha256}  {damage.path}')} | sha256sum -c"
    script = ";".join(f"{number}d" for number in damage.lines)
    # Writing into the log keeps its owner and mode, and needs no free space on its volume.
    edit = f"{is_unchanged} && cp -p {log} {copy} && sed '{script}' {copy} > {log}"
    purpose = (
        "This command saves a copy of the log, and removes the bad lines. Any changes to jobs that "
        "those lines recorded are lost. The command does nothing if the log has changed since this "
        "report. Replace ELSEWHERE with a directory on another volume:"
    )
    undo = Step(f"Only if sed reports an error, put the copy back with `cp {copy} {log}`.")
    return [*steps, Step(purpose, edit), undo]
