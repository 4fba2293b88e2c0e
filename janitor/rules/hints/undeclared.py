"""Finding checkpoints that pile up because no rule takes them, and suggesting a remedy.

The result is only a hint in a report. Nothing is removed because of it.

Most functions here work on `similar`, a list of files whose names differ only in their numbers. A
`position` says which of the numbers in a name is meant: in epoch3-step500.pt, position 1 is 500.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from janitor.core import VM_UNIVERSE, Entry, Form, Series, Status
from janitor.core.errors import LeaveAloneError
from janitor.core.pattern import DIGITS, MAX_LENGTH, NUMBER, numbers_in, shape_of
from janitor.rules import series
from janitor.rules.checkpoints import facts, uploads
from janitor.rules.checkpoints.names import is_numbered_checkpoint
from janitor.rules.deleted_by_job import unsent
from janitor.rules.evidence import Evidence, seconds
from janitor.rules.hints.hint import Hint, Remedy

_CORE_DUMP = re.compile(r"core(\.(.*\.)?[0-9]+)?|.*\.core", re.DOTALL)
# Characters that have no special meaning between quotes in a submit file. Spaces at the ends of a
# pattern are ignored, so it would match other files.
_SAFE_IN_SUBMIT_FILE = re.compile(r"(?! )[A-Za-z0-9_.+=@:, -]+(?<! )")
# A number that follows one of these texts does not count checkpoints. It is a score, such as the 25
# in loss=0.25, or it tells pieces or experiments apart, such as the 3 in rank3.
_BEFORE_SCORE_OR_INDEX = re.compile(
    r"([0-9]\.|(loss|acc|score|rank|shard|part|seed|fold|run|trial|worker|gpu|node|proc).?)$"
)
# A number that follows one of these words measures the job's progress.
_BEFORE_PROGRESS = re.compile(r"(step|epoch|iter|iteration).?$")
# To limit the work, only this many of the largest groups of names and directories are examined.
_MAX_NAME_GROUPS = 4
_MAX_DIRECTORIES = 2
_DEFAULT_KEEP = Series(()).keep


def is_core_dump(name: str) -> bool:
    return "core" in name and bool(_CORE_DUMP.fullmatch(name))


def may_have_hint(evidence: Evidence) -> bool:
    """A quick test that is false for most jobs.

    A hint needs uploads that show deleted files, a subdirectory, or enough numbered names.
    """
    numbered = 0
    for entry in evidence.entries:
        if entry.form is Form.DIRECTORY:
            return True
        if DIGITS.search(entry.name):
            numbered += 1
    return numbered > _DEFAULT_KEEP or evidence.job.checkpointing.has_exit_code


def find(evidence: Evidence, claimed: Iterable[str]) -> Hint | None:
    """The hint that would free the most bytes among the files that no rule has claimed, if any."""
    job, taken = evidence.job, set(claimed)
    if job.universe == VM_UNIVERSE or job.in_spool or not may_have_hint(evidence):
        return None
    entries = [entry for entry in evidence.entries if entry.name not in taken]
    series_hint, deletes = (
        (None, False) if job.instructions.series else _series_hint(entries, evidence)
    )
    # A job that deletes checkpoints itself may keep some old ones on purpose, such as every fifth.
    # A series would remove those, so it is never suggested to such a job.
    if deletes or facts.DELETES in evidence.memory or unsent.unprotected(evidence):
        hint = _drop_deleted_hint(taken, series_hint, evidence) or _list_hint(series_hint, evidence)
    else:
        hint = series_hint
    hints = [hint, *_subdirectory_hints(entries, evidence)]
    return max((hint for hint in hints if hint), key=lambda hint: hint.size, default=None)


def _drop_deleted_hint(
    taken: set[str], series_hint: Hint | None, evidence: Evidence
) -> Hint | None:
    """A hint to set JanitorDropDeleted, if the job does not set it and it would free any bytes."""
    if evidence.job.instructions.drop_deleted is not None:
        return None
    removable = [entry for entry in unsent.removable(evidence) if entry.name not in taken]
    size = sum(entry.size for entry in removable)
    pattern = series_hint.pattern if series_hint else ""
    return Hint(pattern, len(removable), size, Remedy.DROP_DELETED) if size else None


def _list_hint(series_hint: Hint | None, evidence: Evidence) -> Hint | None:
    """A hint to write a file list, for a job whose uploads cannot show what it has deleted."""
    job = evidence.job
    is_hidden = job.run.starts > 1 or job.checkpointing.uploads_at_eviction
    if (
        not (series_hint and is_hidden)
        or job.instructions.file_list
        or job.instructions.drop_deleted is False
    ):
        return None
    return replace(series_hint, remedy=Remedy.FILE_LIST, after_this_run=False)


def _series_hint(entries: list[Entry], evidence: Evidence) -> tuple[Hint | None, bool]:
    """A hint for the series that would free most, and whether the job may delete checkpoints."""
    hints, deletes = [], False
    for similar in _similar_name_groups(entries):
        pattern = _series_pattern(similar, evidence)
        if pattern and (found := series.assess_series(Series((pattern,)), pattern, evidence)):
            size = sum(generation.size for generation in found.going)
            later = _size_after_this_run(pattern, evidence) if evidence.job.running else size
            hints.append(Hint(pattern, len(found.claims), later, after_this_run=later > size))
            shown = any(map(facts.suggests_deleting, found.memory or ()))
            deletes = deletes or shown or _deleting_is_possible(similar, evidence)
    best = max((hint for hint in hints if hint.size), key=lambda hint: hint.size, default=None)
    return best, deletes


def _size_after_this_run(pattern: str, evidence: Evidence) -> int:
    """What a series would free if the running job were evicted now."""
    run = replace(evidence.job.run, has_shadow=False, executing=False)
    if run.reconnected:
        run = replace(run, upload_started=0)  # The ad's times of uploads are out of date.
    stopped = replace(evidence.job, status=Status.IDLE, run=run)
    found = series.assess_series(Series((pattern,)), pattern, replace(evidence, job=stopped))
    return sum(generation.size for generation in found.going) if found else 0


def _deleting_is_possible(similar: list[Entry], evidence: Evidence) -> bool:
    """Whether the uploads leave it possible that the job deletes some of these files itself.

    A job that deletes nothing sends everything that a run wrote in that run's last upload, so the
    spool shows at most one upload for each run. Even that proves nothing if no upload has more than
    two checkpoints, because a job that keeps only its newest two would look the same.
    """
    job, names = evidence.job, {entry.name for entry in similar}
    if not job.run.starts:
        return False
    parts = [
        part for upload in uploads.of(evidence) for part in uploads.split_if_merged(upload, job)
    ]
    counts = [sum(entry.name in names for entry in part) for part in parts]
    has_yet_to_send = job.run.starts > 1 and not any(
        uploads.came_in_latest_run(e, job) for e in similar
    )
    runs = job.run.starts - 1 if has_yet_to_send else job.run.starts
    return sum(map(bool, counts)) > runs or max(counts) <= _DEFAULT_KEEP


def _subdirectory_hints(entries: list[Entry], evidence: Evidence) -> list[Hint]:
    """Hints for checkpoints that pile up inside a subdirectory, where only the owner can help.

    HTCondor replaces a directory as a whole at each upload, so the job still has every file in it.
    """
    large = [
        entry
        for entry in entries
        if entry.files > _DEFAULT_KEEP
        and entry.form is Form.DIRECTORY
        and entry.name.lower() not in evidence.job.names.inputs
    ]
    hints = []
    for top in sorted(large, key=lambda entry: (-entry.size, entry.name))[:_MAX_DIRECTORIES]:
        try:
            children = evidence.contents.children(top.name)
        except (OSError, LeaveAloneError):
            continue
        for similar in _similar_name_groups(children):
            if (position := _counter_position(similar)) is not None and _counts_checkpoints(
                similar, position
            ):
                ordered = sorted(similar, key=lambda entry: numbers_in(entry.name)[position])
                glob = _pattern_text(similar, position).replace(NUMBER, "*")
                size = sum(entry.size for entry in ordered[:-_DEFAULT_KEEP])
                hints.append(Hint(f"{top.name}/{glob}", len(similar), size, Remedy.OWNER))
    return [hint for hint in hints if hint.size]


def _similar_name_groups(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Groups the files whose names look like checkpoints and differ only in their numbers.

    Only the few groups with the most bytes are returned.
    """
    if len(entries) <= _DEFAULT_KEEP:
        return []
    shapes: dict[str, list[Entry]] = {}
    for entry in entries:
        if is_numbered_checkpoint(entry.name):
            shapes.setdefault(shape_of(entry.name), []).append(entry)
    found = [
        sorted(similar, key=lambda entry: entry.name)
        for shape, similar in sorted(shapes.items())
        if len(similar) > _DEFAULT_KEEP
        and _SAFE_IN_SUBMIT_FILE.fullmatch(similar[0].name)
        and "-of-" not in shape  # A name like ckpt-1-of-4 is a piece of one checkpoint.
        and not is_core_dump(similar[0].name)
    ]
    return sorted(found, key=lambda similar: -sum(entry.size for entry in similar))[
        :_MAX_NAME_GROUPS
    ]


