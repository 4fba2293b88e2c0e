"""`janitor audit`: says what janitor has taken, from the audit log. It changes nothing."""

import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from janitor.commands.audit.removals import MOST_NAMES, History, Removal
from janitor.commands.audit.totals import UNKNOWN, Totals
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core import JobId, JobSelector
from janitor.core.control import Control
from janitor.core.errors import JanitorError, LeaveAloneError, describe
from janitor.core.text import plural
from janitor.inventory import survey
from janitor.quarantine import contents, store, unlogged
from janitor.quarantine.audit import NewLine
from janitor.quarantine.audit_log import Line, Log
from janitor.quarantine.store import QuarantineEntry


class Wanted(Struct, frozen=True):
    job: JobSelector | None = None
    owner: str | None = None
    since: float | None = None  # In seconds before now.

    def includes(self, job: JobId, owner: str) -> bool:
        return (self.job is None or self.job.matches(job)) and self.owner in (None, owner)

    def __str__(self) -> str:
        job = self.job and f"{'cluster' if self.job.proc is None else 'job'} {self.job}"
        owner = None if self.owner is None else f"the owner {self.owner}"
        return " of ".join(filter(None, (job, owner))) or "any job"


class Report(Struct):
    wanted: Wanted
    files: list[Path]
    begins: float | None  # The time of the log's oldest line.
    totals: Totals
    removals: list[Removal]  # Oldest first. It is empty unless a job was asked about.
    damaged_lines: int
    notices: list[str]
    errors: list[str]


def look_up(config: Config, control: Control, wanted: Wanted) -> Report:
    log, history = Log(config.state_dir, control), History()
    start = 0 if wanted.since is None else time.time() - wanted.since
    sums = Totals()

    def add(lines: Iterable[Line]) -> None:
        for line in lines:
            if line.time.timestamp() >= start and wanted.includes(line.job_id, line.owner):
                sums.add(line)
                if wanted.job:
                    history.add(line)

    # In this order, a line that a sweep writes in the meantime cannot count twice.
    add(log.lines())
    entries, unlogged_lines, problem = _look_into_quarantine(config, control, log, wanted)
    add(msgspec.convert(unlogged_lines, list[Line]))
    notices = list(log.notices)
    if not log.files:
        notices.append(
            f"There is no audit log in {config.state_dir}. janitor creates it at the first sweep "
            "with --commit."
        )
    if wanted.job and problem:
        notices.append(f"janitor cannot tell what can still be restored. {problem}")
    elif wanted.job:
        # A damaged entry does not say whose it is, but the log may.
        own = [
            entry
            for entry in entries
            if wanted.includes(entry.record.job, entry.record.owner)
            or history.has_entry(entry.name)
        ]
        history.compare_with(own, config.quarantine)
    if history.left_out:
        notices.append(
            f"Only the latest {MOST_NAMES:,} names are listed, which leaves out "
            f"{plural(history.left_out, 'earlier removal')}. The totals include them."
        )
    if sums.lines_without_names:
        count = plural(sums.lines_without_names, "record has", "records have")
        notices.append(
            f"{count} no file names, so janitor cannot say which files were removed then."
        )
    if UNKNOWN in sums.by_rule and not wanted.job:
        notices.append(
            "Some older records do not name the rule, so it is shown as unknown. Release 1.0.0 "
            "never recorded it, and release 1.1.0 did not record it for a purge or a restore."
        )
    removals = [removal for removal in history.removals if removal.time >= start]
    return Report(
        wanted, log.files, log.begins, sums, removals, log.damaged_lines, notices, log.errors
    )


def _look_into_quarantine(
    config: Config, control: Control, log: Log, wanted: Wanted
) -> tuple[list[QuarantineEntry], list[NewLine], str]:
    """The entries, the lines that the log still lacks, and why neither can be read, if so."""
    try:
        with closing(ScheddQueue(config, control)) as queue:
            main = survey.main_root(queue)
            roots = survey.all_roots(queue, main) if wanted.job else store.known_roots(main)
        lines = [line for root in roots for line in unlogged.lines(root, log)]
        return contents.entries(roots) if wanted.job else [], lines, ""
    except (JanitorError, OSError, LeaveAloneError) as error:
        control.proceed()
        return [], [], describe(error)
