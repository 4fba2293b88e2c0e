"""Working out what HTCondor would do with a job that is over the ceiling.

The schedd regularly tests each job with the site's expressions for holding, releasing and removing
jobs, and with the job's own. This module evaluates the same expressions on copies of an ad.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import classad2
from msgspec.structs import replace

from janitor.condor.messages import PUBLISHED_ATTRIBUTES, AdminExpressions, CeilingTrial, Conflict
from janitor.condor.worker import expressions, sample_jobs, schedd, settings, site_policies
from janitor.condor.worker.attributes import Attributes
from janitor.condor.worker.schedd import Schedd
from janitor.condor.worker.site_policies import Lookup
from janitor.core import JobId, Status
from janitor.core.limits import CEILING_SETTING, CEILING_SUBCODE
from janitor.core.units import DAY, HOUR, MINUTE

_TIMES_HELD = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 3 * DAY, 7 * DAY, 31 * DAY, 366 * DAY)
_ENDLESS = 10**6
# HTCondor counts a hold again and again while the job stops, so one hold can add any number.
_HOLDS_COUNTED = (1, 2, 3, 4, 5, _ENDLESS)
_MANY_STARTS = 20
_ACTIONS = ("release", "remove")  # In this order, as a release changes what a removal would see.

_Policies = dict[str, list[tuple[str, Any]]]  # For each action, the site's keys and expressions.


class _Case(NamedTuple):
    """One job before and after a hold by the ceiling."""

    before: Any
    held: Any
    released: Any
    times: list[int]  # The seconds since the hold at which to try a policy.

    def over_time(self, ad: Any) -> Iterator[tuple[int, Any]]:
        began = self.held["EnteredCurrentStatus"]
        return ((each, sample_jobs.set_clock(ad, began + each)) for each in self.times)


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
        if not expressions.holds(site_policies.parsed(settings.value_of(hold)), sample):
            not_holding.add(hold)
    protecting = settings.key_for("PROTECTED_JOB_ATTRS")
    protected = settings.items_of(settings.value_of(protecting).lower())
    samples = [idle, sample_jobs.spooled(size), running, sample_jobs.started(idle, _MANY_STARTS)]
    return CeilingTrial(
        sorted(missing_from),
        sorted(not_holding),
        _subcode() == CEILING_SUBCODE,
        "" if all(name.lower() in protected for name in PUBLISHED_ATTRIBUTES) else protecting,
        _conflicts(samples, _policies(settings.value_of), are_samples=True),
    )


def conflicts_of_jobs(
    admin: AdminExpressions, sizes: dict[JobId, int]
) -> list[tuple[JobId, list[Conflict]]]:
    """A setting counts if it is in the files, or if the schedd still has it from earlier ones."""
    with schedd.about_itself() as (_, running):
        site = _policies(settings.value_of, running)
    ads = ((JobId(ad["ClusterId"], ad["ProcId"]), ad) for ad in Schedd(admin).whole_ads(sizes))
    return [(job, _of_one_job(ad, sizes[job], site)) for job, ad in ads if job in sizes]


def _of_one_job(ad: Any, size: int, site: _Policies) -> list[Conflict]:
    try:
        ad = sample_jobs.with_size(ad, size)
        return _conflicts([ad, sample_jobs.started(ad)], site)
    except (classad2.ClassAdException, ValueError, OverflowError, SystemError):
        # The bindings cannot copy this ad, for example because a count in it is huge.
        return [Conflict("", "remove", None)]


def _policies(*lookups: Lookup) -> _Policies:
    return {action: site_policies.for_action(action, *lookups) for action in _ACTIONS}


def _subcode() -> int:
    subcode = settings.setting(f"{CEILING_SETTING}_SUBCODE")
    return int(subcode) if subcode.isdecimal() else 0


def _case(ad: Any, holds: int, starts: int) -> _Case:
    held = sample_jobs.held(sample_jobs.started(ad, starts) if starts else ad, holds, _subcode())
    times = sample_jobs.times_to_try(ad, held["EnteredCurrentStatus"], _TIMES_HELD)
    return _Case(ad, held, sample_jobs.released(held), times)


def _conflicts(ads: Sequence[Any], site: _Policies, are_samples: bool = False) -> list[Conflict]:
    """The ads are states of one job, or else sample jobs. Removals come first."""
    attributes, counts, found = Attributes(ads[0]), [(n, 0) for n in _HOLDS_COUNTED], {}
    for action in _ACTIONS:
        own = f"Periodic{action.capitalize()}"
        has_own = attributes.values.get(own.lower()) not in (None, False)
        tests = [(own, classad2.ExprTree(own))] * has_own + site[action]
        cases = _cases(ads, counts) if tests else []
        for name, test in tests:
            text = attributes.as_text(f"unparse({own})") if name == own else ""
            doubt = Conflict(name, action, None, name == own, text=text)
            can_be_tried = attributes.affordable(expressions.references(test))
            if conflict := _tried(doubt, test, cases, are_samples) if can_be_tried else doubt:
                found[name] = conflict
        if found:
            counts.append((_ENDLESS, _ENDLESS))  # Each release can start the job again.
    return sorted(found.values(), key=lambda each: each.action != "remove")


def _cases(ads: Sequence[Any], counts: list[tuple[int, int]]) -> list[_Case]:
    """`counts` says what may be added to a job's counts of holds and of starts."""
    # If its owner releases the job before the next sweep, HTCondor holds it a second time.
    ads = [*ads, _case(ads[-1], 1, 0).released]
    return [_case(ad, *each) for ad in ads for each in ([(0, 0)] if _is_held(ad) else counts)]


def _is_held(ad: Any) -> bool:
    return Attributes(ad).lenient("JobStatus", 0) == Status.HELD


def _tried(doubt: Conflict, test: Any, cases: list[_Case], are_samples: bool) -> Conflict | None:
    removes = doubt.action == "remove"
    # A job that the expression removes even without the hold shows nothing about the hold.
    telling = [case for case in cases if not (removes and _removes_anyway(test, case))]
    while_held = [_first_time(test, case, case.held) for case in telling]
    later = [_first_time(test, case, case.released) for case in telling if removes]
    if times := [seconds for seconds in while_held + later if seconds]:
        return replace(doubt, seconds=min(times), also_after_release=any(later))
    held = (ad for case in telling for _, ad in case.over_time(case.held))
    return doubt if are_samples and _depends_on_more(test, doubt.action, held) else None


def _first_time(test: Any, case: _Case, ad: Any) -> int:
    """How long after the hold the expression is true of the ad, or 0 if it never is."""
    return next(
        (seconds for seconds, then in case.over_time(ad) if expressions.holds(test, then)), 0
    )


def _removes_anyway(test: Any, case: _Case) -> bool:
    return expressions.holds(test, case.before) and not _is_held(case.before)


def _depends_on_more(test: Any, action: str, held: Iterable[Any]) -> bool:
    """Whether the expression is about holds, and needs an attribute that the samples lack."""
    names = expressions.references(test)
    is_about_holds = action == "release" or any("hold" in n or "status" in n for n in names)
    results = (expressions.result(test, ad) for ad in held)
    return is_about_holds and any(result is classad2.Value.Undefined for result in results)
