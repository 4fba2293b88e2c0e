"""A job's runs, from its event log. Runs in a child process, which it makes the owner's."""

import codecs
import os
import pwd
import re
import stat
import time
from collections import deque
from typing import TextIO

from typing_extensions import deprecated

from janitor.condor.messages import Run
from janitor.condor.worker import events
from janitor.condor.worker.events import Event, Type
from janitor.errors import JanitorError, describe
from janitor.model import Job, Status
from janitor.text import plural

MAX_BYTES = 256 * 2**20
MAX_RUNS = 10_000
MAX_DETAIL = 300
# Two things this close in time are taken to be one: an eviction and its hold, say.
MOMENT = 60
# Looked up now: Python loads a codec on first use, from where the owner may not read.
_ENCODING = codecs.lookup("utf-8-sig").name
_ENDINGS: dict[int, str] = {
    Type.EVICTED: "evicted",
    Type.TERMINATED: "terminated",
    Type.ABORTED: "removed",
    Type.HELD: "held",
    Type.SHADOW_EXCEPTION: "shadow-exception",
    Type.RECONNECT_FAILED: "lost",
}


@deprecated("Kept only for release 1.0.0. Use history.", category=None)
def runs(job: Job) -> list[Run]:
    return history(job)[0]


def history(job: Job) -> tuple[list[Run], list[str]]:
    """The runs, and remarks on what was left out."""
    if not job.event_log:
        raise JanitorError(
            "The job has no event log. Its owner can add `log = FILE` when submitting."
        )
    _become(job.owner)
    try:
        status = os.stat(job.event_log)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise ValueError("it is not a plain file of at most 256 MiB")
        with open(job.event_log, encoding=_ENCODING, errors="replace") as stream:
            return recount(stream, job, time.time())
    except (OSError, ValueError) as error:
        raise JanitorError(
            f"Cannot read the event log {job.event_log} as {job.owner}: {describe(error)}."
        ) from error


def recount(stream: TextIO, job: Job, now: float) -> tuple[list[Run], list[str]]:
    reader = events.Reader(job.id, job.submitted, now)
    story = _Story()
    for when, event in reader.events(stream):
        story.add(when, event)
    if not reader.seen:
        raise ValueError(
            "it holds no event of this job" + (" that can be read" if reader.skipped else "")
        )
    story.close(job, now)
    remarks = []
    if reader.skipped:
        remarks.append(f"Skipped {plural(reader.skipped, 'unreadable event')} in the event log.")
    if story.count > len(story.runs):
        remarks.append(f"These are the last {len(story.runs):,} of {story.count:,} runs.")
    return list(story.runs), remarks


def _become(owner: str) -> None:
    """The owner chose the path, so root must not open it."""
    if os.geteuid() != 0:
        return
    try:
        account = pwd.getpwnam(owner)
    except (KeyError, ValueError):
        raise JanitorError(f"The event log is not read: {owner!r} has no account here.") from None
    if account.pw_uid == 0:
        raise JanitorError("The event log is not read: it is never opened with root's rights.")
    try:
        os.initgroups(owner, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
    except OSError as error:
        raise JanitorError(f"Cannot become {owner} to read the event log: {error}.") from error


class _Story:
    def __init__(self) -> None:
        self.runs: deque[Run] = deque(maxlen=MAX_RUNS)
        self.count = 0
        self._open: Run | None = None
        self._unexplained: Run | None = None  # ended, and a hold or a removal may yet say why
        self._suspended_at: float | None = None

    def add(self, when: float, event: Event) -> None:
        kind = event.event_type_number
        if kind == Type.SUBMIT:
            # What came before belongs to an earlier job with the same id.
            self.runs.clear()
            self.count, self._open, self._unexplained = 0, None, None
        elif kind == Type.EXECUTE:
            self._end(when, "lost", "another execute event followed with no eviction between")
            self._open, self._unexplained = Run(_host(event), when), None
            self.runs.append(self._open)
            self.count += 1
        elif self._open is None:
            if kind in (Type.HELD, Type.ABORTED):
                self._explain(when, _detail(event))
        elif kind in _ENDINGS:
            self._unexplained = None if kind in (Type.HELD, Type.ABORTED) else self._open
            self._end(when, _ENDINGS[kind], _detail(event))
        elif kind == Type.SUSPENDED:
            self._resume(when)
            self._open.suspensions += 1
            self._suspended_at = when
        elif kind == Type.UNSUSPENDED:
            self._resume(when)
        elif kind == Type.DISCONNECTED:
            self._open.detail = "disconnected"
        elif kind == Type.RECONNECTED:
            self._open.detail = ""

    def close(self, job: Job, now: float) -> None:
        """A log does not say that its shadow was killed, but the queue does."""
        run = self._open
        if not run or job.running or job.status in (Status.TRANSFERRING_OUTPUT, Status.UNKNOWN):
            return
        if job.status is Status.IDLE and run.started > max(job.since, now - MOMENT):
            return  # It started after the queue was asked.
        run.ending = "lost"
        run.detail = f"the log gives it no end, but the job is {job.status.label}"

    def _explain(self, when: float, reason: str) -> None:
        run, self._unexplained = self._unexplained, None
        if run and run.ended and when - run.ended <= MOMENT and reason not in run.detail:
            run.detail = reason if run.detail in reason else f"{reason}; {run.detail}"

    def _resume(self, when: float) -> None:
        if self._open and self._suspended_at is not None:
            self._open.suspended_seconds += max(0, when - self._suspended_at)
        self._suspended_at = None

    def _end(self, when: float, ending: str, detail: str) -> None:
        self._resume(when)
        if run := self._open:
            # A clock can be set back.
            run.ended, run.ending, run.detail = max(when, run.started), ending, detail
        self._open = None


def _host(event: Event) -> str:
    address = event.execute_host
    found = re.search(r"alias=([^&>]+)", address) or re.match(r"<(.+?):[0-9]+[?>]", address)
    return (found[1] if found else address)[:MAX_DETAIL]


def _detail(event: Event) -> str:
    if words := (event.hold_reason or event.reason or event.message).strip():
        return words[:MAX_DETAIL]
    if event.checkpointed:
        return "with a checkpoint"
    if event.event_type_number == Type.TERMINATED:
        code, signal = event.return_value, event.terminated_by_signal
        return f"exit code {code}" if code is not None else f"signal {signal}"
    return ""
