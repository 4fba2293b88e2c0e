"""Decides which job ads need a new JanitorStatus, which is janitor's message to the job's owner.

A status contains nothing that can change while the job does not, such as an age or a time in the
local time zone. It is therefore written once, and later sweeps need not edit it.
"""

import re
from collections.abc import Collection, Sequence

from janitor.config import Config, Retention
from janitor.core import Job, JobId, Plan, Status
from janitor.core.errors import only_advice
from janitor.core.job import about_misspelt
from janitor.core.reasons import ERRORS, Cause
from janitor.core.text import plural, printable
from janitor.core.units import human_size, iso_time
from janitor.inventory.survey import Survey
from janitor.quarantine.purge import expiry
from janitor.quarantine.record import Removed, names_of, unescape
from janitor.quarantine.store import QuarantineEntry
from janitor.sweep import removed
from janitor.sweep.outcome import Sweep
from janitor.sweep.publish import why_nothing

MAX_NAME = 60
MAX_PROBLEM = 400
_TIME = "[-0-9]{10} [:0-9]{5} UTC"
_DELETION = re.compile(rf"janitor deleted .{{1,120}} at ({_TIME})\.")


def changes(
    sweep: Sweep,
    seen: Survey,
    jobs: Sequence[Job],
    config: Config,
    now: float,
    releasable: Collection[JobId],
) -> list[tuple[JobId, str | None]]:
    """Each job's new status, most urgent first. None unsets the status.

    `releasable` are the jobs that the ceiling has held, and that are now under it. Their statuses
    come first. Then come the owners who have waited longest for news, so that each gets a turn.
    """
    plans = {p.id: p for p in sweep.plans if not p.is_skipped(Cause.ELSEWHERE)}
    hints = sweep.usage.inventory.hints() if sweep.usage else {}
    by_job: dict[tuple[JobId, int], list[QuarantineEntry]] = {}
    for entry in sweep.entries:
        if entry.items:
            by_job.setdefault((entry.record.job, entry.record.submitted), []).append(entry)
    ranked = []
    for job in jobs:
        plan = plans.get(job.id)
        if job.status is Status.REMOVED or (
            _is_temporarily_unreadable(plan) if plan else not sweep.whole
        ):
            continue
        count = sweep.removed.get(job.id) or removed.so_far(job, seen)
        entries = by_job.get((job.id, job.submitted), [])
        removal = _latest_removal(job, count, entries, config.quarantine, now)
        why, hint = "", hints.get(job.id)
        with only_advice(job.id):
            why = why_nothing.sentence(job, plan, hint, sweep.mode, config, bool(removal))
        sentences = (
            _how_to_release(job) if job.id in releasable else "",
            _problem(job, plan) or _safe_for_ad(why, MAX_PROBLEM),
            removal,
            _total(count, entries),
        )
        status = " ".join(filter(None, sentences)) or None
        if status != job.published.status:
            last_news = re.findall(f" at ({_TIME})", job.published.status or "")
            ranked.append((job.id not in releasable, not removal, last_news, job.id, status))
    return [(job, status) for *_, job, status in sorted(ranked)]


def _is_temporarily_unreadable(plan: Plan) -> bool:
    """Whether the job could not be read in this sweep, for a reason that may be temporary.

    Such a job keeps its status. Otherwise the status would vanish, and return in a later sweep.
    """
    temporary = plan.skip is not None and plan.skip.cause in {Cause.CHANGED, *ERRORS}
    return temporary and not plan.assessment.claims and not plan.assessment.remarks


def _how_to_release(job: Job) -> str:
    return f"This job is now under the limit. Run `condor_release {job.id}` to let it continue."


def _problem(job: Job, plan: Plan | None) -> str:
    """The first mistake in the job's Janitor attributes and the first remark of a rule, or ""."""
    mistakes = about_misspelt(job.instructions.misspelt)
    if job.barred and job.barred.cause in (Cause.BAD_AD, Cause.BAD_SERIES):
        mistakes.insert(0, job.barred.detail)
    # A mistake must not hide a remark, which can be that the job is losing its work.
    problems = [*mistakes[:1], *(plan.assessment.remarks[:1] if plan else ())]
    return " ".join(f"Check this job: {_safe_for_ad(each, MAX_PROBLEM)}." for each in problems)


def _latest_removal(
    job: Job,
    count: Removed | None,
    entries: Sequence[QuarantineEntry],
    retention: Retention,
    now: float,
) -> str:
    """A sentence about the latest files that went, and whether they can be restored, or ""."""
    newest = max(entries, key=lambda entry: entry.record.time, default=None)
    since = newest.record.time if newest else job.submitted
    if count and (not newest or (count.deleted and count.time >= since)):
        files = _describe_files(unescape(count.first_name), count.names, count.size)
        if count.deleted:
            return f"janitor deleted {files} at {_utc_minute(count.time)}."
        return (
            f"janitor removed {files} at {_utc_minute(count.time)}; that is no longer in the "
            "quarantine."
        )
    # Without a count in the note, the ad is the only record of a deletion. That sentence is kept,
    # unless its time is in the future, or before the job's submission or latest entry.
    published = None if count else _DELETION.search(job.published.status or "")
    if published and _utc_minute(since) <= published[1] <= _utc_minute(now):
        return published[0]
    if newest is None:
        return ""
    names = names_of(newest.items)
    return (
        f"janitor quarantined {_describe_files(min(names), len(names), newest.size)} at "
        f"{_utc_minute(since)}; an admin can restore that until "
        f"{_utc_minute(expiry(newest, retention))}, unless the disk fills up first."
    )


def _total(count: Removed | None, entries: Sequence[QuarantineEntry]) -> str:
    """The quarantine can hold more than the count has, if [publish] was turned on later."""
    files, size = max(
        (count.total_files, count.total_size) if count else (0, 0),
        (sum(each.files for each in entries), sum(each.size for each in entries)),
    )
    return f"So far it has removed {plural(files, 'file')} ({human_size(size)})." if files else ""


def _describe_files(first_name: str, names: int, size: int) -> str:
    more = f" and {names - 1:,} more" if names > 1 else ""
    return f"{_safe_for_ad(first_name, MAX_NAME)}{more} ({human_size(size)})"


def _utc_minute(timestamp: float) -> str:
    return f"{iso_time(timestamp)[:16].replace('T', ' ')} UTC"


def _safe_for_ad(text: str, most: int) -> str:
    """Makes text safe to put in an ad, and shortens it to `most` characters.

    "$$" becomes "$ $". When the schedd matches a job to a machine, it expands $$(NAME) in every
    attribute, and it holds the job if it cannot.
    """
    text = re.sub(r"\$(?=\$)", "$ ", printable(text))
    return text if len(text) <= most else f"{text[: most - 3]}..."
