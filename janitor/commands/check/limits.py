"""Checks whether the schedd refuses submissions past the limits, and makes jobs wait."""

import os
import stat
import time
from collections.abc import Iterator

from janitor import limits
from janitor.commands.check.finding import Finding, save_output, warning
from janitor.commands.check.schedd_version import too_old
from janitor.commands.shared.lines.conflicts import READ_LAST
from janitor.condor.messages import LimitsInSchedd
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core.errors import JanitorError
from janitor.core.limits import CEILING_SETTING, LIMITS_FILE, OLDEST_SCHEDD_FOR_WAITING
from janitor.core.reasons import Cause
from janitor.core.text import plural
from janitor.core.units import Duration, human_duration
from janitor.inventory.usage import Usage
from janitor.limits import figures, waiting

_OLDEST_SCHEDD = (9, 0, 2)  # An older one cuts a cron job's line, and so the figures, at 8 kB.
_OLDEST_WITH_OTHER_ROOTS = (9, 7, 0)  # The first that has the function evalInEachContext.
_NOT_IN_FORCE = "The limits are not in force, so every submission is accepted."
_NOT_COVERED = "results and checkpoints of accepted jobs can take an owner or the volume past them"


def examine(
    config: Config, queue: ScheddQueue, usage: Usage | None, schedd_answers: bool
) -> Iterator[Finding]:
    if not config.limits.refuses_submissions:
        _, expires = figures.times_in(f"{queue.site().spool}/{LIMITS_FILE}")
        if (seconds := expires - time.time()) > 0:
            yield warning(
                "limits",
                "No limits are configured, but the schedd may still apply the previous ones. "
                f"They end at the service's next sweep, or in {human_duration(seconds)} at the "
                "latest.",
            )
        return
    if failure := _schedd_is_too_old(config, queue):
        yield failure
        return
    if LIMITS_FILE in queue.site().preen_deletes:
        yield warning("limits", f"condor_preen would delete {LIMITS_FILE}. {Cause.PREEN.remedy}")
    if not schedd_answers:
        yield warning("limits", "The limits are not in force while the schedd does not answer.")
        return
    try:
        found, now = queue.limits_in_schedd(), time.time()
        of_waiting = list(_of_waiting(config.limits.wait, found, queue))
    except JanitorError as error:
        yield warning("limits", f"janitor cannot tell whether the limits are in force. {error}")
        return
    if limits.are_in_force(found, now):
        age, left = human_duration(now - found.written), human_duration(found.expires - now)
        detail = f"in force; the schedd has sizes that were measured {age} ago and expire in {left}"
        gap = "" if config.limits.wait else f". Without limits.wait, the {_NOT_COVERED}"
        yield Finding("limits", detail + gap)
    else:
        yield warning("limits", f"{_NOT_IN_FORCE} {_why_not(found, queue, now)}")
    yield from (*_exceptions_in_another_case(config, usage), *of_waiting)


def examine_fragment(queue: ScheddQueue) -> Iterator[Finding]:
    """The lines of 1.2.0 still work, but they misjudge some submissions and hold some jobs."""
    only_in_todays = {
        CEILING_SETTING: "TransferringOutput",
        "SUBMIT_REQUIREMENT_JanitorLimits": "TransferInputSizeMB",
    }
    settings = queue.settings(only_in_todays)
    if any(text and only_in_todays[key] not in text for key, text in settings.items()):
        yield warning("fragment", f"HTCondor has the lines of an older janitor. {save_output()}")


def _of_waiting(
    wait: Duration | None, found: LimitsInSchedd, queue: ScheddQueue
) -> Iterator[Finding]:
    if wait is None:
        return
    otherwise = f"remove limits.wait. The limits now only refuse submissions, so the {_NOT_COVERED}"
    if failure := too_old(queue, "wait", "limits.wait", OLDEST_SCHEDD_FOR_WAITING, otherwise):
        yield failure
    elif not found.makes_jobs_wait:
        yield warning("wait", f"No job waits for room. {_why_none_waits(queue)}")
    elif policy := waiting.idle_policy(wait, jobs := queue.waiting().jobs, queue):
        yield warning(
            "wait",
            f"{policy.name} would {policy.action} a job that has been idle for "
            f"{human_duration(policy.seconds)}. So jobs wait for only half of that time, and not "
            f"for {wait}. Lower limits.wait, or change that setting.",
        )
    else:
        now = plural(len(jobs), "job")
        yield Finding("wait", f"new jobs wait up to {wait} for room; waiting now: {now}")


def _why_none_waits(queue: ScheddQueue) -> str:
    start, own = "START_VANILLA_UNIVERSE", "JANITOR_MAY_START"
    settings = queue.settings([start, own])
    if not settings[own]:
        return save_output()
    if settings[own] in settings[start]:
        return "The schedd has not read janitor's lines yet. Run condor_reconfig."
    key = queue.key_for(start)
    return f"Another line has replaced {key}. {READ_LAST}  {key} = ($({key})) && $({own})"


def _schedd_is_too_old(config: Config, queue: ScheddQueue) -> Finding | None:
    if config.limits.keep_free and queue.site().alternate_job_spool:
        limit, remove = "limits.keep_free in ALTERNATE_JOB_SPOOL", "remove limits.keep_free"
        return too_old(queue, "limits", limit, _OLDEST_WITH_OTHER_ROOTS, remove)
    remove = "remove limits.owner, limits.owners and limits.keep_free"
    return too_old(queue, "limits", "the limits on submissions", _OLDEST_SCHEDD, remove)


def _why_not(found: LimitsInSchedd, queue: ScheddQueue, now: float) -> str:
    """The first step that is missing on the way from janitor to the schedd, and what to do."""
    lists = ["SUBMIT_REQUIREMENT_NAMES", "SCHEDD_CRON_JOBLIST"]
    settings = queue.settings([*lists, "SUBMIT_REQUIREMENT_JanitorLimits"])
    if not settings["SUBMIT_REQUIREMENT_JanitorLimits"]:
        return (
            f"{save_output(then='`condor_restart -schedd`')} That also restarts the jobs in the "
            "local and scheduler universes, such as DAGMan, and any job that has no lease."
        )
    for name in lists:
        if "janitorlimits" not in settings[name].lower():
            key = queue.key_for(name)
            return f"Another line has replaced {key}. {READ_LAST}  {key} = $({key}) JanitorLimits"
    if not found.is_required:
        return "The schedd has not read janitor's lines yet. Run `condor_restart -schedd`."
    path = f"{queue.site().spool}/{LIMITS_FILE}"
    written, expires = figures.times_in(path)
    if not written <= now < expires:
        return (
            f"{path} is missing, damaged or out of date. Check that janitor's service is running."
        )
    if not os.stat(path).st_mode & stat.S_IROTH:
        return f"HTCondor cannot read {path}. The next sweep writes it again."
    return (
        f"The schedd has not read {path} yet. That can take as long as SCHEDD_INTERVAL. If this "
        "message stays, run `condor_restart -schedd`, because the schedd begins to read that "
        "file only after a restart."
    )


def _exceptions_in_another_case(config: Config, usage: Usage | None) -> Iterator[Finding]:
    in_use = {each.name for each in usage.allowances if each.used} if usage else set()
    by_lower_case = {name.lower(): name for name in in_use - config.limits.owners.keys()}
    for name in config.limits.owners.keys() - in_use:
        if real := by_lower_case.get(name.lower()):
            detail = (
                f"The limit for {name} does not apply to {real}, because upper and lower case "
                "must match."
            )
            yield warning("limits", f"{detail} Correct it under [limits.owners].")
