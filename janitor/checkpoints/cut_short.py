"""Telling from file names and sizes that a job may not have finished writing a checkpoint.

Such a checkpoint is called "torn". For example, step-5 has 1 GB and step-7 has only 10 MB. The job
may have failed while it wrote step-7, so step-5 must stay even if the job has deleted it.
"""

import posixpath
from collections import Counter
from collections.abc import Sequence

from janitor.checkpoints.uploads import Upload, split_if_merged
from janitor.model import Entry, Job
from janitor.pattern import numbers_in, shape_of
from janitor.units import SECOND

# A checkpoint normally counts as torn if it is under half the size of an earlier one. The newest
# checkpoint is held to this stricter ratio against the one just before it. A good checkpoint rarely
# shrinks by a tenth, and it costs little to keep one more checkpoint until the next upload.
_STRICT_MIN_SIZE_RATIO = 0.9
_ANY_NAME = "any name"


def looks_torn(size: int, size_before: int) -> bool:
    return 2 * size < size_before


def possible_last_good_checkpoint(
    unsent: Sequence[Entry], latest: Sequence[Entry], uploads: Sequence[Upload], job: Job
) -> set[Entry]:
    """The files in `unsent` that must stay, because every checkpoint after them may be torn.

    `unsent` has the files that the latest upload came without, `latest` has the files of the newest
    checkpoint, and `uploads` has all the job's uploads, newest first.

    A file is compared only with the most similar files in `latest`, such as step-5.pt with
    step-7.pt. If totals were compared, a large file that the job sends every time would hide a torn
    checkpoint.
    """
    upload_of = {entry: upload for upload in uploads for entry in upload.entries}
    # After a chown, many uploads look like one, and their total size would make any later
    # checkpoint look torn. So such an upload is split into parts. Part 0 is the newest.
    parts = [part for upload in uploads for part in split_if_merged(upload, job)]
    part_of = {entry: index for index, part in enumerate(parts) for entry in part}
    latest_sizes: dict[str, list[int]] = {}
    for entry in latest:
        for group in _name_groups(entry.name):
            latest_sizes.setdefault(group, []).append(entry.size)
    # The sizes of the unsent files, first by their group of similar names, and then by the upload
    # that brought them, given as an index into `parts`.
    unsent_sizes: dict[str, dict[int, list[int]]] = {}
    for entry in unsent:
        group = next(
            (group for group in _name_groups(entry.name) if group in latest_sizes), _ANY_NAME
        )
        unsent_sizes.setdefault(group, {}).setdefault(part_of[entry], []).append(entry.size)

    needed_uploads = set()
    newest_part = min(part_of[entry] for entry in unsent)
    if _lacks_a_file(latest, [entry for entry in unsent if part_of[entry] == newest_part]):
        needed_uploads.add(upload_of[parts[newest_part][0]])
    for group, by_part in unsent_sizes.items():
        newer = latest_sizes.get(group, [0])
        for age, index in enumerate(sorted(by_part)):
            upload, older = upload_of[parts[index][0]], by_part[index]
            if (
                age > 0
                and _may_hold_several_checkpoints(upload)
                and not _may_be_shards(parts[index])
            ):
                older = _sizes_of_one_checkpoint(older, len(newer))
            if _is_cut_short(newer, older, group, strictly=age == 0):
                needed_uploads.add(upload)
                newer = older  # What stays may be torn too, so compare the next older part with it.
    # One checkpoint can have files in several groups, such as model-5.pt and state-5.json. So if
    # any file of an upload is needed, all the unsent files of that upload stay.
    return {entry for entry in unsent if upload_of[entry] in needed_uploads}


def _lacks_a_file(newer: Sequence[Entry], older: Sequence[Entry]) -> bool:
    """Whether `newer` has fewer files than `older` under some numbered name.

    For example, `older` has s5.data and s5.index, and `newer` has only s7.data. Sizes would not
    show that a job failed before it wrote a small last file, or before it renamed a temporary file.
    """
    missing: Counter[str] = Counter()
    for entry in older:
        if numbers_in(entry.name):
            missing[shape_of(entry.name)] += entry.files
    for entry in newer:
        missing[shape_of(entry.name)] -= entry.files
    return any(count > 0 for count in missing.values())


def _may_hold_several_checkpoints(upload: Upload) -> bool:
    """Whether what looks like one upload may really be several.

    HTCondor renames all the files of an upload at once, so their ctimes are within a second of each
    other. A file that a sweep moved and then put back has a later ctime.
    """
    ctimes = [entry.ctime for entry in upload.entries]
    return upload.may_be_several or max(ctimes) - min(ctimes) > SECOND


def _may_be_shards(entries: Sequence[Entry]) -> bool:
    """Whether these files may be the pieces of one checkpoint, like s5-rank0.pt and s5-rank1.pt.

    The sign of that is a second number in a name.
    """
    return any(len(numbers_in(entry.name)) > 1 for entry in entries)


def _sizes_of_one_checkpoint(sizes: list[int], files: int) -> list[int]:
    """Picks the `files` largest sizes, to stand for one checkpoint among several.

    When a sweep moves several checkpoints and puts them back, they can look like one upload with no
    pause at which to split it. Their total would make every later checkpoint look torn, so they
    would stay for ever.
    """
    return sorted(sizes)[-files:]


def _name_groups(name: str) -> tuple[str, ...]:
    """The keys of the groups of similar names to which this name belongs, narrowest group first.

    For step-5.pt, the groups are the names like step-7.pt, the names that end in .pt, and all
    names.
    """
    return f"shape {shape_of(name)}", f"ending {posixpath.splitext(name)[1]}", _ANY_NAME


def _is_cut_short(newer: list[int], older: list[int], group: str, strictly: bool) -> bool:
    if group == _ANY_NAME:
        return looks_torn(sum(newer), sum(older))
    # The totals show that a file is missing. The smallest sizes show one torn file among many.
    pairs = (sum(newer), sum(older)), (min(newer), min(older))
    if strictly:
        return any(size < _STRICT_MIN_SIZE_RATIO * before for size, before in pairs)
    return any(looks_torn(size, before) for size, before in pairs)
