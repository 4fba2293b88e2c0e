"""Checkpoints that pile up where no rule takes them. These are only ever pointed out."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import pairwise

from msgspec import Struct

from janitor.checkpoints import facts, series, unsent, uploads
from janitor.checkpoints.evidence import Evidence, seconds
from janitor.errors import LeaveAloneError
from janitor.model import VM_UNIVERSE, Entry, Form, Series
from janitor.pattern import DIGITS, MAX_LENGTH, NUMBER, numbers_in, shape_of

_CORE_DUMP = re.compile(r"core(\.(.*\.)?[0-9]+)?|.*\.core", re.DOTALL)
# What can stand between quotes in a submit file and mean only itself.
_PLAIN = re.compile(r"[A-Za-z0-9_.+=@:, -]+")
_CHECKPOINT = re.compile(
    r"checkpoint|ckpt|chkpt|restart|global_step|(?<![a-z])(chk|cpt|rst)(?![a-z])"
    r"|(epoch|step|iter).*\.(pt|pth|h5|keras|safetensors)$|^step.?[0-9]+$"
)
_LOG_OR_PLOT = re.compile(r"\.(log|txt|out|err|csv|json|png|pdf)$")
# A number that varies after one of these is a score, or tells parts and runs apart.
_NO_TIME = re.compile(
    r"([0-9]\.|(loss|acc|score|rank|shard|part|seed|fold|run|trial|worker|gpu|node|proc).?)$"
)
_TIME = re.compile(r"(step|epoch|iter|iteration).?$")
# The work is bounded by trying only the largest few.
_SHAPES_TRIED = 4
_DIRECTORIES_TRIED = 2
_DEFAULT_KEEP = Series("").keep


class Remedy(StrEnum):
    SERIES = "series"
    DROP_DELETED = "deleted-by-job"
    OWNER = "owner"


class Hint(Struct, frozen=True):
    pattern: str  # empty where deleted-by-job would serve and no pattern fits
    generations: int
    size: int  # what the remedy would free, with the default keep
    remedy: Remedy = Remedy.SERIES

    @property
    def submit_line(self) -> str:
        match self.remedy:
            case Remedy.SERIES:
                return f'+JanitorSeries = "{self.pattern}"'
            case Remedy.DROP_DELETED:
                return "+JanitorDropDeleted = true"
            case Remedy.OWNER:
                return ""

    @property
    def advice(self) -> str:
        match self.remedy:
            case Remedy.SERIES:
                return (
                    "a series removes the older ones, so they are lost as results too. If you "
                    "need none of them, and each alone is enough to restart, "
                    f"add {self.submit_line}"
                )
            case Remedy.DROP_DELETED:
                return (
                    "the spool holds files that the job no longer sends. If the job deleted "
                    f"them, and did not only move them, add {self.submit_line}"
                )
            case Remedy.OWNER:
                return f"the job itself keeps {self.pattern}, so only its owner can help"


def is_core_dump(name: str) -> bool:
    return "core" in name and bool(_CORE_DUMP.fullmatch(name))


def find(evidence: Evidence, claimed: Iterable[str]) -> Hint | None:
    """What would help with the names that no rule has claimed."""
    job, taken = evidence.job, set(claimed)
    if job.universe == VM_UNIVERSE or job.in_spool:
        return None
    entries = [entry for entry in evidence.entries if entry.name not in taken]
    numbered, deletes = (None, False) if job.series else _numbered(entries, evidence)
    # A job that deletes files chooses what it keeps, such as milestones. A series would take those.
    if deletes or facts.DELETES in evidence.memory or unsent.files(evidence):
        hint = _droppable(taken, numbered, evidence)
    else:
        hint = numbered
    hints = [hint, *_nested(entries, evidence)]
    return max((hint for hint in hints if hint), key=lambda hint: hint.size, default=None)


def _droppable(taken: set[str], numbered: Hint | None, evidence: Evidence) -> Hint | None:
    if evidence.job.drop_deleted is not None:
        return None
    gone = [entry for entry in unsent.removable(evidence) if entry.name not in taken]
    size = sum(entry.size for entry in gone)
    pattern = numbered.pattern if numbered else ""
    return Hint(pattern, len(gone), size, Remedy.DROP_DELETED) if size else None


def _numbered(entries: list[Entry], evidence: Evidence) -> tuple[Hint | None, bool]:
    """The series that would free most, and whether the job may delete checkpoints itself."""
    hints, deletes = [], False
    for alike in _shapes(entries):
        pattern = _pattern(alike, evidence)
        if pattern and (found := series.assess_series(Series(pattern), evidence)):
            size = sum(generation.size for generation in found.going)
            hints.append(Hint(pattern, len(found.generations), size))
            shown = any(map(facts.suggests_deleting, found.memory or ()))
            deletes = deletes or shown or _may_delete_unseen(alike, evidence)
    best = max((hint for hint in hints if hint.size), key=lambda hint: hint.size, default=None)
    return best, deletes


def _may_delete_unseen(alike: list[Entry], evidence: Evidence) -> bool:
    """Whether the uploads fail to show that the job keeps all of these names.

    A job that deletes nothing sends all that a run wrote in that run's last upload. If each run
    wrote only one or two checkpoints, a job that deletes the older ones would look the same.
    """
    job, names = evidence.job, {entry.name for entry in alike}
    if not job.starts:
        return False
    parts = [part for upload in uploads.of(evidence) for part in uploads.likely_parts(upload, job)]
    counts = [sum(entry.name in names for entry in part) for part in parts]
    has_yet_to_send = job.starts > 1 and not any(uploads.came_in_latest_run(e, job) for e in alike)
    runs = job.starts - 1 if has_yet_to_send else job.starts
    return sum(map(bool, counts)) > runs or max(counts) <= _DEFAULT_KEEP


def _nested(entries: list[Entry], evidence: Evidence) -> list[Hint]:
    """A transferred directory is replaced whole, so all that is in it is what the job has."""
    large = [
        entry
        for entry in entries
        if entry.files > _DEFAULT_KEEP
        and entry.form is Form.DIRECTORY
        and entry.name.lower() not in evidence.job.inputs
    ]
    hints = []
    for top in sorted(large, key=lambda entry: (-entry.size, entry.name))[:_DIRECTORIES_TRIED]:
        try:
            children = evidence.contents.children(top.name)
        except (OSError, LeaveAloneError):
            continue
        for alike in _shapes(children):
            if (place := _counter(alike)) is not None and _is_no_rank(alike, place):
                ordered = sorted(alike, key=lambda entry: numbers_in(entry.name)[place])
                glob = _spelt(alike, place).replace(NUMBER, "*")
                size = sum(entry.size for entry in ordered[:-_DEFAULT_KEEP])
                hints.append(Hint(f"{top.name}/{glob}", len(alike), size, Remedy.OWNER))
    return [hint for hint in hints if hint.size]


def _shapes(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Names that say they are checkpoints, and differ only in their numbers."""
    if len(entries) <= _DEFAULT_KEEP:
        return []
    shapes: dict[str, list[Entry]] = {}
    for entry in entries:
        lowered = entry.name.lower()
        if _CHECKPOINT.search(lowered) and not _LOG_OR_PLOT.search(lowered):
            shapes.setdefault(shape_of(entry.name), []).append(entry)
    found = [
        sorted(alike, key=lambda entry: entry.name)
        for shape, alike in sorted(shapes.items())
        if len(alike) > _DEFAULT_KEEP
        and _PLAIN.fullmatch(alike[0].name)
        and "-of-" not in shape
        and not is_core_dump(alike[0].name)
    ]
    return sorted(found, key=lambda alike: -sum(entry.size for entry in alike))[:_SHAPES_TRIED]


