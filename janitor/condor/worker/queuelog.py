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
# A longer value reads as `error`. So does a long one, once the ads take too much memory.
MAX_VALUE_BYTES = 2**16
LONG_VALUE_BYTES = 2**8
MAX_ADS_BYTES = 2**27
TIDY_EVERY_BYTES = 2**25
# Each step along references takes another reading of the log. Most are alike in all jobs, and
# are learnt beforehand from a sample.
SAMPLE_BYTES = 2**22
MAX_REREADS = 8
MAX_REREAD_BYTES = 2**30
MAX_REFERENCES = 200
MAX_NAME_BYTES = 128

_KEY = rb"[0-9]{1,11}+\.-?+[0-9]{1,10}+"
_JOB_KEY = re.compile(rb"([1-9][0-9]*)\.(0|[1-9][0-9]*)")
_CLUSTER_KEY = re.compile(rb"0([1-9][0-9]*)\.-1")
_HOLE = re.compile(rb"^[^\0\n]*\0.*", re.MULTILINE)
# Strings, calls and numbers are matched only to be passed over.
_REFERENCE = re.compile(rb'"(?:[^"\\]|\\.)*"?|\w+ *\(|[0-9]\w*|(\w+)')
_KEYWORDS = {b"", b"true", b"false", b"undefined", b"error", b"is", b"isnt", b"my", b"target"}

# An ad is a row of changes, each "\nNUMBER VALUE", in a third of the memory of a dict. The number
# stands for a name. The last change counts, and one with no value is a deletion.
_Ads = dict[bytes, bytearray | None]  # None for a job that lives but is not wanted
_EXPRESSION = re.compile(rb'\n[0-9]+ (?![0-9]+$|"[^"\n]*"$|true$|false$)(.+)', re.MULTILINE)


def _settled(ad: bytearray) -> dict[bytes, bytes]:
    changes = (change.partition(b" ") for change in bytes(ad).split(b"\n"))
    last = {number: value for number, _, value in changes}
    return {number: value for number, value in last.items() if value}


class _Numbers:
    """The numbers that stand for names."""

    def __init__(self) -> None:
        self.names: dict[bytes, str] = {}
        self.prefixes: dict[bytes, bytes] = {}

    def add(self, names: set[bytes]) -> None:
        for name in names - self.prefixes.keys():
            number = b"%d" % len(self.names)
            self.names[number], self.prefixes[name] = name.decode(), b"\n%s " % number


class QueueLog:
    """An ad maps lower-cased names to expressions, spelt as by `condor_q -long`."""

    def __init__(self, log: "_File", replay: "_Replay", damage: list[str]) -> None:
        self.damage = tuple(damage)
        self.whole = replay.whole  # It lacks no job that the next schedd will find in it.
        self.open_transaction = log.committed < log.lines_end  # usual after a sudden death
        self.modified = log.modified
        self._ads, self._names = replay.ads, replay.numbers.names
        jobs = filter(None, map(_JOB_KEY.fullmatch, self._ads))
        self.ids = sorted(JobId(int(job[1]), int(job[2])) for job in jobs)  # wanted or not
        clusters = filter(None, map(_CLUSTER_KEY.fullmatch, self._ads))
        # A factory may have no job just now, and in a damaged log a job may have no cluster ad.
        self.cluster_ids = sorted({job.cluster for job in self.ids} | {int(c[1]) for c in clusters})

    def jobs(self) -> Iterator[tuple[JobId, dict[str, str]]]:
        """Those that are wanted and live."""
        for job in self.ids:
            if ad := self.job(job):
                yield job, ad

    def job(self, job: JobId) -> dict[str, str] | None:
        if (own := self._texts(b"%d.%d" % job)) is None:
            return None
        inherited = self._texts(b"0%d.-1" % job.cluster) or {}
        return inherited | own | {"clusterid": str(job.cluster), "procid": str(job.proc)}

    def cluster(self, cluster: int) -> dict[str, str] | None:
        if (own := self._texts(b"0%d.-1" % cluster)) is None:
            return None
        return own | {"clusterid": str(cluster), "procid": "-1"}

    def _texts(self, key: bytes) -> dict[str, str] | None:
        if (ad := self._ads.get(key)) is None:
            return None
        return {
            self._names[n]: value.decode(errors="surrogateescape")
            for n, value in _settled(ad).items()
        }


def read(path: str, attributes: Iterable[str], wanted: Collection[JobId] | None = None) -> QueueLog:
    """These attributes, and those that they refer to, of the wanted jobs or else of all."""
    names = {name.lower().encode() for name in attributes}
    keys = None if wanted is None else {str(job).encode() for job in wanted}
    # O_NONBLOCK, or opening a pipe would wait for a writer.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        log = _File(file)
        if log.size > SAMPLE_BYTES:
            sample = _File(file, SAMPLE_BYTES)
            names |= _follow_references(sample, _Replay(sample, names, None), names, None)[0]
        replay = _Replay(log, names, keys)
        if not replay.ads and not log.has_header:
            raise ValueError("it is not a job queue's log" if log.size else "it is empty")
        damage = replay.damage()
        _, missing = _follow_references(log, replay, names, keys)
        if missing:
            damage.append("some attributes that others refer to were too costly to look up")
    return QueueLog(log, replay, damage)


