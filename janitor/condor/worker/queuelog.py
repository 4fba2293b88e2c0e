"""Reading jobs from the schedd's job_queue.log, for use while the schedd is down.

The log can be a few seconds behind the schedd. It is good enough for reports, but janitor never
relies on it to move a file. Each line is a record that begins with a number:

    101 KEY TYPE TYPE    creates an ad           105    begins a transaction
    102 KEY              deletes an ad           106    commits the transaction
    103 KEY NAME VALUE   sets an attribute       107    is the log's header
    104 KEY NAME         deletes an attribute

Job 1.0 has the key `1.0`. It inherits attributes from the ad of its cluster, which has the key
`01.-1`. Other keys belong to users, job sets and so on, and are ignored.
"""

import io
import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import BinaryIO

from janitor.core import JobId
from janitor.core.text import plural

BLOCK_BYTES = 2**18
# A value longer than MAX_VALUE_BYTES is replaced with the ClassAd value `error`. Once the stored
# ads take more than half of MAX_ADS_BYTES, the limit drops to LONG_VALUE_BYTES.
MAX_VALUE_BYTES = 2**16
LONG_VALUE_BYTES = 2**8
MAX_ADS_BYTES = 2**27
TIDY_EVERY_BYTES = 2**25
# A requested attribute can refer to another attribute, which can refer to a third. Each such step
# needs another pass over the log. Most jobs have the same references, so janitor saves passes by
# first collecting the references in this many bytes at the start of the log.
SAMPLE_BYTES = 2**22
MAX_REREADS = 8
MAX_REREAD_BYTES = 2**30
MAX_REFERENCES = 200
MAX_NAME_BYTES = 128

_KEY = rb"[0-9]{1,11}+\.-?+[0-9]{1,10}+"
_JOB_KEY = re.compile(rb"([1-9][0-9]*)\.(0|[1-9][0-9]*)")
_CLUSTER_KEY = re.compile(rb"0([1-9][0-9]*)\.-1")
_LINE_WITH_ZERO_BYTE = re.compile(rb"^[^\0\n]*\0.*", re.MULTILINE)
_BLOT_OUT = b"\0" + b"?" * 255  # Turns every byte but zero into a question mark.
# Group 1 captures a name that an expression refers to. Strings, function names and numbers are
# matched only so that they are not mistaken for such names.
_REFERENCE = re.compile(rb'"(?:[^"\\]|\\.)*"?|\w+ *\(|[0-9]\w*|(\w+)')
_KEYWORDS = {b"", b"true", b"false", b"undefined", b"error", b"is", b"isnt", b"my", b"target"}

# An ad is stored as one bytearray of changes, which takes a third of the memory of a dict. Each
# change is "\nNUMBER VALUE", where the number stands for an attribute's name. The last change to an
# attribute is the one that counts, and a change with no value deletes the attribute.
# None marks a job that exists but that the caller did not ask for.
_Ads = dict[bytes, bytearray | None]
# Finds the stored values that are not simply a whole number, a string, true or false.
_EXPRESSION = re.compile(rb'\n[0-9]+ (?![0-9]+$|"[^"\n]*"$|true$|false$)(.+)', re.MULTILINE)


def _final_values(ad: bytearray) -> dict[bytes, bytes]:
    """Applies an ad's changes in order, and returns the final value for each attribute number."""
    changes = (change.partition(b" ") for change in bytes(ad).split(b"\n"))
    last = {number: value for number, _, value in changes}
    return {number: value for number, value in last.items() if value}


class _NameNumbers:
    """Gives each attribute name a short number, which is stored in the ads in place of the name."""

    def __init__(self) -> None:
        self.names: dict[bytes, str] = {}
        self.prefixes: dict[bytes, bytes] = {}

    def add(self, names: set[bytes]) -> None:
        for name in names - self.prefixes.keys():
            number = b"%d" % len(self.names)
            self.names[number], self.prefixes[name] = name.decode(), b"\n%s " % number


class QueueLog:
    """The jobs and clusters that were read from the log.

    Each ad is returned as a dict. Its keys are attribute names in lower case, and its values are
    expressions as text, written as `condor_q -long` would print them.
    """

    def __init__(self, log: "LogFile", replay: "_Replay", damage: list[str]) -> None:
        self.damage = tuple(damage)
        # True if no job is missing that the schedd will find in the log when it next starts.
        self.whole = replay.whole
        self.last_line_is_incomplete = log.lines_end < log.size
        self._ads, self._names = replay.ads, replay.numbers.names
        jobs = filter(None, map(_JOB_KEY.fullmatch, self._ads))
        # This list includes the jobs that the caller did not ask for.
        self.ids = sorted(JobId(int(job[1]), int(job[2])) for job in jobs)
        clusters = filter(None, map(_CLUSTER_KEY.fullmatch, self._ads))
        # Both sources are needed. A cluster whose jobs the schedd creates gradually may have no job
        # at present, and in a damaged log a job's cluster may have no ad.
        self.cluster_ids = sorted({job.cluster for job in self.ids} | {int(c[1]) for c in clusters})

    def jobs(self) -> Iterator[tuple[JobId, dict[str, str]]]:
        """Yields the id and the ad of each requested job that is in the queue."""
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
            for n, value in _final_values(ad).items()
        }


