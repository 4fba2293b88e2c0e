"""Ads of sample jobs, and copies of an ad as it would be after a hold by the ceiling."""

import time
from typing import Any

import classad2

from janitor.condor.worker.attributes import Attributes
from janitor.core import Status
from janitor.core.job_state import SPOOLING_INPUT
from janitor.core.limits import AT_ONCE, SYSTEM_POLICY_HOLD
from janitor.core.units import HOUR

# The attributes that hold a time. A job that was held long ago has all of them in the past.
_DATES = ("QDate", "JobStartDate", "JobCurrentStartDate", "LastMatchTime", "LastVacateTime")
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


def idle(size: int) -> Any:
    """A job that has never run."""
    counts = dict.fromkeys(_COUNTS_OF_STARTS, 0)
    ad = classad2.ClassAd(_OF_EVERY_JOB | counts | {"JobStatus": int(Status.IDLE)})
    return with_size(idle_for(ad, HOUR), size)


def idle_for(ad: Any, seconds: int) -> Any:
    """The same job so long after its submission, if it has not started."""
    now = int(time.time())
    dates = dict.fromkeys(("QDate", "EnteredCurrentStatus"), now - seconds)
    return _with(ad, dates | {"JobStatus": int(Status.IDLE), "CurrentTime": now})


def with_size(ad: Any, size: int) -> Any:
    """The same job once janitor has published its size, and has allowed the hold."""
    return _with(ad, {"JanitorSpoolBytes": size, "JanitorHoldAfter": AT_ONCE})


def spooled(size: int) -> Any:
    """A job from condor_submit -spool. HTCondor has held it once, while its input arrived."""
    ad = idle(size)
    sent = {"SUBMIT_Iwd": "/", "LastHoldReasonCode": SPOOLING_INPUT, "StageInFinish": ad["QDate"]}
    return _with(ad, sent)


def started(ad: Any, times: int = 1) -> Any:
    """The same job, running after so many more starts."""
    attributes, began = Attributes(ad), int(time.time()) - HOUR
    usual = _OF_A_JOB_THAT_RAN | dict.fromkeys(_DATES, began)
    changes: dict[str, Any] = {
        name: value for name, value in usual.items() if not attributes.value(name)
    }
    changes |= {name: attributes.lenient(name, 0) + times for name in _COUNTS_OF_STARTS}
    return _with(ad, changes | {"JobStatus": int(Status.RUNNING)})


def held(ad: Any, seconds: int, holds: int, subcode: int) -> Any:
    """The same job so long after the ceiling held it. The hold has added `holds` to its counts."""
    attributes, now = Attributes(ad), int(time.time())
    dates = {name: date - seconds for name in _DATES if (date := attributes.lenient(name, 0))}
    changes = {
        "JobStatus": int(Status.HELD),
        "LastJobStatus": attributes.lenient("JobStatus", 0),
        "EnteredCurrentStatus": now - seconds,
        "CurrentTime": now,
        "HoldReasonCode": SYSTEM_POLICY_HOLD,
        "HoldReasonSubCode": subcode,
        "HoldReason": "This job takes 100 GB in the spool, and the limit is 50.0 GB.",
        "NumHolds": attributes.lenient("NumHolds", 0) + holds,
        "NumHoldsByReason": classad2.ClassAd({"SystemPolicy": max(1, holds)}),
    }
    return _with(ad, dates | changes)


def released(held_ad: Any) -> Any:
    """A held job just after its owner has released it."""
    states = {"JobStatus": int(Status.IDLE), "LastJobStatus": int(Status.HELD)}
    ad = _with(held_ad, states | {"EnteredCurrentStatus": int(time.time())})
    for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode"):
        ad[f"Last{name}"] = ad[name]
        del ad[name]
    return ad


def _with(ad: Any, changes: dict[str, Any]) -> Any:
    copy = classad2.ClassAd(repr(ad))  # Reading each value would fail on one that is not UTF-8.
    copy.update(changes)
    return copy