def _varying(alike: list[Entry]) -> list[int]:
    columns = zip(*(DIGITS.findall(entry.name) for entry in alike), strict=True)
    return [place for place, column in enumerate(columns) if len(set(column)) > 1]


def _text_before(entry: Entry, place: int) -> str:
    return entry.name[: list(DIGITS.finditer(entry.name))[place].start()].lower()


def _counter(alike: list[Entry]) -> int | None:
    """Which of a name's numbers counts the checkpoints: the last that differs in each."""
    varying = _varying(alike)
    if any(_NO_TIME.search(_text_before(alike[0], place)) for place in varying):
        return None
    rows = sorted(numbers_in(entry.name) for entry in alike)
    rising = [p for p in varying if all(a[p] < b[p] for a, b in pairwise(rows))]
    in_step = all(a[p] <= b[p] for p in varying for a, b in pairwise(rows))
    return rising[-1] if rising and in_step else None


def _is_no_rank(alike: list[Entry], place: int) -> bool:
    """For names that came together, as the parts of one checkpoint do too."""
    numbers = sorted(numbers_in(entry.name)[place] for entry in alike)
    return (
        bool(_TIME.search(_text_before(alike[0], place)))
        or numbers[-1] > len(numbers)
        or alike[0].form is Form.DIRECTORY
    )


def _spelt(alike: list[Entry], counter: int) -> str:
    texts, runs = DIGITS.split(alike[0].name), DIGITS.findall(alike[0].name)
    for place in _varying(alike):
        runs[place] = NUMBER if place == counter else "*"
    return "".join(text + run for text, run in zip(texts, [*runs, ""], strict=True))


def _pattern(alike: list[Entry], evidence: Evidence) -> str:
    """Empty unless the numbers rise with time."""
    if (place := _counter(alike)) is None:
        return ""
    ordered = sorted(alike, key=lambda entry: numbers_in(entry.name)[place])
    names = {entry.name for entry in alike}
    sent = [upload for upload in uploads.of(evidence) if names.intersection(upload.names)]
    if len(sent) == 1 and not sent[0].may_be_several:
        rises = _is_no_rank(alike, place)
    else:
        rank = {e.name: n for n, upload in enumerate(sent) for e in upload.entries}
        blurred = {e.name for upload in sent if upload.may_be_several for e in upload.entries}
        rises = all(
            rank[a.name] >= rank[b.name] and (a.name not in blurred or seconds(a) <= seconds(b) + 1)
            for a, b in pairwise(ordered)
        ) and (seconds(ordered[0]) + 1 < seconds(ordered[-1]) or _is_no_rank(alike, place))
    pattern = _spelt(alike, place)
    return pattern if rises and len(pattern) <= MAX_LENGTH else ""
