"""The files and directories of HTCondor's own that can grow large, and what to do about each."""

import fnmatch
import glob
import os
from typing import NamedTuple

from janitor.commands.shared.lines.shell import Step
from janitor.condor.queue import ScheddQueue
from janitor.core.text import shell_line
from janitor.spool.owners import account_name

# When HTCondor rotates a history, it adds the date to the old file's name, as in
# history.20260101T120000. It never writes to that file again.
ROTATED = ".????????T??????"
_BACKUP_STEM, _BACKUP_ENDING = "job_queue.bak", ".*.[0-9]*"  # Then come the host and the time.
BACKUPS = _BACKUP_STEM + _BACKUP_ENDING


class _Facts(NamedTuple):
    about: str
    copies: str = ""  # For a file, the pattern of what the names of its copies add to its own.
    copies_can_move: bool = True
    contents: str = ""  # For a directory, the pattern of the names in it that are safe to move.


class KnownPath(NamedTuple):
    path: str
    setting: str
    facts: _Facts

    def covers(self, path: str) -> bool:
        if path == self.path:
            return self.facts is not _OF_BACKUPS  # HTCondor makes no backup without an ending.
        return fnmatch.fnmatchcase(path, glob.escape(self.path) + self.facts.copies)

    @property
    def steps(self) -> list[Step]:
        facts, (directory, name) = self.facts, os.path.split(self.path)
        if facts.contents:
            directory, pattern = self.path, facts.contents
        elif facts.copies and facts.copies_can_move:
            pattern = glob.escape(name) + facts.copies
        else:
            return [Step(facts.about)]
        find = shell_line(
            ["find", f"{directory}/", "-maxdepth", "1", "-type", "f", "-name", pattern]
        )
        move = f"{find} -exec mv -n -t ELSEWHERE/ {{}} +"
        return [Step(f"{facts.about} Replace ELSEWHERE with a directory on another volume:", move)]


def _history(what: str, bounds: str) -> _Facts:
    about = (
        f"This is HTCondor's history of {what}. {bounds} Leave the file that has no date in its "
        "name. The others are safe to move."
    )
    return _Facts(about, ROTATED)


_SCRATCH = _Facts(
    "Jobs work here, so delete nothing. HTCondor removes a job's files when its run ends, or "
    "else when HTCondor is next restarted."
)
_FACTS = {
    "JOB_QUEUE_LOG": _Facts(
        "This is the job queue log, so never edit or delete it. Every change to a job adds to "
        "it. The schedd shrinks it at each start and every QUEUE_CLEAN_INTERVAL seconds, and "
        "keeps MAX_JOB_QUEUE_LOG_ROTATIONS old copies. If it has too little room, grow the "
        "volume. Or stop the schedd, copy the log with `cp -p` to a larger volume, and set "
        "JOB_QUEUE_LOG.",
        ".[0-9t]*",  # A number, or "tmp".
        copies_can_move=False,
    ),
    "HISTORY": _history(
        "finished jobs",
        "MAX_HISTORY_LOG and MAX_HISTORY_ROTATIONS limit its size, unless "
        "ENABLE_HISTORY_ROTATION is false.",
    ),
    "JOB_EPOCH_HISTORY": _history(
        "runs", "MAX_EPOCH_HISTORY_LOG and MAX_EPOCH_HISTORY_ROTATIONS limit its size."
    ),
    "SCHEDD_DAEMON_HISTORY": _history(
        "the schedd", "MAX_DAEMON_HISTORY_LOG and MAX_DAEMON_HISTORY_ROTATIONS limit its size."
    ),
    "PER_JOB_HISTORY_DIR": _Facts(
        "HTCondor writes a file here for every job that leaves the queue, and never deletes one. "
        "An accounting program is meant to collect them, so check that it still runs. No job "
        "needs them, so they are safe to move, but that program will not see them until you move "
        "them back.",
        contents="history.*",
    ),
    "JOB_EPOCH_HISTORY_DIR": _Facts(
        "HTCondor writes a file here for every job that runs, and never deletes one. No job needs "
        "them, and they are safe to move.",
        contents="job.*.ads*",
    ),
    "EVENT_LOG": _Facts(
        "This is HTCondor's log of all jobs' events. To limit its size, lower EVENT_LOG_MAX_SIZE "
        "or EVENT_LOG_MAX_ROTATIONS, and run condor_reconfig. Leave the log itself where it is. "
        "Its rotated copies are safe to move.",
        ".[0-9o]*",  # A number, or "old".
    ),
    "LOG": _Facts(
        "These are the logs and core dumps of HTCondor's daemons. Core dumps and rotated logs "
        "are safe to move. Settings such as MAX_SCHEDD_LOG and MAX_NUM_SCHEDD_LOG limit the size "
        "of each log."
    ),
    "LIBRARIAN_DATABASE": _Facts(
        "This is the librarian's index of HTCondor's history. To limit its size, lower "
        "LIBRARIAN_MAX_DATABASE_SIZE, and restart the librarian. No job needs it, but do not move "
        "or delete it while the librarian runs.",
        "-*",  # SQLite's journals.
        copies_can_move=False,
    ),
    "EXECUTE": _SCRATCH,
    "LOCAL_UNIV_EXECUTE": _SCRATCH,
}
_OF_BACKUPS = _Facts(
    "The schedd makes such a backup of the job queue log at every start, and never reads or "
    "deletes one. To stop that, set SCHEDD_BACKUP_SPOOL = false. The backups are safe to move.",
    _BACKUP_ENDING,
)


def find(queue: ScheddQueue) -> list[KnownPath]:
    site = queue.site()
    paths = queue.settings(_FACTS) | {"JOB_QUEUE_LOG": site.queue_log}
    # The bindings can be older than the daemons, and then lack this default.
    paths["LIBRARIAN_DATABASE"] = paths["LIBRARIAN_DATABASE"] or f"{site.spool}/library.db"
    found = [KnownPath(paths[name], name, facts) for name, facts in _FACTS.items()]
    found.append(KnownPath(f"{site.spool}/{_BACKUP_STEM}", "SCHEDD_BACKUP_SPOOL", _OF_BACKUPS))
    return [k._replace(path=os.path.realpath(k.path)) for k in found if os.path.isabs(k.path)]


def about_unknown(path: str) -> Step:
    try:
        owner = f" It belongs to the account {account_name(os.lstat(path).st_uid)}."
    except OSError:
        owner = ""
    return Step(
        f"This is no job's, and does not seem to be HTCondor's.{owner} Ask its owner to stop any "
        "program that writes there, and whether you may move it to another volume. `lsof` shows "
        "whether a program has it open."
    )