def _varying_positions(similar: list[Entry]) -> list[int]:
    """The positions of the numbers that are not the same in all the names."""
    columns = zip(*(DIGITS.findall(entry.name) for entry in similar), strict=True)
    return [position for position, column in enumerate(columns) if len(set(column)) > 1]


def _text_before(entry: Entry, position: int) -> str:
    return entry.name[: list(DIGITS.finditer(entry.name))[position].start()].lower()


def _counter_position(similar: list[Entry]) -> int | None:
    """The position of the number that counts the checkpoints, or None if there is no such number.

    That is the last number that rises from each name to the next, such as the step in
    epoch1-step100, epoch1-step200 and epoch2-step300. No other number may fall, or be a score or
    the index of a piece.
    """
    varying = _varying_positions(similar)
    if any(
        _BEFORE_SCORE_OR_INDEX.search(_text_before(similar[0], position)) for position in varying
    ):
        return None
    rows = sorted(numbers_in(entry.name) for entry in similar)
    rising = [p for p in varying if all(a[p] < b[p] for a, b in pairwise(rows))]
    none_falls = all(a[p] <= b[p] for p in varying for a, b in pairwise(rows))
    return rising[-1] if rising and none_falls else None


def _counts_checkpoints(similar: list[Entry], position: int) -> bool:
    """Whether the number seems to count checkpoints, and not the pieces of one checkpoint.

    Times cannot tell this for files that arrived together. The signs are a word such as "step"
    before the number, a number too high for pieces numbered 1, 2, 3 and so on, or that these are
    directories.
    """
    numbers = sorted(numbers_in(entry.name)[position] for entry in similar)
    return (
        bool(_BEFORE_PROGRESS.search(_text_before(similar[0], position)))
        or numbers[-1] > len(numbers)
        or similar[0].form is Form.DIRECTORY
    )