def read(path: str, attributes: Iterable[str], wanted: Collection[JobId] | None = None) -> QueueLog:
    """Reads these attributes, and any attributes that they refer to, from the log at `path`.

    If `wanted` is given, the attributes are kept only for those jobs.
    """
    names = {name.lower().encode() for name in attributes}
    keys = None if wanted is None else {str(job).encode() for job in wanted}
    with opened(path) as file:
        log = LogFile(file)
        if log.size > SAMPLE_BYTES:
            sample = LogFile(file, SAMPLE_BYTES)
            names |= _follow_references(sample, _Replay(sample, names, None), names, None)[0]
        replay = _Replay(log, names, keys)
        if not replay.ads and not log.has_header:
            raise ValueError("it is not a job queue log" if log.size else "it is empty")
        damage = replay.damage()
        _, missing = _follow_references(log, replay, names, keys)
        if missing:
            damage.append("some attributes that others refer to were too costly to look up")
    return QueueLog(log, replay, damage)


def opened(path: str) -> io.BufferedReader:
    # Without O_NONBLOCK, opening the path would hang if it were a named pipe with no writer.
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))


def _follow_references(
    log: "LogFile", replay: "_Replay", names: set[bytes], keys: set[bytes] | None
) -> tuple[set[bytes], set[bytes]]:
    """Reads the log again to add the attributes that expressions in `replay.ads` refer to.

    Returns the names that were looked up, and the names that were not because a limit was reached.
    """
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


