"""Ads of sample jobs, and copies of an ad as it would be after a hold by the ceiling."""

import re
import time
from collections.abc import Callable, Collection
from typing import Any

import classad2

from janitor.condor.worker.attributes import Attributes
from janitor.core import Status
from janitor.core.job_state import SPOOLING_INPUT
from janitor.core.limits import AT_ONCE, SYSTEM_POLICY_HOLD
from janitor.core.units import HOUR

_CLOCK = re.compile(r"\b(time|currentTime|absTime)\s*\(\s*\)", re.IGNORECASE)
_MOST_DEADLINES = 20
_DATES_OF_A_START = (
    "FirstJobMatchDate",
    "LastMatchTime",
    "JobStartDate",
    "JobCurrentStartDate",
    "JobCurrentStartExecutingDate",
    "LastJobLeaseRenewal",
)
_COUNTS_OF_STARTS = ("NumJobStarts", "NumShadowStarts", "JobRunCount", "NumJobMatches")
_OF_EVERY_JOB = {
    "ClusterId": 1,
    "ProcId": 0,
    "Owner": "sample",
    "User": "sample@example.org",
    "Cmd": "/bin/sample",
    "JobUniverse": 5,
    "JobPrio": 0,
    "RequestCpus": 1,
    "RequestMemory": 1024,
    "RequestDisk": 2**20,
    "DiskUsage": 2**10,
    "ImageSize": 2**10,
    "NumSystemHolds": 0,
    "NumRestarts": 0,
    "RemoteWallClockTime": 0.0,
    "RemoteUserCpu": 0.0,
}
_OF_A_JOB_THAT_RAN = {
    "MemoryUsage": 1,
    "ResidentSetSize": 2**10,
    "RemoteWallClockTime": float(HOUR),
    "RemoteUserCpu": float(HOUR),
}


def with_settable_clock(text: str) -> str:
    """Makes an expression or an ad take the time from its attribute CurrentTime."""
    return _CLOCK.sub(
        lambda call: "CurrentTime" if call[1].lower() == "time" else "absTime(CurrentTime)", text
    )


def set_clock(ad: Any, when: int) -> Any:
    """Changes an ad from `held`, `released` or `never_started`, and returns it."""
    ad["CurrentTime"] = when
    return ad


def times_to_try(ad: Any, since: int, usual: Collection[int]) -> list[int]:
    """Seconds after `since`, in order. A policy may apply only until a date in the ad."""
    last_moments = {n - 1 - since for n in Attributes(ad).values.values() if type(n) is int}
    longest = max(usual)
    return sorted({*usual, *sorted(n for n in last_moments if 0 < n < longest)[:_MOST_DEADLINES]})


def idle(size: int) -> Any:
    """A job that has never run."""
    counts = dict.fromkeys(_COUNTS_OF_STARTS, 0)
    ad = classad2.ClassAd(_OF_EVERY_JOB | counts | {"QDate": int(time.time()) - HOUR})
    return with_size(never_started(ad), size)


def never_started(ad: Any) -> Any:
    """The same job, idle since its submission."""
    submitted = Attributes(ad).lenient("QDate", int(time.time()))
    changes = {"JobStatus": int(Status.IDLE), "EnteredCurrentStatus": submitted}
    return _with(ad, changes, with_settable_clock)


def with_size(ad: Any, size: int) -> Any:
    """The same job once janitor has published its size, and has allowed the hold."""
    published = {"JanitorSpoolBytes": size, "JanitorHoldAfter": AT_ONCE}
    return _with(ad, published | {"CurrentTime": int(time.time())})


def spooled(size: int) -> Any:
    """A job from condor_submit -spool. HTCondor has held it once, while its input arrived."""
    ad = idle(size)
    sent = {"SUBMIT_Iwd": "/", "LastHoldReasonCode": SPOOLING_INPUT, "StageInFinish": ad["QDate"]}
    return _with(ad, sent)


def started(ad: Any, times: int = 1) -> Any:
    """The same job, running after so many more starts."""
    attributes = Attributes(ad)
    usual = _OF_A_JOB_THAT_RAN | dict.fromkeys(_DATES_OF_A_START, int(time.time()))
    changes: dict[str, Any] = {
        name: value for name, value in usual.items() if not attributes.value(name)
    }
    changes |= {name: attributes.lenient(name, 0) + times for name in _COUNTS_OF_STARTS}
    return _with(ad, changes | {"JobStatus": int(Status.RUNNING)})


def held(ad: Any, holds: int, subcode: int) -> Any:
    """The same job just after the ceiling held it. The hold has added `holds` to its counts."""
    attributes, now = Attributes(ad), int(time.time())
    changes = {
        "JobStatus": int(Status.HELD),
        "LastJobStatus": attributes.lenient("JobStatus", 0),
        "EnteredCurrentStatus": now,
        "CurrentTime": now,
        "HoldReasonCode": SYSTEM_POLICY_HOLD,
        "HoldReasonSubCode": subcode,
        "HoldReason": "This job takes 100 GB in the spool, and the limit is 50.0 GB.",
        "NumHolds": attributes.lenient("NumHolds", 0) + holds,
        "NumHoldsByReason": classad2.ClassAd({"SystemPolicy": max(1, holds)}),
    }
    if changes["LastJobStatus"] == Status.RUNNING:
        changes |= {
            "LastVacateTime": now,
            "NumVacates": attributes.lenient("NumVacates", 0) + holds,
            "NumVacatesByReason": classad2.ClassAd({"ClaimDeactivated": holds}),
        }
    return _with(ad, changes, with_settable_clock)


def released(held_ad: Any) -> Any:
    """A held job just after its owner has released it."""
    states = {"JobStatus": int(Status.IDLE), "LastJobStatus": int(Status.HELD)}
    ad = _with(held_ad, states | {"EnteredCurrentStatus": classad2.ExprTree("CurrentTime")})
    for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode"):
        ad[f"Last{name}"] = ad[name]
        del ad[name]
    return ad


def _with(ad: Any, changes: dict[str, Any], rewrite: Callable[[str], str] = str) -> Any:
    # Reading each value would fail on one that is not UTF-8.
    copy = classad2.ClassAd(rewrite(repr(ad)))
    copy.update(changes)
    return copy
