"""Working out what HTCondor would do with a job that is over the ceiling.

The schedd regularly tests each job with the site's expressions for holding, releasing and removing
jobs, and with the job's own. This module evaluates the same expressions on copies of an ad.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import classad2

from janitor.condor.messages import PUBLISHED_ATTRIBUTES, AdminExpressions, CeilingTrial, Conflict
from janitor.condor.worker import constraint, expressions, sample_jobs, settings
from janitor.condor.worker.attributes import Attributes
from janitor.condor.worker.schedd import Schedd
from janitor.core import JobId, Status
from janitor.core.errors import ConfigError
from janitor.core.limits import CEILING_SETTING, CEILING_SUBCODE
from janitor.core.units import DAY, HOUR, MINUTE

_TIMES_HELD = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY, 31 * DAY, 366 * DAY)
# One hold of a running job was seen to add 2 to NumHolds on HTCondor 23, and 3 or 4 on HTCondor 25.
_HOLDS_COUNTED = (1, 2, 3, 4, 5)
_MANY_STARTS = 20


class _Case(NamedTuple):
    """One job before and after a hold by the ceiling."""

    before: Any
    held: dict[int, Any]  # By the seconds since the hold.
    released: Any


def trial() -> CeilingTrial:
    ceiling = settings.ceiling()
    size = ceiling + 1 if ceiling else 2**62
    idle = sample_jobs.idle(size)
    running = sample_jobs.started(idle)
    missing_from, not_holding = set(), set()
    # The schedd judges an idle job, and the job's shadow judges a running one.
    for daemon, sample in (("SCHEDD", idle), ("SHADOW", running)):
        names = settings.key_for("SYSTEM_PERIODIC_HOLD_NAMES", daemon)
        if "janitorceiling" not in settings.items_of(settings.value_of(names).lower()):
            missing_from.add(names)
        hold = settings.key_for(CEILING_SETTING, daemon)
        if not expressions.holds(_parsed(hold), sample):
            not_holding.add(hold)
    protecting = settings.key_for("PROTECTED_JOB_ATTRS")
    protected = settings.items_of(settings.value_of(protecting).lower())
    samples = [idle, sample_jobs.spooled(size), running, sample_jobs.started(idle, _MANY_STARTS)]
    cases = [_case(sample, holds) for sample in samples for holds in _HOLDS_COUNTED]
    return CeilingTrial(
        sorted(missing_from),
        sorted(not_holding),
        _subcode() == CEILING_SUBCODE,
        "" if all(name.lower() in protected for name in PUBLISHED_ATTRIBUTES) else protecting,
        list(_conflicts(cases, are_samples=True)),
    )


def conflicts_of_job(admin: AdminExpressions, job: JobId) -> list[Conflict]:
    cases = []
    for ad in Schedd(admin).ask(constraint.covering([job])):
        is_held = Attributes(ad).lenient("JobStatus", 0) == Status.HELD
        cases.append(_case(ad, 0 if is_held else 1))
        running = sample_jobs.started(ad)
        cases += [_case(running, holds) for holds in _HOLDS_COUNTED]
    return list(_conflicts(cases, are_samples=False)) if cases else []


def _subcode() -> int:
    subcode = settings.setting(f"{CEILING_SETTING}_SUBCODE")
    return int(subcode) if subcode.isdecimal() else 0


def _case(ad: Any, holds: int) -> _Case:
    subcode = _subcode()
    held = {seconds: sample_jobs.held(ad, seconds, holds, subcode) for seconds in _TIMES_HELD}
    return _Case(ad, held, sample_jobs.released(held[MINUTE]))


def _conflicts(cases: Sequence[_Case], are_samples: bool) -> Iterator[Conflict]:
    attributes = Attributes(cases[0].before)
    for action in ("remove", "release"):
        own = f"Periodic{action.capitalize()}"
        tests = {own: classad2.ExprTree(own)} if own in cases[0].before else {}
        tests |= {key: _parsed(key) for key in _site_keys(f"SYSTEM_PERIODIC_{action.upper()}")}
        for name, test in tests.items():
            if not attributes.affordable(expressions.references(test)):
                yield Conflict(name, action, None, name == own)
                continue
            # A job that the expression removes even without the hold shows nothing about the hold.
            telling = [c for c in cases if action == "release" or not _removes_anyway(test, c)]
            held = [(seconds, ad) for case in telling for seconds, ad in case.held.items()]
            times = [seconds for seconds, ad in held if expressions.holds(test, ad)]
            later = action == "remove" and any(expressions.holds(test, c.released) for c in telling)
            if times or later:
                yield Conflict(name, action, min(times, default=0), name == own, later)
            elif are_samples and _depends_on_more(test, action, [ad for _, ad in held]):
                yield Conflict(name, action, None)


def _removes_anyway(test: Any, case: _Case) -> bool:
    is_held = case.before["JobStatus"] == Status.HELD
    return not is_held and expressions.holds(test, case.before)


def _depends_on_more(test: Any, action: str, held: Sequence[Any]) -> bool:
    """Whether the expression is about holds, and needs an attribute that the samples lack."""
    names = expressions.references(test)
    is_about_holds = action == "release" or any("hold" in n or "status" in n for n in names)
    results = (expressions.result(test, ad) for ad in held)
    return is_about_holds and any(result is classad2.Value.Undefined for result in results)


def _site_keys(name: str) -> list[str]:
    """A site can have one expression under the plain name, and any number with a suffix."""
    suffixes = settings.items_of(settings.setting(f"{name}_NAMES"))
    keys = map(settings.key_for, [*(f"{name}_{suffix}" for suffix in suffixes), name])
    return list(filter(settings.value_of, keys))


def _parsed(key: str) -> Any:
    """HTCondor ignores a setting that is empty or no expression, so that counts as false."""
    with contextlib.suppress(ConfigError):
        return expressions.parse(settings.value_of(key) or "false", key)
    return classad2.ExprTree("false")
