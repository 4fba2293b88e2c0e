"""Numbered names that look like a series nobody declared. These are only ever pointed out."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from janitor.checkpoints import series
from janitor.checkpoints.evidence import Evidence
from janitor.model import Series, Verdict
from janitor.pattern import DIGITS, NUMBER

_CORE_DUMP = re.compile(r"core(\.(.*\.)?[0-9]+)?|.*\.core", re.DOTALL)
# What can stand between quotes in a submit file and mean only itself.
_PLAIN = re.compile(r"[A-Za-z0-9_.+=@:, -]+")
# Only the last numbers in a name are tried, and only the commonest patterns, to bound the work.
_NUMBERS_TRIED = 4
_PATTERNS_TRIED = 4
_DEFAULT_KEEP = Series("").keep


class Hint(Struct, frozen=True):
    pattern: str
    generations: int
    size: int  # what a sweep would take, with the default keep

    @property
    def submit_line(self) -> str:
        return f'+JanitorSeries = "{self.pattern}"'


def is_core_dump(name: str) -> bool:
    return "core" in name and bool(_CORE_DUMP.fullmatch(name))


def find(evidence: Evidence, claimed: Iterable[str]) -> Hint | None:
    """The pattern with most at stake among the names that no rule has claimed."""
    names = {entry.name for entry in evidence.entries}.difference(claimed)
    if len(names) <= _DEFAULT_KEEP or evidence.job.series:
        return None
    shapes = Counter(
        name[: run.start()] + NUMBER + name[run.end() :]
        for name in sorted(names)
        if _PLAIN.fullmatch(name) and not is_core_dump(name)
        for run in list(DIGITS.finditer(name))[-_NUMBERS_TRIED:]
    )
    hints = []
    for pattern, count in shapes.most_common(_PATTERNS_TRIED):
        if count <= _DEFAULT_KEEP or len(pattern) > 255:
            continue
        if found := series.assess_series(Series(pattern), evidence):
            size = sum(g.size for g in found.generations if g.verdict is Verdict.REMOVE)
            hints.append(Hint(pattern, len(found.generations), size))
    return max((hint for hint in hints if hint.size), key=lambda hint: hint.size, default=None)
