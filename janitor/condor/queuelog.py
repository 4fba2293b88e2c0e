"""The jobs in the schedd's job_queue.log, for when the schedd is dead.

The log lags the schedd, so it can serve a report but never a move. Each line is a record:

    101 KEY TYPE TYPE    makes an ad          105    begins a transaction
    102 KEY              ends it              106    commits it
    103 KEY NAME VALUE   sets an attribute    107    is the header
    104 KEY NAME         deletes one

Job 1.0 has the key `1.0` and inherits from `01.-1`. Other keys are users, job sets and the like.
"""

import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import BinaryIO

from janitor.model import JobId
from janitor.text import plural

BLOCK_BYTES = 2**18
# A longer value reads as `error`. So does a long one, once long ones take too much memory.
MAX_VALUE_BYTES = 2**16
LONG_VALUE_BYTES = 2**9
MAX_LONG_BYTES = 2**26
# Each step along references takes another reading of the log. Most are alike in all jobs, and
# are learnt beforehand from a sample.
SAMPLE_BYTES = 2**22
MAX_REREADS = 8
MAX_REREAD_BYTES = 2**30
MAX_REFERENCES = 200
MAX_NAME_BYTES = 128

_KEY = rb"[0-9]{1,11}+\.-?+[0-9]{1,10}+"
_JOB_KEY = re.compile(rb"([1-9][0-9]*)\.([0-9]+)")
_CLUSTER_KEY = re.compile(rb"0([1-9][0-9]*)\.-1")
_HOLE = re.compile(rb"^[^\0\n]*\0.*", re.MULTILINE)
# Strings, calls and numbers are matched only to be passed over.
_REFERENCE = re.compile(rb'"(?:[^"\\]|\\.)*"?|\w+ *\(|[0-9]\w*|(\w+)')
_KEYWORDS = {b"", b"true", b"false", b"undefined", b"error", b"is", b"isnt", b"my", b"target"}

_Ad = dict[bytes, bytes]


class QueueLog:
    """An ad maps lower-cased names to expressions, spelt as by `condor_q -long`."""

    def __init__(
        self,
        ads: dict[bytes, _Ad | None],
        damage: tuple[str, ...],
        whole: bool,
        open_transaction: bool,
        modified: float,
    ) -> None:
        self.damage = damage
        self.whole = whole  # It lacks no job that the next schedd will find in it.
        self.open_transaction = open_transaction  # as after any sudden death: nothing is lost
        self.modified = modified
        self._jobs: dict[JobId, _Ad | None] = {}
        self._clusters: dict[int, _Ad] = {}
        for key, ad in ads.items():
            if job := _JOB_KEY.fullmatch(key):
                self._jobs[JobId(int(job[1]), int(job[2]))] = ad
                self._clusters.setdefault(int(job[1]), {})
            elif cluster := _CLUSTER_KEY.fullmatch(key):
                self._clusters[int(cluster[1])] = ad or {}
        self.ids = sorted(self._jobs)  # of every live job, wanted or not
        self.cluster_ids = sorted(self._clusters)  # a factory may have no job just now

    def jobs(self) -> Iterator[tuple[JobId, dict[str, str]]]:
        """Those that are wanted and live."""
        for job in self.ids:
            if ad := self.job(job):
                yield job, ad

    def job(self, job: JobId) -> dict[str, str] | None:
        if (own := self._jobs.get(job)) is None:
            return None
        identity = {"clusterid": str(job.cluster), "procid": str(job.proc)}
        return _texts(self._clusters[job.cluster] | own) | identity

    def cluster(self, cluster: int) -> dict[str, str] | None:
        if cluster not in self._clusters:
            return None
        return _texts(self._clusters[cluster]) | {"clusterid": str(cluster), "procid": "-1"}


def _texts(ad: _Ad) -> dict[str, str]:
    return {name.decode(): value.decode(errors="replace") for name, value in ad.items()}


def read(path: str, attributes: Iterable[str], wanted: Collection[JobId] | None = None) -> QueueLog:
    """These attributes, and those that they refer to, of the wanted jobs or else of all."""
    names = {name.lower().encode() for name in attributes}
    keys = None if wanted is None else {str(job).encode() for job in wanted}
    # O_NONBLOCK, or opening a pipe would wait for a writer.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        log = _File(file)
        if log.size > SAMPLE_BYTES:
            sample = _File(file, SAMPLE_BYTES)
            names |= _follow_references(sample, _Replay(sample, names, None).ads, names, None)[0]
        replay = _Replay(log, names, keys)
        if not replay.ads and not log.has_header:
            raise ValueError("it is not a job queue's log" if log.size else "it is empty")
        damage = replay.damage()
        _, missing = _follow_references(log, replay.ads, names, keys)
        if missing:
            damage.append("some attributes that others refer to were too costly to look up")
    return QueueLog(
        replay.ads, tuple(damage), replay.whole, log.committed < log.lines_end, log.modified
    )


