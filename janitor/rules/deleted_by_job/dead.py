"""When a dead file may go. A file in the spool is "dead" if its job has deleted it.

A dead file goes once two later uploads have each brought at least half its size. So the checkpoint
before the newest stays, and an upload with a checkpoint that was cut short does not count.
`file_list` and `unsent` find the dead files.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from janitor.core import Entry, Fact, Job
from janitor.core.pattern import shape_of
from janitor.core.units import SECOND
from janitor.rules.checkpoints import facts, uploads
from janitor.rules.checkpoints.names import numbered_stem
from janitor.rules.evidence import HTCONDORS_OWN, Evidence

_WORD = re.compile(r"[A-Za-z0-9]+")


def fact(entry: Entry, job: Job) -> Fact:
    """The fact that a file is dead. It is stored because a restart gives the file back to the job.

    It says how janitor knew, so that what a job only stopped sending is not held against a list.
    """
    return Fact(
        "unlisted" if job.instructions.file_list else "unsent",
        entry.name,
        entry.ctime,
        entry.identity,
    )


def remembered(evidence: Evidence) -> list[Entry]:
    """The files that an earlier commit found dead, and that have not changed since."""
    return [entry for entry in evidence.entries if fact(entry, evidence.job) in evidence.memory]


def delivered(evidence: Evidence, latest_upload: Collection[Entry]) -> set[Entry]:
    """The files that HTCondor put into the spool, as opposed to those that a person wrote there.

    HTCondor renames each file into place, which makes its ctime later than its mtime. But before
    Linux 6.13, file times advance in steps of some milliseconds, and the two are often equal. If
    the latest upload shows that, a file with equal times counts if its name is like one in that
    upload.
    """
    found = {entry for entry in evidence.entries if entry.ctime > entry.mtime}
    found = {entry for entry in found if _by_hand(entry) not in evidence.memory}
    if any(entry.ctime == entry.mtime for entry in latest_upload):
        usual = {without_numbered_words(entry.name) for entry in latest_upload}
        equal = [entry for entry in evidence.entries if entry.ctime == entry.mtime]
        found.update(entry for entry in equal if without_numbered_words(entry.name) in usual)
    return found


def written_by_hand(evidence: Evidence, latest_upload: Collection[Entry]) -> set[Fact]:
    """The facts to store because a copy or a chown would make these files look delivered."""
    usual = {without_numbered_words(entry.name) for entry in latest_upload}
    return {
        _by_hand(entry)
        for entry in evidence.entries
        if usual and entry.ctime <= entry.mtime and not evidence.pin([entry])
        if without_numbered_words(entry.name) not in usual
    }


def _by_hand(entry: Entry) -> Fact:
    return Fact(facts.BY_HAND, entry.name, entry.mtime // SECOND)


def without_numbered_words(name: str) -> str:
    return _WORD.sub(lambda word: word[0] if word[0].isalpha() else "/", name)


def due(dead: Iterable[Entry], uploaded: set[Entry], evidence: Evidence) -> set[Entry]:
    """The dead files that may go now. `uploaded` has the files that HTCondor has delivered.

    The dead files of one upload go together, and the largest of them sets the size. A file that
    came in several uploads counts for only one, so a large file that the job sends each time cannot
    make two incomplete checkpoints count. That is its last upload, or else the first that a commit
    saw.
    """
    job, waiting = evidence.job, set(dead)
    own = [
        entry
        for entry in uploaded
        if not entry.name.startswith(HTCONDORS_OWN)
        if entry.name != job.instructions.file_list and entry.name.lower() not in job.names.logs
    ]
    measures = [_second_largest_after(uploads.of(replace(evidence, entries=own)))]
    if first_seen := _first_seen(evidence):
        earlier = [_as_it_was(entry, first_seen.get(entry.name)) for entry in own]
        measures.append(_second_largest_after(uploads.of(replace(evidence, entries=earlier))))
    found = set()
    # For each shape of name, the most that one later upload brought under such names.
    successors: dict[str, int] = {}
    # A dead file that may not have been delivered stays, but it still sets the size.
    for upload in uploads.of(replace(evidence, entries=list(waiting.union(own)))):
        if together := waiting.intersection(upload.entries):
            ended = max(entry.ctime for entry in together)
            largest = max(entry.size for entry in together)
            # New results must not make up for successors that were all cut short.
            is_cut_short = any(
                2 * successors.get(_shape(entry), entry.size) < entry.size
                for entry in together
                if 2 * entry.size >= largest
            )
            if 2 * max(measure(ended) for measure in measures) >= largest and not is_cut_short:
                found |= together
        brought: Counter[str] = Counter()
        for entry in upload.entries:
            brought[_shape(entry)] += entry.size
        successors |= {name: max(size, successors.get(name, 0)) for name, size in brought.items()}
    return found & uploaded


def _shape(entry: Entry) -> str:
    """The same for step-5.pt, step-6.pt and step-7.pt.tmp."""
    return shape_of(numbered_stem(entry.name) or entry.name)


def _second_largest_after(newest_first: list[uploads.Upload]) -> Callable[[int], int]:
    """A function that gives the second largest size of the uploads after a time, or else -1."""
    beginnings = [upload.entries[0].mtime for upload in reversed(newest_first)]
    largest, second_among_newest = -1, [-1]
    for upload in newest_first:
        _, second, largest = sorted((second_among_newest[-1], largest, upload.size))
        second_among_newest.append(second)
    return lambda time: second_among_newest[len(beginnings) - bisect_right(beginnings, time)]


def sightings(later: Iterable[Entry], evidence: Evidence) -> set[Fact]:
    """The facts to store about files that came after a dead file.

    A job that keeps two checkpoints sends the older one again with the newer. The spool alone would
    then show one upload where there were two.
    """
    known = _first_seen(evidence)
    return {
        known.get(entry.name) or Fact(facts.FIRST_SEEN, entry.name, entry.ctime, entry.identity)
        for entry in later
    }


def _first_seen(evidence: Evidence) -> dict[str, Fact]:
    return {f.name: f for f in evidence.memory if f.what == facts.FIRST_SEEN and f.identity}


def _as_it_was(entry: Entry, seen: Fact | None) -> Entry:
    if not (seen and seen.identity):
        return entry
    _, size, mtime = seen.identity
    return replace(entry, size=min(size, entry.size), mtime=mtime, ctime=seen.value)
