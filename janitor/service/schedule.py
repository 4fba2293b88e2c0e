"""When sweeps begin: an interval apart in time that has passed, whatever the clock is set to."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

_SWEEP = "sweep"
_STEP_SECONDS = 1


def _clock_offset() -> float:
    return time.time() - time.monotonic()


class Schedule:
    """The sweep runs in the scheduler's thread, and must never call this."""

    def __init__(self, sweep: Callable[[], None], seconds: float) -> None:
        self._sweep = sweep
        self._seconds = seconds
        self._offset = _clock_offset()
        self._began: float | None = None  # the last sweep, by the monotonic clock
        # One job id and one thread, so sweeps cannot overlap; a late one still runs, once.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(1)},
            job_defaults={"max_instances": 1, "coalesce": True, "misfire_grace_time": None},
        )

    def start(self) -> None:
        self._scheduler.add_job(
            self._run, "interval", seconds=self._seconds, id=_SWEEP, next_run_time=datetime.now(UTC)
        )
        self._scheduler.start()

    def stop(self) -> None:
        self._scheduler.shutdown(wait=False)

    def sweep_in(self, seconds: float) -> None:
        when = datetime.now(UTC) + timedelta(seconds=seconds)
        self._scheduler.modify_job(_SWEEP, next_run_time=when)

    def set_interval(self, seconds: float) -> None:
        if seconds != self._seconds:
            self._scheduler.reschedule_job(_SWEEP, trigger="interval", seconds=seconds)
            self._seconds = seconds

    def follow_clock(self) -> None:
        """APScheduler goes by the time of day, so it must be told when that was set."""
        offset = _clock_offset()
        if abs(offset - self._offset) > _STEP_SECONDS:
            self._offset = offset
            began = self._began
            self.sweep_in(0 if began is None else max(0, began + self._seconds - time.monotonic()))

    def _run(self) -> None:
        self._began = time.monotonic()
        self._sweep()
