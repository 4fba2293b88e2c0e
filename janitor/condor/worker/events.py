"""The events of a job in an event log, which may be text, JSON or XML, or all three in turn.

The bindings' reader is several times slower, stops at an event that it cannot parse, whoever's it
is, and puts a date that has no year in this one.
"""

import contextlib
import html
import re
from collections.abc import Iterator
from datetime import datetime
from enum import IntEnum
from typing import TextIO

import msgspec
from msgspec import Struct

from janitor.model import JobId

BLOCK = 2**20
MAX_EVENT = 2**20
_DAY = 86_400


class Type(IntEnum):
    """The events that tell the story of a run."""

    SUBMIT = 0
    EXECUTE = 1
    EVICTED = 4
    TERMINATED = 5
    SHADOW_EXCEPTION = 7
    ABORTED = 9
    SUSPENDED = 10
    UNSUSPENDED = 11
    HELD = 12
    RELEASED = 13
    DISCONNECTED = 22
    RECONNECTED = 23
    RECONNECT_FAILED = 24


class Event(Struct, rename="pascal", gc=False):
    """Named as in a JSON or XML log."""

    event_type_number: int
    event_time: str
    cluster: int = -1
    proc: int = -1
    execute_host: str = ""
    hold_reason: str = ""
    reason: str = ""
    message: str = ""
    checkpointed: bool = False
    return_value: int | None = None
    terminated_by_signal: int | None = None


_EXIT = (
    r"\(1\) Normal termination \(return value (?P<ReturnValue>-?\d{1,10})\)"
    r"|\(0\) Abnormal termination \(signal (?P<TerminatedBySignal>-?\d{1,10})\)"
)
_BODY_PATTERNS = {
    Type.SUBMIT: r"Job submitted from host",
    Type.EXECUTE: r"Job executing on host: ?(?P<ExecuteHost>.*)",
    Type.EVICTED: (
        r"Job was evicted.*(?:\n\t\((?P<Checkpointed>[01])\).*)?"
        r"(?:\n\t.*  -  Run .*)*(?:\n\t(?:" + _EXIT + r")(?:\n\t\([01]\) .*)?)?"
        r"(?:\n\t(?!Partitionable Resources)(?:Reason: )?(?P<Reason>.*))?"
    ),
    Type.TERMINATED: r"Job terminated.*\n\s*(?:" + _EXIT + ")",
    Type.SHADOW_EXCEPTION: r"Shadow exception!(?:\n(?P<Message>.*))?",
    Type.ABORTED: r"Job was aborted.*(?:\n(?P<Reason>.*))?",
    Type.SUSPENDED: r"Job was suspended",
    Type.UNSUSPENDED: r"Job was unsuspended",
    Type.HELD: r"Job was held.*(?:\n\s*(?:Reason unspecified|(?P<HoldReason>.*)))?",
    Type.RELEASED: r"Job was released",
    Type.DISCONNECTED: r"Job disconnected, attempting to reconnect",
    Type.RECONNECTED: r"Job reconnected to",
    Type.RECONNECT_FAILED: r"Job reconnection failed(?:\n(?P<Reason>.*))?",
}
_BODIES = {int(number): re.compile(body, re.ASCII) for number, body in _BODY_PATTERNS.items()}
_END = re.compile(r"\n(?:\.\.\.|\}|</c>)\n")
# It looks behind for the event's number, since a search for " (" is much faster than for a digit.
_HEADER = re.compile(
    r" \((?<=(\d{3}) \()(\d{1,10})\.(-?\d{1,10})\.-?\d+\) "
    r"((?:\d{4}-\d\d-\d\d|\d\d/\d\d)[ T]\d\d:\d\d:\d\d\S{0,14})(?= )",
    re.ASCII,
)
_XML_NAMES = "|".join(field.encode_name for field in msgspec.structs.fields(Event))
_XML_FIELD = re.compile(rf'\n {{4}}<a n="({_XML_NAMES})"><(?:[si]>([^<]*)|b v="(t))')
_XML_FRAME = re.compile(r"<\?xml.*|<!DOCTYPE.*|</?classads>")
_JSON = msgspec.json.Decoder(Event)


