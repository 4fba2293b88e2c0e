"""Parsing one job's events from an event log, which may be text, JSON, XML or a mix of the three.

janitor does not use the reader in HTCondor's bindings, for three reasons. That reader is several
times slower. It stops at the first event that it cannot parse, even if the event is another job's.
And it assumes the current year for a date that has no year.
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

from janitor.core import JobId
from janitor.core.units import DAY

BLOCK = 2**20
MAX_EVENT = 2**20


class Type(IntEnum):
    """The types of event that janitor needs to work out a job's runs, with HTCondor's numbers."""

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
    """One event. The fields have the names that a JSON or XML log uses, such as EventTime."""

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
_EVENT_END = re.compile(r"\n(?:\.\.\.|\}|</c>)\n")
# Matches the header of a text event, such as "001 (12.000.000) 2026-01-31 14:05:00". The pattern
# starts at " (" and looks behind for the event's number, because searching for " (" is much faster
# than searching for a digit.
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
        self.seen = False  # The log has at least one event of this job, of any type.
        self.skipped = 0  # How many events could not be read, including those of other jobs.
        self._job = job
        self._calendar = _Calendar(submitted, now)

    def events(self, stream: TextIO) -> Iterator[tuple[float, Event]]:
        """Yields (time, event) for each event of this job whose type is listed in Type."""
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
            *records, rest = _EVENT_END.split(rest + block)
            yield from records
            # Limit the memory that an unfinished event can take. An event that is longer than this
            # loses its beginning, and is then counted as unreadable.
            rest = rest[-MAX_EVENT:]
        *records, rest = _EVENT_END.split(rest + "\n")
        yield from records
        self._count_skipped(rest)

    def _count_skipped(self, text: str) -> None:
        """Counts the incomplete events in `text` as skipped.

        A failed write leaves part of an event in the log, and the next event follows on the same
        line.
        """
        if text and _XML_FRAME.sub("", text).strip():
            self.skipped += max(1, len(_HEADER.findall(text)))

    def _parse(self, record: str) -> Event | None:
        """Parses the last event in the record. Anything before that event is an incomplete write.

        Returns None for another job's event, and for a text event whose type is not listed in Type.
        """
        header = None
        for header in _HEADER.finditer(record):  # noqa: B007 - this finds the last header
            pass
        json, xml = record.rfind('{\n  "'), record.rfind('<c>\n    <a n="')
        if header and header.start() > max(json, xml):
            self._count_skipped(record[: header.start(1)])
            return self._from_text(header, record)
        self._count_skipped(record[: max(json, xml, 0)])
        event = _JSON.decode(record[json:] + "}") if json > xml else _from_xml(record[xml:])
        return event if self._is_ours(event.cluster, event.proc) else None

    def _from_text(self, header: re.Match[str], record: str) -> Event | None:
        number, cluster, proc = int(header[1]), int(header[2]), int(header[3])
        ours = self._is_ours(cluster, proc)
        if number not in _BODIES:
            return None
        if not (body := _BODIES[number].match(record, header.end() + 1)):
            raise ValueError("its text does not match its event number")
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
    """Converts the dates of a job's events to seconds since 1970.

    A date in the log may lack the year and the time zone. A job's events are in order, so the time
    of the previous event shows what the missing parts must be.
    """

    def __init__(self, submitted: float, now: float) -> None:
        self._submitted, self._now = submitted, now
        self._previous_time: float | None = None

    def time(self, event: Event) -> float:
        if event.event_type_number == Type.SUBMIT:
            self._previous_time = None
        written = event.event_time
        date = self._with_year(written) if "/" in written else datetime.fromisoformat(written)
        when = date.timestamp() // 1
        if self._previous_time is not None and when < self._previous_time - 60:
            # Time seems to have gone backwards. When daylight saving time ends, one hour occurs
            # twice, so assume that the event is in the second occurrence.
            when = date.replace(fold=1).timestamp() // 1
        self._previous_time = when
        return when

    def _with_year(self, written: str) -> datetime:
        """Adds the year to a date such as "12/31 23:59:00".

        The year is the first that puts the date no more than a day before the previous event, or
        before the job's submission if this is the first event. If that would put a first event more
        than a day into the future, an earlier year is used.
        """
        after = (self._previous_time or self._submitted or self._now) - DAY
        year = datetime.fromtimestamp(after).year
        date = _first_date_after(range(year, year + 9), written, after)
        if self._previous_time is None and date.timestamp() > self._now + DAY:
            return _first_date_after(range(date.year - 1, date.year - 9, -1), written, 0)
        return date


def _first_date_after(years: range, written: str, after: float) -> datetime:
    for year in years:
        with contextlib.suppress(ValueError):  # Not every year has a 29 February.
            date = datetime.fromisoformat(f"{year}-{written.replace('/', '-')}")
            if date.timestamp() >= after:
                return date
    raise ValueError(f"{written} is not a date")
