"""A sweep's notices about flags, rules and job attributes that do not have the intended effect."""

from collections import Counter
from collections.abc import Callable, Sequence

from janitor.config import Config
from janitor.core import JobSelector, Plan
from janitor.core.job import about_misspelt
from janitor.core.text import plural


def unmatched_jobs(plans: Sequence[Plan], selectors: Sequence[JobSelector]) -> list[str]:
    return [
        f"--job {selector} matches no job with files that janitor could remove. `janitor explain` "
        "shows a job's files."
        for selector in selectors
        if not any(selector.matches(plan.id) for plan in plans)
    ]


def about_job_attributes(plans: Sequence[Plan]) -> list[str]:
    """Notices about mistakes in jobs' attributes."""
    return _notices(plans, _mistakes)


def about_unjudged_jobs(plans: Sequence[Plan]) -> list[str]:
    """Notices about running jobs that a rule cannot judge, unless a remark already says why."""
    return _notices(plans, _why_unjudged)


def _mistakes(plan: Plan) -> list[str]:
    misspelt = plan.job.instructions.misspelt if plan.job else ()
    return [*about_misspelt(misspelt), *plan.assessment.remarks]


def _why_unjudged(plan: Plan) -> list[str]:
    if plan.assessment.remarks or not (why := plan.assessment.cannot_judge):
        return []
    return [f"janitor cannot tell which files the job deletes, because {why}"]


def _notices(plans: Sequence[Plan], texts_for: Callable[[Plan], list[str]]) -> list[str]:
    """Jobs with the same text share one notice."""
    jobs: dict[str, list[Plan]] = {}
    for plan in plans:
        for text in dict.fromkeys(texts_for(plan)):
            jobs.setdefault(text, []).append(plan)
    return [f"{_name_jobs(affected)}: {text}." for text, affected in sorted(jobs.items())]


def _name_jobs(plans: Sequence[Plan]) -> str:
    first = f"Job {min(plan.id for plan in plans)}"
    return f"{first} and {len(plans) - 1:,} more" if len(plans) > 1 else first


def unmatched_series_tables(plans: Sequence[Plan], config: Config) -> list[str]:
    """Notices about [[series]] tables that match no job, or that an earlier table overrides."""
    constraint_met = {index for p in plans if p.job for index in p.job.matches.series_tables}
    used = {pattern for plan in plans for pattern in plan.patterns}
    hidden = Counter(pattern for plan in plans for pattern in plan.assessment.hidden)
    notices = []
    for index, rule in enumerate(config.series):
        for pattern in rule.patterns:
            subject = f"The [[series]] rule for {pattern}"
            if index not in constraint_met:
                why = "no job with a spool directory matches its constraint"
                notices.append(f"{subject} matches no job: {why}.")
            elif hidden[pattern]:
                jobs = plural(hidden[pattern], "job")
                notices.append(
                    f"{subject} is not used for {jobs}, because janitor uses only the first "
                    "[[series]] that matches a job."
                )
            elif pattern not in used:
                notices.append(f"{subject} matches no job: its pattern finds no files.")
    return notices
