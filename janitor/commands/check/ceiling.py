"""Checks that HTCondor holds a job that is over the ceiling, and then leaves it alone."""

import contextlib
from collections import Counter
from collections.abc import Iterator

from janitor.commands.check.finding import Finding, failed, save_output, warning
from janitor.commands.check.schedd_version import too_old
from janitor.commands.shared.lines import conflicts
from janitor.commands.shared.lines.conflicts import READ_LAST
from janitor.commands.shared.lines.shell import Shell
from janitor.condor.messages import PUBLISHED_ATTRIBUTES, CeilingTrial, Conflict
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core import JobId
from janitor.core.errors import ScheddError
from janitor.core.limits import CEILING_SETTING
from janitor.core.units import human_size
from janitor.inventory.usage import Usage
from janitor.sweep import Sweep
from janitor.sweep.publish import sizes

_OLDEST_SCHEDD = (9, 7, 0)  # The first that reads SYSTEM_PERIODIC_HOLD_NAMES.
_REAL_JOBS, _MOST_OVER_THE_CEILING = 5, 100


def examine(
    config: Config, queue: ScheddQueue, dry_run: Sweep | None, shell: Shell
) -> list[Finding]:
    """There is no finding if neither janitor's configuration nor HTCondor's has a ceiling."""
    size, usage = queue.site().ceiling, dry_run.usage if dry_run else None
    has_lines = bool(queue.settings([CEILING_SETTING])[CEILING_SETTING])
    if not (has_lines or config.limits.job):
        return []
    remove = "remove limits.job and save the output of `janitor fragment all` again"
    if failure := too_old(queue, "ceiling", "the size limit for a job", _OLDEST_SCHEDD, remove):
        return [failure]
    if not has_lines:
        problem = (
            "The size limit for a job has no effect, because HTCondor's configuration has no "
            f"{CEILING_SETTING}. {save_output()}"
        )
        return [warning("ceiling", problem)]
    command = "fragment all" if config.limits.job else f"fragment ceiling --max {size}B"
    save = save_output(command)
    trial = queue.try_ceiling()
    problems = [
        *_of_janitors_lines(config, size, trial, save),
        *_of_missing_sizes(dry_run, size if config.publish.enabled else 0),
        *_why_never_held(trial, queue, save),
    ]
    findings = [
        *(warning("ceiling", problem) for problem in problems),
        *(_of_conflict(each, None, shell, applies_now=True) for each in trial.conflicts),
        *_of_largest_jobs(usage, size, queue, {each.name for each in trial.conflicts}, shell),
    ]
    works = (
        f"HTCondor holds a job that uses more than {human_size(size)}. In a test with sample "
        "jobs, none of your other settings removed or released such a job"
    )
    return findings or [Finding("ceiling", works)]


def _of_missing_sizes(dry_run: Sweep | None, limit: int) -> Iterator[str]:
    """HTCondor's lines can be right, and still hold nothing, if no size ever reaches the ads."""
    if not (limit and dry_run and dry_run.usage):
        return
    usage = dry_run.usage
    jobs = list(usage.survey.jobs.values())
    for job, size in sizes.measured(dry_run, usage, jobs, usage.inventory.job_sizes()):
        if job.can_grow and size > limit and job.published.size is None:
            yield (
                f"Job {job.id} uses {human_size(size)}, but its ad has no size yet, so HTCondor "
                "cannot hold it. The service writes the size at its next sweep. If this message "
                "stays, look for the cause with `journalctl -u janitor -p warning`."
            )
            return


def _of_conflict(conflict: Conflict, job: JobId | None, shell: Shell, applies_now: bool) -> Finding:
    is_certain = conflict.action == "remove" and conflict.seconds is not None
    report = failed if is_certain and applies_now else warning
    return report("ceiling", conflicts.describe(conflict, job, shell))


def _of_largest_jobs(
    usage: Usage | None, limit: int, queue: ScheddQueue, reported: set[str], shell: Shell
) -> Iterator[Finding]:
    """Real ads show what the samples cannot, such as an expression that a job transform adds."""
    sizes = Counter(usage.inventory.job_sizes() if usage else {})
    largest = [job for job, _ in sizes.most_common(_MOST_OVER_THE_CEILING)]
    over = [job for job in largest if sizes[job] > limit > 0]
    with contextlib.suppress(ScheddError):
        jobs = queue.jobs({*over, *largest[:_REAL_JOBS]})
        found = queue.conflicts_with_ceiling(
            {j.id: sizes[j.id] for j in jobs.values() if not j.is_finished_or_removed}
        )
        for job in filter(found.__contains__, largest):
            for each in found[job]:
                if each.name not in reported and (each.seconds is not None or job in over):
                    reported.add(each.name)
                    yield _of_conflict(each, job, shell, applies_now=job in over)


def _of_janitors_lines(config: Config, size: int, trial: CeilingTrial, save: str) -> Iterator[str]:
    if not config.publish.enabled:
        yield (
            "The size limit for a job has no effect, because janitor does not write the jobs' "
            "sizes into their ads. Under [limits] in janitor's configuration, set job = "
            f'"{size}B".'
        )
    if not (size and trial.has_subcode):
        yield f"The lines for {CEILING_SETTING} were edited, so janitor cannot rely on them. {save}"
    elif config.limits.job and config.limits.job.bytes != size:
        yield (
            f"limits.job is {config.limits.job}, but {CEILING_SETTING} holds jobs above "
            f"{human_size(size)}. {save}"
        )


def _why_never_held(trial: CeilingTrial, queue: ScheddQueue, save: str) -> Iterator[str]:
    for key in trial.missing_from:
        yield (
            f"Jobs over the size limit are not held, because another line has replaced {key}. "
            f"{READ_LAST}  {key} = $({key}) JanitorCeiling"
        )
    for key in trial.not_holding:
        yield (
            f"In a test, {key} did not hold a job that is over the size limit. Remove your own "
            f"line for that setting. {save}"
        )
    if key := trial.unprotected_in:
        yield (
            f"Owners can edit their jobs' sizes, because another line has replaced {key}. "
            f"{READ_LAST}  {key} = $({key}) {' '.join(PUBLISHED_ATTRIBUTES)}"
        )
    settings = queue.settings(["PERIODIC_EXPR_INTERVAL", "DAEMON_LIST"])
    if settings["PERIODIC_EXPR_INTERVAL"] == "0":
        yield (
            "No job is held, because PERIODIC_EXPR_INTERVAL is 0. "
            f"{READ_LAST}  PERIODIC_EXPR_INTERVAL = 60"
        )
    if "JOB_ROUTER" in settings["DAEMON_LIST"].upper():
        yield (
            "DAEMON_LIST has JOB_ROUTER, and the size limit for a job does not apply to routed "
            "jobs. The job router uses its own copy of their ads, which never gets the sizes "
            "from janitor. No setting on this host can change that. Limit the output of those "
            "jobs where they run."
        )
