"""`janitor audit`: says what janitor has taken, from the audit log. It changes nothing."""

import time
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from janitor import custody, survey
from janitor.audit.log import Log
from janitor.audit.removals import MOST_NAMES, History, Removal
from janitor.audit.totals import UNKNOWN, Totals
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.control import Control
from janitor.errors import JanitorError
from janitor.model import JobId, JobSelector
from janitor.text import plural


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


def report(config: Config, control: Control, wanted: Wanted) -> Report:
    log, history = Log(config.state_dir, control), History()
    start = 0 if wanted.since is None else time.time() - wanted.since
    sums = Totals()
    for line in log.lines():
        if line.time.timestamp() >= start and wanted.includes(line.job_id, line.owner):
            sums.add(line)
            if wanted.job:
                history.add(line)
    notices = list(log.notices)
    if not log.files:
        notices.append(
            f"There is no audit log in {config.state_dir}. janitor creates it at the first sweep "
            "with --commit."
        )
    if wanted.job:
        notices += _look_into_quarantine(history, config, control, wanted)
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
    history: History, config: Config, control: Control, wanted: Wanted
) -> list[str]:
    """Returns a notice if that fails. The log alone still says what went."""
    try:
        with closing(ScheddQueue(config, control)) as queue:
            holdings = custody.held(survey.all_roots(queue, survey.main_root(queue)))
    except JanitorError as error:
        control.proceed()
        return [f"janitor cannot tell what can still be restored. {error}"]
    # A damaged entry does not say whose it is, but the log may.
    own = [
        holding
        for holding in holdings
        if wanted.includes(holding.record.job, holding.record.owner)
        or history.has_entry(holding.name)
    ]
    history.compare_with(own, config.quarantine)
    return []
