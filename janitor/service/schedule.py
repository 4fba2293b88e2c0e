"""Starts a sweep at every interval of elapsed time, even if the system clock is changed."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

_SWEEP, _BETWEEN = "sweep", "between"
_STEP_SECONDS = 1  # A larger change of `_clock_offset` means that the system clock has jumped.


def _clock_offset() -> float:
    return time.time() - time.monotonic()


class Schedule:
    """Runs `sweep` in the scheduler's thread. `sweep` must never call a method of this class."""

    def __init__(self, sweep: Callable[[], None], seconds: float) -> None:
        self._sweep = sweep
        self._seconds = seconds
        self._offset = _clock_offset()
        self._began: float | None = None  # When the last sweep began, on the monotonic clock.
        # There is only one thread, so sweeps cannot overlap. A sweep that is late
        # still runs, and several missed sweeps are merged into one.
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

    def run_between_sweeps(self, task: Callable[[], None]) -> None:
        """Runs `task` once, as soon as the sweeps' thread is free."""
        self._scheduler.add_job(task, id=_BETWEEN, replace_existing=True)

    def set_interval(self, seconds: float) -> None:
        if seconds != self._seconds:
            self._scheduler.reschedule_job(_SWEEP, trigger="interval", seconds=seconds)
            self._seconds = seconds

    def follow_clock(self) -> None:
        """Reschedules the next sweep if the system clock has jumped, as APScheduler uses it."""
        offset = _clock_offset()
        if abs(offset - self._offset) > _STEP_SECONDS:
            self._offset = offset
            began = self._began
            self.sweep_in(0 if began is None else max(0, began + self._seconds - time.monotonic()))

    def _run(self) -> None:
        self._began = time.monotonic()
        self._sweep()
