"""Reading the history of a job's runs from its event log, the file named by `log = FILE`.

If the process runs as root, this module permanently switches it to the account of the job's owner.
"""

import codecs
import os
import pwd
import re
import stat
import time
from collections import deque
from typing import TextIO

from janitor.condor.messages import Run
from janitor.condor.worker import events
from janitor.condor.worker.events import Event, Type
from janitor.core import Job, Status
from janitor.core.errors import JanitorError, describe
from janitor.core.text import plural

MAX_BYTES = 256 * 2**20
MAX_RUNS = 10_000
MAX_DETAIL = 300
# Two events at most this many seconds apart are treated as one incident, such as an eviction and
# the hold that caused it.
SAME_INCIDENT_SECONDS = 60
# Python imports a codec when it is first used. Load this codec now, because the job's owner may not
# be allowed to read Python's files.
_ENCODING = codecs.lookup("utf-8-sig").name
_ENDINGS: dict[int, str] = {
    Type.EVICTED: "evicted",
    Type.TERMINATED: "terminated",
    Type.ABORTED: "removed",
    Type.HELD: "held",
    Type.SHADOW_EXCEPTION: "shadow-exception",
    Type.RECONNECT_FAILED: "lost",
}


def history(job: Job) -> tuple[list[Run], list[str]]:
    """Returns the job's runs, and sentences that say which events or runs were left out."""
    if not job.event_log:
        raise JanitorError(
            "The job has no event log. Its owner can add `log = FILE` when submitting."
        )
    _switch_to_user(job.owner)
    try:
        status = os.stat(job.event_log)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise ValueError("it is not a plain file of at most 256 MiB")
        with open(job.event_log, encoding=_ENCODING, errors="replace") as stream:
            return history_from_stream(stream, job, time.time())
    except (OSError, ValueError) as error:
        raise JanitorError(
            f"Cannot read the event log {job.event_log} as {job.owner}: {describe(error)}."
        ) from error


def history_from_stream(stream: TextIO, job: Job, now: float) -> tuple[list[Run], list[str]]:
    """Does the work of `history` on an event log that is already open."""
    reader = events.Reader(job.id, job.submitted, now)
    builder = _RunBuilder()
    for when, event in reader.events(stream):
        builder.add(when, event)
    if not reader.seen:
        raise ValueError(
            "it holds no event of this job" + (" that can be read" if reader.skipped else "")
        )
    builder.close(job, now)
    remarks = []
    if reader.skipped:
        remarks.append(f"Skipped {plural(reader.skipped, 'unreadable event')} in the event log.")
    if builder.count > len(builder.runs):
        remarks.append(f"These are the last {len(builder.runs):,} of {builder.count:,} runs.")
    return list(builder.runs), remarks


def _switch_to_user(owner: str) -> None:
    """Switches from root to the owner's account.

    The job's owner chose the path of the event log, so the log must not be opened as root.
    """
    if os.geteuid() != 0:
        return
    try:
        account = pwd.getpwnam(owner)
    except (KeyError, ValueError):
        raise JanitorError(
            f"janitor did not read the event log, because {owner!r} has no account on this host."
        ) from None
    if account.pw_uid == 0:
        raise JanitorError(
            "janitor did not read the event log, because it never opens that file as root."
        )
    try:
        os.initgroups(owner, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
    except OSError as error:
        raise JanitorError(f"Cannot become {owner} to read the event log: {error}.") from error


class _RunBuilder:
    """Builds the list of a job's runs from its events, which must be added in order."""

    def __init__(self) -> None:
        self.runs: deque[Run] = deque(maxlen=MAX_RUNS)
        self.count = 0
        self._current_run: Run | None = None
        # The run that has just ended, if a hold or removal event may still follow and give the
        # reason.
        self._awaiting_reason: Run | None = None
        self._suspended_at: float | None = None

    def add(self, when: float, event: Event) -> None:
        kind = event.event_type_number
        if kind == Type.SUBMIT:
            # Any events before this submission belong to an earlier job that had the same id.
            self.runs.clear()
            self.count, self._current_run, self._awaiting_reason = 0, None, None
        elif kind == Type.EXECUTE:
            self._end_run(
                when, "lost", "the job started again, and the log shows no eviction before that"
            )
            self._current_run, self._awaiting_reason = Run(_host(event), when), None
            self.runs.append(self._current_run)
            self.count += 1
        elif self._current_run is None:
            if kind in (Type.HELD, Type.ABORTED):
                self._add_reason(when, _detail(event))
        elif kind in _ENDINGS:
            self._awaiting_reason = None if kind in (Type.HELD, Type.ABORTED) else self._current_run
            self._end_run(when, _ENDINGS[kind], _detail(event))
        elif kind == Type.SUSPENDED:
            self._end_suspension(when)
            self._current_run.suspensions += 1
            self._suspended_at = when
        elif kind == Type.UNSUSPENDED:
            self._end_suspension(when)
        elif kind == Type.DISCONNECTED:
            self._current_run.detail = "disconnected"
        elif kind == Type.RECONNECTED:
            self._current_run.detail = ""

    def close(self, job: Job, now: float) -> None:
        """Marks the last run as lost if the log shows no end for it, but the job is not running.

        This happens when the job's shadow, the process that writes these events, was killed.
        """
        run = self._current_run
        if not run or job.running or job.status in (Status.TRANSFERRING_OUTPUT, Status.UNKNOWN):
            return
        if job.status is Status.IDLE and run.started > max(job.since, now - SAME_INCIDENT_SECONDS):
            # The run began after janitor asked the schedd, so the job's status is out of date.
            return
        run.ending = "lost"
        run.detail = f"the log does not show the end of this run, but the job is {job.status.label}"

    def _add_reason(self, when: float, reason: str) -> None:
        """Adds the reason for a hold or a removal to the run that ended just before it."""
        run, self._awaiting_reason = self._awaiting_reason, None
        if (
            run
            and run.ended
            and when - run.ended <= SAME_INCIDENT_SECONDS
            and reason not in run.detail
        ):
            run.detail = reason if run.detail in reason else f"{reason}; {run.detail}"

    def _end_suspension(self, when: float) -> None:
        if self._current_run and self._suspended_at is not None:
            self._current_run.suspended_seconds += max(0, when - self._suspended_at)
        self._suspended_at = None

    def _end_run(self, when: float, ending: str, detail: str) -> None:
        self._end_suspension(when)
        if run := self._current_run:
            # If the clock was set back, `when` can be earlier than the start of the run.
            run.ended, run.ending, run.detail = max(when, run.started), ending, detail
        self._current_run = None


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