class Reader:
    def __init__(self, job: JobId, submitted: float, now: float) -> None:
        self.seen = False  # any event of the job, of whatever type
        self.skipped = 0  # events that could not be read, of whatever job
        self._job = job
        self._calendar = _Calendar(submitted, now)

    def events(self, stream: TextIO) -> Iterator[tuple[float, Event]]:
        """Those of the job that have a Type, each with its time."""
        for record in self._records(stream):
            try:
                event = self._parse(record)
                if event and event.event_type_number in _BODIES:
                    yield self._calendar.time(event), event
            except (ValueError, OverflowError, RecursionError, msgspec.DecodeError):
                self.skipped += 1

    def _records(self, stream: TextIO) -> Iterator[str]:
        rest = ""
        while block := stream.read(BLOCK):
            *records, rest = _END.split(rest + block)
            yield from records
            # What is dropped makes the record that it belongs to unreadable.
            rest = rest[-MAX_EVENT:]
        *records, rest = _END.split(rest + "\n")
        yield from records
        self._pass_over(rest)

    def _pass_over(self, text: str) -> None:
        """A write that fails leaves half an event, and the next one follows on the same line."""
        if text and _XML_FRAME.sub("", text).strip():
            self.skipped += max(1, len(_HEADER.findall(text)))

    def _parse(self, record: str) -> Event | None:
        """None for another job's event."""
        header = None
        for header in _HEADER.finditer(record):  # noqa: B007 - the last one is whole
            pass
        json, xml = record.rfind('{\n  "'), record.rfind('<c>\n    <a n="')
        if header and header.start() > max(json, xml):
            self._pass_over(record[: header.start(1)])
            return self._from_text(header, record)
        self._pass_over(record[: max(json, xml, 0)])
        event = _JSON.decode(record[json:] + "}") if json > xml else _from_xml(record[xml:])
        return event if self._is_ours(event.cluster, event.proc) else None

    def _from_text(self, header: re.Match[str], record: str) -> Event | None:
        number, cluster, proc = int(header[1]), int(header[2]), int(header[3])
        ours = self._is_ours(cluster, proc)
        if number not in _BODIES:
            return None
        if not (body := _BODIES[number].match(record, header.end() + 1)):
            raise ValueError("its words are not those of its number")
        if not ours:
            return None
        fields = {name: value for name, value in body.groupdict().items() if value}
        identity = {"EventTypeNumber": number, "EventTime": header[4]}
        return msgspec.convert(fields | identity, Event, strict=False)

    def _is_ours(self, cluster: int, proc: int) -> bool:
        ours = (cluster, proc) == self._job
        self.seen |= ours
        return ours


def _from_xml(record: str) -> Event:
    fields = {
        name: True if true else html.unescape(value)
        for name, value, true in _XML_FIELD.findall(record)
    }
    return msgspec.convert(fields, Event, strict=False)


class _Calendar:
    """A job's events are in order, which tells what their dates leave out."""

    def __init__(self, submitted: float, now: float) -> None:
        self._submitted, self._now = submitted, now
        self._last: float | None = None

    def time(self, event: Event) -> float:
        if event.event_type_number == Type.SUBMIT:
            self._last = None
        written = event.event_time
        date = self._with_year(written) if "/" in written else datetime.fromisoformat(written)
        when = date.timestamp() // 1
        if self._last is not None and when < self._last - 60:
            when = date.replace(fold=1).timestamp() // 1  # the hour that comes twice in autumn
        self._last = when
        return when

    def _with_year(self, written: str) -> datetime:
        """The first such date after the last event, or after the job was submitted."""
        after = (self._last or self._submitted or self._now) - _DAY
        year = datetime.fromtimestamp(after).year
        date = _first_in(range(year, year + 9), written, after)
        if self._last is None and date.timestamp() > self._now + _DAY:
            return _first_in(range(date.year - 1, date.year - 9, -1), written, 0)
        return date


def _first_in(years: range, written: str, after: float) -> datetime:
    for year in years:
        with contextlib.suppress(ValueError):  # Not every year has a 29 February.
            date = datetime.fromisoformat(f"{year}-{written.replace('/', '-')}")
            if date.timestamp() >= after:
                return date
    raise ValueError(f"{written} is no date")