class LogFile:
    """The part of the log that existed when the file was opened.

    That part cannot change, because a schedd only appends to its log or replaces it by a rename.
    """

    def __init__(self, file: BinaryIO, limit: int = sys.maxsize) -> None:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a plain file")
        self._file = file
        self.size = min(status.st_size, limit)
        self.has_header = os.pread(file.fileno(), 4, 0) == b"107 "
        self.lines_end = self._rfind(b"\n", 0, self.size) + 1
        # `committed` is the offset at which the committed records end. A commit (106) covers every
        # record before it, so only a transaction that begins (105) after the last commit is open.
        self.committed = self.lines_end
        self.last_commit = self._rfind(b"\n106", 0, self.lines_end) + 1
        if (begin := self._find(b"\n105", self.last_commit, self.lines_end)) >= 0:
            self.committed = begin + 1

    def _window(self, start: int, end: int, needle: bytes) -> bytes:
        """Reads one block, plus enough bytes to find a needle that crosses into the next block."""
        self._file.seek(start)
        return self._file.read(min(BLOCK_BYTES + len(needle) - 1, end - start))

    def _find(self, needle: bytes, start: int, end: int) -> int:
        for offset in range(start, end, BLOCK_BYTES):
            if (index := self._window(offset, end, needle).find(needle)) >= 0:
                return offset + index
        return -1

    def _rfind(self, needle: bytes, start: int, end: int) -> int:
        for offset in reversed(range(start, end, BLOCK_BYTES)):
            if (index := self._window(offset, end, needle).rfind(needle)) >= 0:
                return offset + index
        return -1

    def blocks(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """Yields the log in blocks of whole lines, each block with its offset in the file.

        Each block begins and ends with a newline. An extremely long line is truncated.
        """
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
                # A crash can leave a stretch of zero bytes in the file. The text before and after
                # the zeros could pass for one valid line, so overwrite that text to make the line
                # count as garbled.
                block = _LINE_WITH_ZERO_BYTE.sub(lambda line: line[0].translate(_BLOT_OUT), block)
            yield offset, b"\n" + block.removesuffix(b"\n") + b"\n"


def _any_of(names: list[bytes]) -> bytes:
    """A regular expression that matches any of these lower-case names, ignoring case.

    It has one branch for each first letter, which is much faster than one branch for each name.
    """
    branches = [
        re.escape(initial)
        + _prefix_tree([name[1:] for name in names if name[:1] == initial.lower()])
        for initial in sorted({n[:1].upper() for n in names} | {n[:1] for n in names})
    ]
    return b"(?:%s)" % b"|".join(branches) if branches else b"(?!)"


def _prefix_tree(names: list[bytes]) -> bytes:
    """A regular expression for these names, in which names with a common prefix share a branch."""
    branches = []
    for first, group in groupby(sorted(names), key=lambda name: name[:1]):
        letter = b"[%s]" % re.escape(first + first.upper())
        branches.append(letter + _prefix_tree([name[1:] for name in group]) if first else b"")
    return b"(?:%s)" % b"|".join(branches)


def _record_pattern(names: set[bytes]) -> re.Pattern[bytes]:
    """A regular expression that finds the relevant lines of the log, and the garbled lines.

    A line that sets one of `names` fills groups 1 to 3 with the key, name and value. Group 4 gets a
    line that creates or deletes an ad, deletes one of `names`, or is garbled. All other lines are
    skipped inside the regular expression engine, which is much faster than a Python loop.
    """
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
    """One pass over the log, which applies the committed records to build the ads."""

    def __init__(
        self,
        log: LogFile,
        names: set[bytes],
        keys: set[bytes] | None,
        numbers: _NameNumbers | None = None,
    ) -> None:
        self.ads: _Ads = {}
        self.numbers = numbers or _NameNumbers()
        self.numbers.add(names)
        self._log, self._keys = log, keys
        self._garbled = self._first_garbled = self._unpaired_transactions = 0
        self._max_value_bytes = MAX_VALUE_BYTES
        self._bytes_after_compacting = compacted_at = 0
        records = _record_pattern(names)
        for offset, block in log.blocks(0, log.committed):
            self._unpaired_transactions += block.count(b"\n105") - block.count(b"\n106")
            self._apply(records.findall(block), offset, block)
            if offset - compacted_at > TIDY_EVERY_BYTES:
                compacted_at = offset
                self._compact()
        for offset, block in log.blocks(log.committed, log.lines_end):
            for key, _, _, line in records.findall(block):
                if not key and not _OTHER_RECORD.fullmatch(line):
                    self._note_garbled(line, offset, block)

    def _apply(self, records: list[tuple[bytes, ...]], offset: int, block: bytes) -> None:
        ads, prefixes, max_value_bytes = self.ads, self.numbers.prefixes, self._max_value_bytes
        for key, name, value, line in records:
            if key:
                if (ad := ads.get(key)) is None and (self._garbled or not self._log.has_header):
                    # The log is damaged, so the line that created this ad may have been lost.
                    ad = self._create_ad(key)
                if ad is not None:
                    ad += prefixes[name.lower()]
                    ad += value if len(value) <= max_value_bytes else b"error"
            elif not (record := _OTHER_RECORD.fullmatch(line)):
                self._note_garbled(line, offset, block)
            elif record[1]:
                self._create_ad(record[1])
            elif record[2]:
                ads.pop(record[2], None)
            else:
                self._delete_attribute(record[3], prefixes[record[4].lower()])

    def _create_ad(self, key: bytes) -> bytearray | None:
        if _JOB_KEY.fullmatch(key):
            wanted = self._keys is None or key in self._keys
            return self.ads.setdefault(key, bytearray() if wanted else None)
        return self.ads.setdefault(key, bytearray()) if _CLUSTER_KEY.fullmatch(key) else None

    def _delete_attribute(self, key: bytes, prefix: bytes) -> None:
        if (ad := self.ads.get(key)) is not None:
            ad += prefix
            # If the job's cluster has this attribute, store `undefined` so that the job does not
            # inherit the cluster's value. The schedd does the same.
            cluster = self.ads.get(b"0%s.-1" % key.partition(b".")[0]) or b""
            _, found, after = cluster.rpartition(prefix)
            if found and after[:1] not in (b"", b"\n"):
                ad += b"undefined"

    def _compact(self) -> None:
        """Saves memory by dropping the changes that later changes have overwritten.

        This is done only if the ads are large, and have doubled in size since it was last done.
        """
        ads = list(filter(None, self.ads.values()))
        if sum(map(len, ads)) > max(TIDY_EVERY_BYTES, 2 * self._bytes_after_compacting):
            for ad in ads:
                ad[:] = b"".join(b"\n%s %s" % change for change in _final_values(ad).items())
            self._bytes_after_compacting = sum(map(len, ads))
            if self._bytes_after_compacting > MAX_ADS_BYTES // 2:
                self._max_value_bytes = LONG_VALUE_BYTES

    def _note_garbled(self, line: bytes, offset: int, block: bytes) -> None:
        if not self._garbled:
            self._first_garbled = offset + block.find(b"\n" + line + b"\n")
        self._garbled += 1

    @property
    def whole(self) -> bool:
        return self._log.has_header and not (self._garbled or self._unpaired_transactions)

    def damage(self) -> list[str]:
        found = []
        if not self._log.has_header:
            found.append("its beginning is missing")
        if self._garbled:
            lines = plural(self._garbled, "line is", "lines are")
            found.append(f"{lines} garbled, the first at byte {self._first_garbled:,}")
        if self._unpaired_transactions:
            found.append("a transaction lacks its beginning or its end")
        if self._max_value_bytes < MAX_VALUE_BYTES:
            found.append("it holds too many long values to read them all")
        return found