def _pattern_text(similar: list[Entry], counter: int) -> str:
    """A pattern for these names, such as epoch*-step{n}.pt.

    The number at the position `counter` becomes `{n}`, and any other number that varies becomes
    `*`.
    """
    texts, runs = DIGITS.split(similar[0].name), DIGITS.findall(similar[0].name)
    for position in _varying_positions(similar):
        runs[position] = NUMBER if position == counter else "*"
    return "".join(text + run for text, run in zip(texts, [*runs, ""], strict=True))


def _series_pattern(similar: list[Entry], evidence: Evidence) -> str:
    """A series pattern for these files, or "" unless the higher numbers seem to be the newer."""
    if (position := _counter_position(similar)) is None:
        return ""
    ordered = sorted(similar, key=lambda entry: numbers_in(entry.name)[position])
    names = {entry.name for entry in similar}
    sent = [upload for upload in uploads.of(evidence) if names.intersection(upload.names)]
    if len(sent) == 1 and not sent[0].may_be_several:
        higher_is_newer = _counts_checkpoints(similar, position)
    else:
        upload_age = {e.name: n for n, upload in enumerate(sent) for e in upload.entries}
        in_merged_upload = {
            e.name for upload in sent if upload.may_be_several for e in upload.entries
        }
        higher_is_newer = all(
            upload_age[a.name] >= upload_age[b.name]
            and (a.name not in in_merged_upload or seconds(a) <= seconds(b) + 1)
            for a, b in pairwise(ordered)
        ) and (
            seconds(ordered[0]) + 1 < seconds(ordered[-1]) or _counts_checkpoints(similar, position)
        )
    pattern = _pattern_text(similar, position)
    return pattern if higher_is_newer and len(pattern) <= MAX_LENGTH else ""
