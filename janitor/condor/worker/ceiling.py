"""Working out what HTCondor would do with a job that is over the ceiling.

The schedd regularly tests each job with the site's expressions for holding, releasing and removing
jobs, and with the job's own. This module evaluates the same expressions on a copy of an ad.
"""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import classad2

from janitor.condor.messages import PUBLISHED_ATTRIBUTES, CeilingTrial, Conflict, Rules
from janitor.condor.worker import constraint, expressions, settings
from janitor.condor.worker.attributes import Attributes
from janitor.condor.worker.schedd import Schedd
from janitor.errors import ConfigError
from janitor.model import JobId, Status
from janitor.model.limits import CEILING_SUBCODE, SYSTEM_POLICY_HOLD
from janitor.units import DAY, HOUR, MINUTE

_HOLD = "SYSTEM_PERIODIC_HOLD_JanitorCeiling"
_TIMES_HELD = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY, 31 * DAY, 366 * DAY)
# The attributes that hold a time. A job that was held long ago has all of them in the past.
_DATES = ("QDate", "JobStartDate", "JobCurrentStartDate", "LastMatchTime", "LastVacateTime")
# The schedd judges an idle job, and the job's shadow judges a running one.
_JUDGES = {"SCHEDD": Status.IDLE, "SHADOW": Status.RUNNING}


def trial() -> CeilingTrial:
    missing_from, not_holding = set(), set()
    for daemon, status in _JUDGES.items():
        names = settings.key_for("SYSTEM_PERIODIC_HOLD_NAMES", daemon)
        if "janitorceiling" not in settings.items_of(settings.value_of(names).lower()):
            missing_from.add(names)
        hold = settings.key_for(_HOLD, daemon)
        if not expressions.holds(_parsed(hold), _sample(status)):
            not_holding.add(hold)
    protecting = settings.key_for("PROTECTED_JOB_ATTRS")
    protected = settings.items_of(settings.value_of(protecting).lower())
    conflicts: dict[str, Conflict] = {}
    for sample in (_sample(Status.RUNNING), _sample(Status.IDLE), _spooled_sample()):
        conflicts = {found.name: found for found in _conflicts(sample)} | conflicts
    return CeilingTrial(
        sorted(missing_from),
        sorted(not_holding),
        settings.setting(f"{_HOLD}_SUBCODE") == str(CEILING_SUBCODE),
        "" if all(name.lower() in protected for name in PUBLISHED_ATTRIBUTES) else protecting,
        list(conflicts.values()),
    )


def conflicts_of_job(rules: Rules, job: JobId) -> list[Conflict]:
    ads = Schedd(rules).ask(constraint.covering([job]))
    return [found for ad in ads for found in _conflicts(ad)]


def _sample(status: Status) -> Any:
    """A job that is just over the ceiling. It has run once, unless it is idle."""
    began, starts = int(time.time()) - HOUR, int(status is Status.RUNNING)
    ad = classad2.ClassAd(
        {
            "ClusterId": 1,
            "ProcId": 0,
            "Owner": "sample",
            "Cmd": "/bin/sample",
            "JobUniverse": 5,
            "JobStatus": int(status),
            "QDate": began,
            "EnteredCurrentStatus": began,
            "RequestCpus": 1,
            "RequestMemory": 1024,
            "RequestDisk": 1024,
            "JanitorSpoolBytes": settings.ceiling() + 1 if settings.ceiling() else 2**62,
        }
    )
    ad.update(dict.fromkeys(("NumJobStarts", "NumShadowStarts", "JobRunCount"), starts))
    if starts:
        ad.update(dict.fromkeys(_DATES, began))
    return ad


def _spooled_sample() -> Any:
    """A job from condor_submit -spool. HTCondor has held it once, while its input arrived."""
    ad = _sample(Status.IDLE)
    ad.update({"SUBMIT_Iwd": "/", "LastHoldReasonCode": 16, "StageInFinish": ad["QDate"]})
    return ad


def _conflicts(ad: Any) -> Iterator[Conflict]:
    """The expressions that would remove or release the job if the ceiling held it now."""
    attributes = Attributes(ad)
    later = [(seconds, _held_for(seconds, ad, attributes)) for seconds in _TIMES_HELD]
    for action in ("remove", "release"):
        own = f"Periodic{action.capitalize()}"
        tests = {own: classad2.ExprTree(own)} if own in ad else {}
        tests |= {key: _parsed(key) for key in _site_keys(f"SYSTEM_PERIODIC_{action.upper()}")}
        for name, test in tests.items():
            if not attributes.affordable(expressions.references(test)):
                yield Conflict(name, action, None, name == own)
            elif times := [seconds for seconds, held in later if expressions.holds(test, held)]:
                yield Conflict(name, action, times[0], name == own)


def _site_keys(name: str) -> list[str]:
    """A site can have one expression under the plain name, and any number with a suffix."""
    suffixes = settings.items_of(settings.setting(f"{name}_NAMES"))
    keys = map(settings.key_for, [*(f"{name}_{suffix}" for suffix in suffixes), name])
    return list(filter(settings.value_of, keys))


def _held_for(seconds: int, ad: Any, attributes: Attributes) -> Any:
    """A copy of the ad as it would be so long after the ceiling held the job."""
    now = int(time.time())
    held = classad2.ClassAd()
    held.update(ad)
    for name in _DATES:
        if date := attributes.lenient(name, 0):
            held[name] = date - seconds
    is_held = attributes.lenient("JobStatus", 0) == Status.HELD
    holds = max(1, attributes.lenient("NumHolds", 0) + (0 if is_held else 1))
    subcode = settings.setting(f"{_HOLD}_SUBCODE")
    held.update(
        {
            "JobStatus": int(Status.HELD),
            "EnteredCurrentStatus": now - seconds,
            "HoldReasonCode": SYSTEM_POLICY_HOLD,
            "HoldReasonSubCode": int(subcode) if subcode.isdecimal() else 0,
            "HoldReason": "This job takes 100 GB in the spool, and the limit is 50.0 GB.",
            "NumHolds": holds,
            "NumHoldsByReason": classad2.ClassAd({"SystemPolicy": 1}),
            "CurrentTime": now,
        }
    )
    return held


def _parsed(key: str) -> Any:
    """HTCondor ignores a setting that is empty or no expression, so that counts as false."""
    with contextlib.suppress(ConfigError):
        return expressions.parse(settings.value_of(key) or "false", key)
    return classad2.ExprTree("false")
