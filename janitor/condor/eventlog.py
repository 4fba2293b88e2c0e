"""A job's runs, from its event log. Runs in a child process, which it makes the owner's."""

import os
import pwd
import re
import stat
import time
from typing import Any

import htcondor2

from janitor.condor.messages import Run
from janitor.errors import JanitorError, describe
from janitor.model import Job

MAX_BYTES = 256 * 2**20
_EVENT = htcondor2.JobEventType
_ENDINGS = {
    _EVENT.JOB_EVICTED: "evicted",
    _EVENT.JOB_TERMINATED: "terminated",
    _EVENT.JOB_ABORTED: "removed",
    _EVENT.JOB_HELD: "held",
    _EVENT.SHADOW_EXCEPTION: "shadow-exception",
    _EVENT.JOB_RECONNECT_FAILED: "lost",
}


def runs(job: Job) -> list[Run]:
    if not job.event_log:
        raise JanitorError(
            "The job has no event log. Its owner can add `log = FILE` when submitting."
        )
    # The bindings need this, and Python loads it on first use, from where the owner may not read.
    time.strptime("", "")
    _become(job.owner)
    history = _History()
    try:
        status = os.stat(job.event_log)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise ValueError("it is not a plain file of at most 256 MiB")
        open(job.event_log, "rb").close()  # The bindings would not say why they cannot.
        with htcondor2.JobEventLog(job.event_log) as log:
            for event in log.events(stop_after=0):
                if (event.cluster, event.proc) == job.id:
                    history.add(event)
        if not history.seen:
            raise ValueError("it holds no event of this job")
    except (OSError, ValueError, htcondor2.HTCondorException) as error:
        raise JanitorError(
            f"Cannot read the event log {job.event_log} as {job.owner}: {describe(error)}."
        ) from error
    return history.runs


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


class _History:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.seen = False
        self._open: Run | None = None
        self._suspended_at: float | None = None

    def add(self, event: Any) -> None:
        self.seen = True
        when = float(event.timestamp)
        if event.type == _EVENT.SUBMIT:
            # What came before belongs to an earlier job with the same id.
            self.runs, self._open = [], None
        elif event.type == _EVENT.EXECUTE:
            self._end(when, "lost", "another execute event followed with no eviction between")
            self._open = Run(_host(event), when)
            self.runs.append(self._open)
        elif event.type == _EVENT.JOB_SUSPENDED and self._open:
            self._resume(when)
            self._open.suspensions += 1
            self._suspended_at = when
        elif event.type == _EVENT.JOB_UNSUSPENDED:
            self._resume(when)
        elif event.type in _ENDINGS:
            self._end(when, _ENDINGS[event.type], _detail(event))

    def _resume(self, when: float) -> None:
        if self._open and self._suspended_at is not None:
            self._open.suspended_seconds += when - self._suspended_at
        self._suspended_at = None

    def _end(self, when: float, ending: str, detail: str) -> None:
        self._resume(when)
        if self._open:
            self._open.ended, self._open.ending, self._open.detail = when, ending, detail
        self._open = None


def _host(event: Any) -> str:
    address = str(event.get("ExecuteHost", ""))
    found = re.search(r"alias=([^&>]+)", address) or re.match(r"<(.+?):[0-9]+[?>]", address)
    return found[1] if found else address


def _detail(event: Any) -> str:
    for name in ("HoldReason", "Reason", "Message"):
        if event.get(name):
            return str(event[name]).strip()[:300]
    if event.get("Checkpointed"):
        return "with a checkpoint"
    if event.type == _EVENT.JOB_TERMINATED:
        code, signal = event.get("ReturnValue"), event.get("TerminatedBySignal")
        return f"exit code {code}" if code is not None else f"signal {signal}"
    return ""
