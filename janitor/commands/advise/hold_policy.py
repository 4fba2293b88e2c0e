"""Finds the expressions that would remove a job, and so its files, because it has been held.

The holds get the ceiling's subcode, so that an exception for the ceiling covers them too.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from janitor.commands.shared.lines.conflicts import EXCEPT_CEILING, exception
from janitor.condor.messages import Conflict
from janitor.condor.queue import ScheddQueue
from janitor.core import JobId
from janitor.core.units import DAY

_OWN = "PeriodicRemove"
# The trial is of a hold by the ceiling, in which these attributes have other values.
_NOT_AS_TRIED = re.compile("HoldReason|HoldsByReason|Janitor(SpoolBytes|HoldAfter)", re.IGNORECASE)
# Without a trial, only an expression that is a constant is known to be harmless.
_MAY_BE_ABOUT_HOLDS = re.compile("^(?!(false|undefined|)$)", re.IGNORECASE)
_SET_BY_A_HOLD = {"jobstatus", "enteredcurrentstatus", "currenttime"}
# Skips strings, numbers, functions and keywords.
_NAME = re.compile(
    r'"(?:[^"\\]|\\.)*"|\b(?!(?:true|false|undefined|error|is|isnt|my|target|parent)\b)'
    r"([a-z_]\w*+)(?!\s*\()",
    re.IGNORECASE | re.ASCII,
)
_MOST_TRIALS, _MOST_NAMES = 20, 40  # Each trial is a query.


def removals(jobs: Sequence[JobId], queue: ScheddQueue) -> dict[JobId, list[Conflict]]:
    """Jobs are alike if the expressions read the same in them. One trial serves for all those."""
    of_site = queue.removal_policies()
    names, values = _what_is_read(jobs, of_site.values(), queue)
    tried: dict[tuple[str, ...], list[Conflict]] = {}
    for job, alike in values.items():
        if alike in tried:
            continue
        texts = of_site | {_OWN: alike[names.index(_OWN.lower())]}
        if len(tried) < _MOST_TRIALS and len(names) <= _MOST_NAMES:
            tried[alike] = _trial(job, texts, queue)
        else:
            tried[alike] = list(_suspects(texts, _MAY_BE_ABOUT_HOLDS))
    return {job: tried[alike] for job, alike in values.items()}


def _what_is_read(
    jobs: Sequence[JobId], of_site: Iterable[str], queue: ScheddQueue
) -> tuple[list[str], dict[JobId, tuple[str, ...]]]:
    """The attributes on which a removal depends, even indirectly, and each job's texts of them."""
    names: list[str] = []
    values: dict[JobId, tuple[str, ...]] = dict.fromkeys(jobs, ())
    texts = {_OWN, *of_site}
    while jobs and (new := _names_in(texts).difference(names, _SET_BY_A_HOLD)):
        asked = sorted(new, key=lambda name: (name != _OWN.lower(), name))[:_MOST_NAMES]
        found = queue.values(jobs, [f"unparse({name})" for name in asked])
        names += [*asked, *new.difference(asked)]
        values = {job: (*values[job], *own) for job, own in found.items() if job in values}
        texts = set() if len(names) > _MOST_NAMES else {t for own in found.values() for t in own}
    return names, values


def _names_in(texts: Iterable[str]) -> set[str]:
    return {name.lower() for text in texts for name in _NAME.findall(text) if name}


def _trial(job: JobId, texts: dict[str, str], queue: ScheddQueue) -> list[Conflict]:
    conflicts = queue.conflicts_with_ceiling({job: 0}).get(job, [])
    seen = {each.name: each for each in conflicts if each.action == "remove"}
    for doubt in _suspects(texts, _NOT_AS_TRIED):
        if doubt.name not in seen or leaves_time(seen[doubt.name]):
            seen[doubt.name] = doubt
    return [each for name, each in seen.items() if not _is_exempt(texts.get(name, ""), each)]


def _is_exempt(text: str, conflict: Conflict) -> bool:
    return text.endswith(exception(conflict))


def _suspects(texts: dict[str, str], sign: re.Pattern[str]) -> Iterator[Conflict]:
    for name, text in texts.items():
        if sign.search(text) and EXCEPT_CEILING not in text:
            yield Conflict(name, "remove", None, name == _OWN)


def leaves_time(conflict: Conflict) -> bool:
    """The jobs stay for at least a day, in which somebody can release them."""
    return (conflict.seconds or 0) > DAY