def _follow_references(
    log: "_File", replay: "_Replay", names: set[bytes], keys: set[bytes] | None
) -> tuple[set[bytes], set[bytes]]:
    """Adds to the ads. Gives the names that it looked up, and those at which it stopped short."""
    missing = _references(replay.ads, names)
    followed: set[bytes] = set()
    for _ in range(min(MAX_REREADS, MAX_REREAD_BYTES // log.size)):
        step = set(sorted(missing)[: MAX_REFERENCES - len(followed)])
        if not step:
            break
        found = _Replay(log, step, keys, replay.numbers).ads
        for key, ad in replay.ads.items():
            if ad is not None:
                ad.extend(found.get(key) or b"")
        followed |= step
        missing = (missing - step) | _references(found, names | followed)
    return followed, missing


def _references(ads: _Ads, known: set[bytes]) -> set[bytes]:
    names: set[bytes] = set()
    for expression in {text for ad in ads.values() if ad for text in _EXPRESSION.findall(ad)}:
        words = set(_REFERENCE.findall(expression.lower())) - known - _KEYWORDS
        names.update(word for word in words if len(word) <= MAX_NAME_BYTES)
        if len(names) > MAX_REFERENCES:
            break
    return names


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
    """One reading of the log."""

    def __init__(
        self,
        log: _File,
        names: set[bytes],
        keys: set[bytes] | None,
        numbers: _Numbers | None = None,
    ) -> None:
        self.ads: _Ads = {}
        self.numbers = numbers or _Numbers()
        self.numbers.add(names)
        self._log, self._keys = log, keys
        self._garbled = self._first_garbled = self._unpaired = 0
        self._longest = MAX_VALUE_BYTES
        self._tidy_bytes = tidied_at = 0
        records = _records(names)
        for offset, block in log.blocks(0, log.committed):
            self._unpaired += block.count(b"\n105") - block.count(b"\n106")
            self._apply(records.findall(block), offset, block)
            if offset - tidied_at > TIDY_EVERY_BYTES:
                tidied_at = offset
                self._tidy()
        for offset, block in log.blocks(log.committed, log.lines_end):
            for key, _, _, line in records.findall(block):
                if not key and not _OTHER_RECORD.fullmatch(line):
                    self._note_garbled(line, offset, block)

    def _apply(self, records: list[tuple[bytes, ...]], offset: int, block: bytes) -> None:
        ads, prefixes, longest = self.ads, self.numbers.prefixes, self._longest
        for key, name, value, line in records:
            if key:
                if (ad := ads.get(key)) is None and (self._garbled or not self._log.has_header):
                    ad = self._make(key)  # The line that made it may be among those lost.
                if ad is not None:
                    ad += prefixes[name.lower()]
                    ad += value if len(value) <= longest else b"error"
            elif not (record := _OTHER_RECORD.fullmatch(line)):
                self._note_garbled(line, offset, block)
            elif record[1]:
                self._make(record[1])
            elif record[2]:
                ads.pop(record[2], None)
            else:
                self._delete(record[3], prefixes[record[4].lower()])

    def _make(self, key: bytes) -> bytearray | None:
        if _JOB_KEY.fullmatch(key):
            wanted = self._keys is None or key in self._keys
            return self.ads.setdefault(key, bytearray() if wanted else None)
        return self.ads.setdefault(key, bytearray()) if _CLUSTER_KEY.fullmatch(key) else None

    def _delete(self, key: bytes, prefix: bytes) -> None:
        if (ad := self.ads.get(key)) is not None:
            ad += prefix
            # As in the schedd, the cluster's value does not show through.
            cluster = self.ads.get(b"0%s.-1" % key.partition(b".")[0]) or b""
            _, found, after = cluster.rpartition(prefix)
            if found and after[:1] not in (b"", b"\n"):
                ad += b"undefined"

    def _tidy(self) -> None:
        """Drops the changes that no longer count, once they may be half of all."""
        ads = list(filter(None, self.ads.values()))
        if sum(map(len, ads)) > max(TIDY_EVERY_BYTES, 2 * self._tidy_bytes):
            for ad in ads:
                ad[:] = b"".join(b"\n%s %s" % change for change in _settled(ad).items())
            self._tidy_bytes = sum(map(len, ads))
            if self._tidy_bytes > MAX_ADS_BYTES // 2:
                self._longest = LONG_VALUE_BYTES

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
