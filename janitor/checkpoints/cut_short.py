"""Telling from its names and sizes that a job may not have finished writing a checkpoint."""

import posixpath
from collections import Counter
from collections.abc import Sequence

from janitor.checkpoints.uploads import Upload, likely_parts
from janitor.model import Entry, Job
from janitor.pattern import numbers_in, shape_of
from janitor.units import SECOND

# Checkpoints that follow each other rarely shrink by a tenth, and keeping one of them until the
# next upload costs little. So the upload just before the latest is judged more strictly.
_LEAST_SHARE_OF_THE_LAST = 0.9
_ANY_NAME = "any name"


def looks_torn(size: int, size_before: int) -> bool:
    return 2 * size < size_before


def last_whole(
    left_out: Sequence[Entry], latest: Sequence[Entry], uploads: Sequence[Upload], job: Job
) -> set[Entry]:
    """Of the names that the latest upload left out, those that may be the last good checkpoint.

    A name is compared with the names like it in the latest upload, because a large file that is
    sent every time would hide a torn checkpoint in the total. `uploads` are newest first.
    """
    upload_of = {entry: upload for upload in uploads for entry in upload.entries}
    # After a chown, many uploads look like one, and their sum would dwarf any later checkpoint.
    parts = [part for upload in uploads for part in likely_parts(upload, job)]
    part_of = {entry: index for index, part in enumerate(parts) for entry in part}
    successors: dict[str, list[int]] = {}
    for entry in latest:
        for kind in _kinds_of(entry.name):
            successors.setdefault(kind, []).append(entry.size)
    sizes: dict[str, dict[int, list[int]]] = {}  # by kind, then by part
    for entry in left_out:
        kind = next((kind for kind in _kinds_of(entry.name) if kind in successors), _ANY_NAME)
        sizes.setdefault(kind, {}).setdefault(part_of[entry], []).append(entry.size)

    needed = set()
    last_part = min(part_of[entry] for entry in left_out)
    if _lacks_a_file(latest, [entry for entry in left_out if part_of[entry] == last_part]):
        needed.add(upload_of[parts[last_part][0]])
    for kind, by_part in sizes.items():
        newer = successors.get(kind, [0])
        for rank, index in enumerate(sorted(by_part)):
            upload, older = upload_of[parts[index][0]], by_part[index]
            if (
                rank > 0
                and _may_hold_several_checkpoints(upload)
                and not _may_be_shards(parts[index])
            ):
                older = _as_one_checkpoint(older, len(newer))
            if _is_cut_short(newer, older, kind, strictly=rank == 0):
                needed.add(upload)
                newer = older  # This one may be torn too.
    # A checkpoint can be several files of different kinds, so its upload stays whole.
    return {entry for entry in left_out if upload_of[entry] in needed}


def _lacks_a_file(newer: Sequence[Entry], older: Sequence[Entry]) -> bool:
    """A job can fail before it has written a small last file, or renamed a temporary one."""
    missing: Counter[str] = Counter()
    for entry in older:
        if numbers_in(entry.name):
            missing[shape_of(entry.name)] += entry.files
    for entry in newer:
        missing[shape_of(entry.name)] -= entry.files
    return any(count > 0 for count in missing.values())


def _may_hold_several_checkpoints(upload: Upload) -> bool:
    """One commit renames all its names at once. A name that was put back has a later ctime."""
    ctimes = [entry.ctime for entry in upload.entries]
    return upload.may_be_several or max(ctimes) - min(ctimes) > SECOND


def _may_be_shards(entries: Sequence[Entry]) -> bool:
    """A second number in a name can tell apart the files of one checkpoint."""
    return any(len(numbers_in(entry.name)) > 1 for entry in entries)


def _as_one_checkpoint(sizes: list[int], files: int) -> list[int]:
    """Of what may be many checkpoints with no pause between them, the largest files.

    Without this, the names that a sweep moved and put back would stay for good.
    """
    return sorted(sizes)[-files:]


def _kinds_of(name: str) -> tuple[str, ...]:
    """The ways in which another name can be like this one, closest first."""
    return f"shape {shape_of(name)}", f"ending {posixpath.splitext(name)[1]}", _ANY_NAME


def _is_cut_short(newer: list[int], older: list[int], kind: str, strictly: bool) -> bool:
    if kind == _ANY_NAME:
        return looks_torn(sum(newer), sum(older))
    # The sum shows a part that is missing, and the smallest shows one torn file among many.
    pairs = (sum(newer), sum(older)), (min(newer), min(older))
    if strictly:
        return any(size < _LEAST_SHARE_OF_THE_LAST * before for size, before in pairs)
    return any(looks_torn(size, before) for size, before in pairs)