def _follow_references(
    log: "_File", ads: dict[bytes, _Ad | None], names: set[bytes], keys: set[bytes] | None
) -> tuple[set[bytes], set[bytes]]:
    """Adds to the ads. Gives the names that it looked up, and those at which it stopped short."""
    missing = _references(ads, names)
    followed: set[bytes] = set()
    for _ in range(min(MAX_REREADS, MAX_REREAD_BYTES // log.size)):
        step = set(sorted(missing)[: MAX_REFERENCES - len(followed)])
        if not step:
            break
        found = _Replay(log, step, keys).ads
        for key, ad in ads.items():
            if ad is not None:
                ad.update(found.get(key) or {})
        followed |= step
        missing = (missing - step) | _references(found, names | followed)
    return followed, missing


def _references(ads: dict[bytes, _Ad | None], known: set[bytes]) -> set[bytes]:
    names: set[bytes] = set()
    values = (value for ad in ads.values() if ad for value in ad.values())
    for expression in {v for v in values if not v.isdigit() and not _is_plain_string(v)}:
        words = set(_REFERENCE.findall(expression.lower())) - known - _KEYWORDS
        names.update(word for word in words if len(word) <= MAX_NAME_BYTES)
        if len(names) > MAX_REFERENCES:
            break
    return names


def _is_plain_string(value: bytes) -> bool:
    return value.startswith(b'"') and value.find(b'"', 1) == len(value) - 1


class _File:
    """The log as it was when opened. A schedd only appends to it, or renames another over it."""

    def __init__(self, file: BinaryIO, limit: int = sys.maxsize) -> None:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a plain file")
        self._file = file
        self.size, self.modified = min(status.st_size, limit), status.st_mtime
        self.has_header = os.pread(file.fileno(), 4, 0) == b"107 "
        self.lines_end = self._last(b"\n", 0, self.size) + 1
        # A commit takes in all that precedes it, so only the last transaction can be open.
        self.committed = self.lines_end
        commit = self._last(b"\n106", 0, self.lines_end) + 1
        if (begin := self._first(b"\n105", commit, self.lines_end)) >= 0:
            self.committed = begin + 1

    def _window(self, start: int, end: int, needle: bytes) -> bytes:
        """A block, and enough of the next for a needle that lies across the two."""
        self._file.seek(start)
        return self._file.read(min(BLOCK_BYTES + len(needle) - 1, end - start))

    def _first(self, needle: bytes, start: int, end: int) -> int:
        for offset in range(start, end, BLOCK_BYTES):
            if (index := self._window(offset, end, needle).find(needle)) >= 0:
                return offset + index
        return -1

    def _last(self, needle: bytes, start: int, end: int) -> int:
        for offset in reversed(range(start, end, BLOCK_BYTES)):
            if (index := self._window(offset, end, needle).rfind(needle)) >= 0:
                return offset + index
        return -1

    def blocks(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """Offsets, and whole lines with a newline on either side. A huge line is cut short."""
        file = self._file
        file.seek(start)
        while (offset := file.tell()) < end and (
            block := file.read(min(BLOCK_BYTES, end - offset))
        ):
            if not block.endswith(b"\n"):
                block += (rest := file.readline(2 * MAX_VALUE_BYTES))
                while rest and not rest.endswith(b"\n"):
                    rest = file.readline(BLOCK_BYTES)
            if b"\0" in block:
                # A crash can leave a hole, and what is around it may look like one sound line.
                block = _HOLE.sub(lambda line: b"?" * len(line[0]), block)
            yield offset, b"\n" + block.removesuffix(b"\n") + b"\n"


def _any_of(names: list[bytes]) -> bytes:
    """A pattern for these names in any case, forked by initial, which makes it much faster."""
    branches = [
        re.escape(initial) + _tree([name[1:] for name in names if name[:1] == initial.lower()])
        for initial in sorted({n[:1].upper() for n in names} | {n[:1] for n in names})
    ]
    return b"(?:%s)" % b"|".join(branches) if branches else b"(?!)"


def _tree(names: list[bytes]) -> bytes:
    branches = []
    for first, group in groupby(sorted(names), key=lambda name: name[:1]):
        letter = b"[%s]" % re.escape(first + first.upper())
        branches.append(letter + _tree([name[1:] for name in group]) if first else b"")
    return b"(?:%s)" % b"|".join(branches)


def _records(names: set[bytes]) -> re.Pattern[bytes]:
    """Finds the lines that matter and those that are garbled. Most lines never reach Python."""
    return re.compile(
        rb"""\n(?:
            103\ (%(key)s)\ (%(name)s)\ (.++)       # sets one of these attributes
          | (?!                                     # or is anything else, but not:
                103\ %(key)s\ [!-~]++\ .
              | 10[56]\ ?[\n\#]
              | 104\ %(key)s\ (?!%(name)s\n)[!-~]++\n
              | 107\ [0-9]
              | \Z
            )(.*+)
        )"""
        % {b"key": _KEY, b"name": _any_of([n for n in names if 0 < len(n) <= MAX_NAME_BYTES])},
        re.VERBOSE,
    )


_OTHER_RECORD = re.compile(rb"101 (%s) .*|102 (%s) ?|104 (%s) ([!-~]+)" % (_KEY, _KEY, _KEY))


class _Replay:
    """One reading of the log. An ad that lives but is not wanted is None."""

    def __init__(self, log: _File, names: set[bytes], keys: set[bytes] | None) -> None:
        self.ads: dict[bytes, _Ad | None] = {}
        self._log = log
        self._names = {name: name for name in names}  # so that all ads share one copy of each
        self._keys = keys
        self._garbled = self._first_garbled = self._unpaired = 0
        self._longest = MAX_VALUE_BYTES
        self._long_bytes = 0
        records = _records(names)
        for offset, block in log.blocks(0, log.committed):
            self._unpaired += block.count(b"\n105") - block.count(b"\n106")
            self._apply(records.findall(block), offset, block)
        for offset, block in log.blocks(log.committed, log.lines_end):
            for key, _, _, line in records.findall(block):
                if not key and not _OTHER_RECORD.fullmatch(line):
                    self._note_garbled(line, offset, block)

    def _apply(self, records: list[tuple[bytes, ...]], offset: int, block: bytes) -> None:
        ads, names = self.ads, self._names
        shared: dict[bytes, bytes] = {}  # Neighbours have most of their values in common.
        for key, name, value, line in records:
            if key:
                if key not in ads and (self._garbled or not self._log.has_header):
                    self._make(key)  # The line that made it may be among those lost.
                if (ad := ads.get(key)) is not None:
                    kept = self._long(value) if len(value) > LONG_VALUE_BYTES else value
                    ad[names[name.lower()]] = shared.setdefault(kept, kept)
            elif not (record := _OTHER_RECORD.fullmatch(line)):
                self._note_garbled(line, offset, block)
            elif record[1]:
                self._make(record[1])
            elif record[2]:
                ads.pop(record[2], None)
            else:
                self._delete(record[3], record[4].lower())

    def _make(self, key: bytes) -> None:
        is_job = _JOB_KEY.fullmatch(key) is not None
        wanted = (self._keys is None or key in self._keys) if is_job else key.endswith(b".-1")
        self.ads.setdefault(key, {} if wanted else None)

    def _delete(self, key: bytes, name: bytes) -> None:
        if (ad := self.ads.get(key)) is not None:
            ad.pop(name, None)
            # As in the schedd, the cluster's value does not show through.
            if name in (self.ads.get(b"0%s.-1" % key.partition(b".")[0]) or ()):
                ad[name] = b"undefined"

    def _long(self, value: bytes) -> bytes:
        if len(value) > self._longest:
            return b"error"
        self._long_bytes += len(value)
        if self._long_bytes > MAX_LONG_BYTES:
            # Many may since have been replaced, or have left with their jobs.
            self._long_bytes = 0
            kept = {v for ad in self.ads.values() if ad for v in ad.values()}
            if sum(len(v) for v in kept if len(v) > LONG_VALUE_BYTES) > MAX_LONG_BYTES:
                self._longest = LONG_VALUE_BYTES
        return value

    def _note_garbled(self, line: bytes, offset: int, block: bytes) -> None:
        if not self._garbled:
            self._first_garbled = offset + block.find(b"\n" + line + b"\n")
        self._garbled += 1

    @property
    def whole(self) -> bool:
        return self._log.has_header and not (self._garbled or self._unpaired)

    def damage(self) -> list[str]:
        found = []
        if not self._log.has_header:
            found.append("its beginning is missing")
        if self._garbled:
            lines = plural(self._garbled, "line is", "lines are")
            found.append(f"{lines} garbled, the first at byte {self._first_garbled:,}")
        if self._unpaired:
            found.append("a transaction lacks its beginning or its end")
        if self._log.lines_end < self._log.size:
            found.append("its last line is cut short")
        if self._longest < MAX_VALUE_BYTES:
            found.append("it holds too many long values to read them all")
        return found
