"""Asking the running schedd what it knows of the limits, and which jobs wait for room."""

import bisect
import itertools
import time
from typing import Any

import classad2

from janitor.condor.messages import AdminExpressions, IdlePolicy, LimitsInSchedd, Waiting
from janitor.condor.worker import (
    expressions,
    plain_values,
    sample_jobs,
    schedd,
    settings,
    site_policies,
)
from janitor.condor.worker.attributes import Attributes
from janitor.condor.worker.schedd import Schedd
from janitor.condor.worker.site_policies import Lookup
from janitor.core import JobId, Status
from janitor.core.job_state import SPOOLING_INPUT

_NOT_YET_RUNNING = (
    f"(JobStatus == {Status.IDLE:d} || JobStatus == {Status.HELD:d}"
    f' && unparse(HoldReasonCode) == "{SPOOLING_INPUT}")'
)


def in_schedd() -> LimitsInSchedd:
    """This asks the schedd itself, because it may not have read its configuration files again."""
    with schedd.about_itself() as (ad, running):
        return _limits(ad, running)


def _limits(ad: Any, running: Lookup) -> LimitsInSchedd:
    def setting(name: str) -> str:
        return running(settings.key_for(name, lookup=running))

    requirements = settings.items_of(setting("SUBMIT_REQUIREMENT_NAMES").lower())
    return LimitsInSchedd(
        "janitorlimits" in requirements
        and "JanitorLimits.Expires" in setting("SUBMIT_REQUIREMENT_JanitorLimits"),
        "JanitorLimits.WaitIf" in setting("START_VANILLA_UNIVERSE"),
        _number(ad, "Written"),
        _number(ad, "Expires"),
    )


def _number(ad: Any, name: str) -> int:
    value = expressions.result(classad2.ExprTree(f"int(JanitorLimits.{name})"), ad)
    return value if type(value) is int else 0


def waiting(among: str) -> Waiting:
    """The jobs that meet the constraint, and that the schedd's own figures keep from starting."""
    with schedd.about_itself() as (ad, running):
        found, seconds = _limits(ad, running), _number(ad, "Wait")
    if not (seconds and found.makes_jobs_wait and found.written <= time.time() < found.expires):
        return Waiting()
    jobs = _meeting(
        f"JobStatus == {Status.IDLE:d} && {among}", ad["JanitorLimits"].lookup("WaitIf")
    )
    return Waiting(jobs, seconds, bool(_number(ad, "IsDiskShort")))


def not_yet_running(test: str) -> list[JobId]:
    return _meeting(_NOT_YET_RUNNING, expressions.parse(test, "The test for waiting"))


def _meeting(among: str, test: Any) -> list[JobId]:
    """The schedd tests the ads that cannot keep it busy. The others are tested here."""
    queue, names = Schedd(AdminExpressions()), expressions.references(test)
    is_plain = plain_values.values(names)

    def meets_it(ad: Any) -> tuple[JobId, bool]:
        is_met = Attributes(ad).affordable(names) and expressions.holds(test, ad)
        return JobId(ad["ClusterId"], ad["ProcId"]), is_met

    others = queue.ids(f"{among} && !{is_plain}")
    tested = queue.fetch(others, sorted({"clusterid", "procid", *names}), meets_it)
    found = queue.ids(f"{among} && {is_plain} && ({test})")
    return sorted({*found, *(job for job, is_met in tested.items() if is_met)})


def idle_policy(within: int, ids: list[JobId]) -> IdlePolicy | None:
    """The setting that would be the first to act on one of these jobs, or on a sample job."""
    with schedd.about_itself() as (_, running):
        tests = [
            (key, action, test)
            for action in ("remove", "hold")
            for key, test in site_policies.for_action(action, settings.value_of, running)
        ]
    real = Schedd(AdminExpressions()).whole_ads(ids if tests else [])
    found = [
        IdlePolicy(key, action, seconds)
        for ad in itertools.chain([sample_jobs.idle(0), sample_jobs.spooled(0)], real)
        for key, action, test in tests
        if (seconds := _first_age(test, ad, within))
    ]
    return min(found, key=lambda each: each.seconds, default=None)


def _first_age(test: Any, ad: Any, within: int) -> int:
    """0 if the test does not become true in that time, or if it is true from the start."""
    if not (within and Attributes(ad).affordable(expressions.references(test))):
        return 0
    idle = sample_jobs.never_started(ad)
    submitted = idle["EnteredCurrentStatus"]

    def acts_at(age: int) -> bool:
        return expressions.holds(test, sample_jobs.set_clock(idle, submitted + age))

    halves = [(within - 1) // 2**n for n in range(within.bit_length())]
    latest = next(filter(acts_at, sample_jobs.times_to_try(ad, submitted, halves)), 0)
    return bisect.bisect_left(range(latest), True, key=acts_at)
