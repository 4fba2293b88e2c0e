"""Checks that HTCondor holds a job that is over the ceiling, and then leaves it alone."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from janitor import text
from janitor.check.finding import Finding, warning
from janitor.check.programs import condor_config_files
from janitor.condor.messages import PUBLISHED_ATTRIBUTES, CeilingTrial
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.errors import JanitorError, ScheddError
from janitor.limits import conflicts
from janitor.limits.conflicts import READ_LAST
from janitor.model.limits import CEILING_SETTING
from janitor.units import human_size
from janitor.usage import Usage

_REAL_JOBS = 5
_SAVE = "Save the output of `{}` in HTCondor's configuration directory, and run condor_reconfig."


def examine(config: Config, queue: ScheddQueue, usage: Usage | None) -> list[Finding]:
    """There is no finding if neither janitor's configuration nor HTCondor's has a ceiling."""
    size = queue.site().ceiling
    if not queue.settings([CEILING_SETTING])[CEILING_SETTING]:
        if not config.limits.job:
            return []
        save = _SAVE.format("janitor fragment all")
        problem = f"No job is held, because HTCondor has no {CEILING_SETTING}. {save}"
        return [warning("ceiling", problem)]
    command = "fragment all" if config.limits.job else f"fragment ceiling --max {size}B"
    save = _SAVE.format(f"janitor {command}")
    trial = queue.try_ceiling()
    problems = [
        *_of_janitors_lines(config, size, trial, save),
        *_of_several_files(config, queue),
        *_why_never_held(trial, queue, save),
        *(conflicts.describe(each, "a job") for each in trial.conflicts),
        *_of_largest_jobs(usage, queue, {each.name for each in trial.conflicts}),
    ]
    works = f"HTCondor holds a job above {human_size(size)}, and leaves the sample jobs held"
    return [warning("ceiling", problem) for problem in problems] or [Finding("ceiling", works)]


def _of_largest_jobs(usage: Usage | None, queue: ScheddQueue, reported: set[str]) -> Iterator[str]:
    """Real ads show what the samples cannot, such as an expression that a job transform adds."""
    for job, _ in Counter(usage.job_bytes if usage else {}).most_common(_REAL_JOBS):
        with contextlib.suppress(ScheddError):
            for each in queue.conflicts_with_ceiling(job):
                if each.name not in reported and each.seconds is not None:
                    reported.add(each.name)
                    yield conflicts.describe(each, f"job {job}")


def _of_janitors_lines(config: Config, size: int, trial: CeilingTrial, save: str) -> Iterator[str]:
    if not config.publish.enabled:
        yield (
            "No job is held, because janitor publishes no sizes. Under [limits] in janitor's "
            f'configuration, set job = "{size}B".'
        )
    if not size:
        yield (
            f"janitor cannot find the ceiling's size in {CEILING_SETTING}, which was edited. {save}"
        )
    elif config.limits.job and config.limits.job.bytes != size:
        yield (
            f"limits.job is {config.limits.job}, but {CEILING_SETTING} holds jobs above "
            f"{human_size(size)}. {save}"
        )
    if not trial.has_subcode:
        yield (
            "The ceiling is that of release 1.1.0. It holds jobs that a hold does not help, and "
            f"other settings cannot tell its holds apart. Delete its file. {save}"
        )


def _of_several_files(config: Config, queue: ScheddQueue) -> Iterator[str]:
    try:
        paths = condor_config_files(config, queue)
    except JanitorError as error:
        yield f"janitor cannot look for an old ceiling file. {error}"
        return
    contents = {}
    for path in paths:
        with contextlib.suppress(OSError):
            contents[path] = text.decode(Path(path).read_bytes())
    with_ceiling = [path for path, content in contents.items() if _sets(CEILING_SETTING, content)]
    current = [path for path in with_ceiling if _sets(f"{CEILING_SETTING}_SUBCODE", contents[path])]
    for path in with_ceiling:
        if path != (newest := (current or with_ceiling)[-1]):
            yield (
                f"{path} sets a ceiling, and so does {newest}. The one that HTCondor reads later "
                f"wins. Take the ceiling out of {path}, and run condor_reconfig."
            )


def _sets(name: str, content: str) -> bool:
    return bool(re.search(rf"^[ \t]*{name}[ \t]*@?=", content, re.IGNORECASE | re.MULTILINE))


def _why_never_held(trial: CeilingTrial, queue: ScheddQueue, save: str) -> Iterator[str]:
    for key in trial.missing_from:
        yield (
            f"Jobs over the ceiling are not held, because another line has replaced {key}. "
            f"{READ_LAST}  {key} = $({key}) JanitorCeiling"
        )
    for key in trial.not_holding:
        yield f"{key} does not hold a sample job over the ceiling. Take out your own line. {save}"
    if (key := trial.unprotected_in) and trial.has_subcode:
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
            "DAEMON_LIST has JOB_ROUTER, and the ceiling does not reach routed jobs. The job "
            "router judges them by its own copy of their ads, which never gets janitor's sizes. "
            "No line here can change that, so limit their output where they run."
        )
