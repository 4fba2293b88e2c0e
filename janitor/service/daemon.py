"""`janitor serve`. The main thread takes signals and feeds the watchdog; APScheduler sweeps."""

import contextlib
import os
import queue
import signal
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import structlog
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from janitor import __version__, sweep
from janitor import config as configuration
from janitor.cache import Cache
from janitor.condor.queue import ScheddQueue, check_rules
from janitor.config import Config, Mode
from janitor.control import Control
from janitor.errors import JanitorError
from janitor.quarantine.session import locked
from janitor.service.journal import Journal
from janitor.service.metrics import Metrics, result_of
from janitor.service.notify import Notifier
from janitor.units import human_size
from janitor.usage import Appraisal

# Then it exits regardless. Every step survives a kill, so the next start puts things right.
STOP_SECONDS = 8
_SWEEP = "sweep"


def _load(option: Path | None) -> Config:
    config = configuration.load(configuration.locate(option))
    check_rules(config)
    return config


class _Kept:
    """What sweeps share for as long as one configuration is in force."""

    def __init__(self, config: Config, control: Control) -> None:
        self.config = config
        self.schedd = ScheddQueue(config, control)
        self.cache: Cache[Appraisal] = Cache()


class Daemon:
    def __init__(self, option: Path | None) -> None:
        self._inbox: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            signal.signal(number, lambda received, _: self._inbox.put(received))
        self._log = structlog.get_logger()
        self._notifier = Notifier()
        self._option = option
        self._config = _load(option)
        self._control = Control()
        self._journal = Journal()
        self._sweeping = threading.Lock()
        self._requested = False
        self._kept: _Kept | None = None  # used under that lock only
        self._metrics = Metrics(self._config.mode)
        if self._config.metrics.textfile:
            self._metrics.resume(self._config.metrics.textfile)
        self._server = self._metrics.serve(self._config.metrics.listen)
        # One job id and one thread, so sweeps cannot overlap; a late one still runs, once.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(1)},
            job_defaults={"max_instances": 1, "coalesce": True, "misfire_grace_time": None},
        )

    def run(self) -> None:
        config = self._config
        self._log.info(
            "started",
            version=__version__,
            mode=str(config.mode),
            interval=str(config.interval),
            metrics=str(config.metrics.listen),
        )
        self._scheduler.add_job(
            self._sweep,
            "interval",
            seconds=config.interval.seconds,
            id=_SWEEP,
            next_run_time=datetime.now(UTC),
        )
        self._scheduler.start()
        self._notifier.send("READY=1")
        while (number := self._next_signal()) not in (signal.SIGTERM, signal.SIGINT):
            if number == signal.SIGHUP:
                self._reload()
            elif number == signal.SIGUSR1:
                self._requested = True
            # Repeated until a sweep begins, so that a request during one is not dropped.
            if self._requested and not self._sweeping.locked():
                self._scheduler.modify_job(_SWEEP, next_run_time=datetime.now(UTC))
            self._feed_watchdog()
        self._stop()

    def _next_signal(self) -> int | None:
        wait = min(1.0, (self._notifier.watchdog_seconds or 4) / 4)
        with contextlib.suppress(queue.Empty):
            return self._inbox.get(timeout=0.05 if self._requested else wait)
        return None

    def _feed_watchdog(self) -> None:
        if limit := self._notifier.watchdog_seconds:
            stuck = (
                self._sweeping.locked() and time.monotonic() - self._control.last_beat > limit / 2
            )
            if not stuck:
                self._notifier.send("WATCHDOG=1")

    def _reload(self) -> None:
        self._notifier.send("RELOADING=1")
        old = self._config
        try:
            new = _load(self._option)
            if new.metrics.listen.endpoint != old.metrics.listen.endpoint:
                self._move_server(old, new)
        except JanitorError as error:
            self._metrics.count_error("config")
            self._log.error("reload failed; the old configuration stays in force", error=str(error))
        else:
            self._config = new
            self._metrics.set_mode(new.mode)
            if new.interval.seconds != old.interval.seconds:
                self._scheduler.reschedule_job(
                    _SWEEP, trigger="interval", seconds=new.interval.seconds
                )
            self._log.info("reloaded", mode=str(new.mode), interval=str(new.interval))
        self._notifier.send("READY=1")

    def _move_server(self, old: Config, new: Config) -> None:
        """The old one closes first, since the new address may share its port."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
        try:
            self._server = self._metrics.serve(new.metrics.listen)
        except JanitorError:
            self._server = self._metrics.serve(old.metrics.listen)
            raise

    def _stop(self) -> None:
        self._notifier.send("STOPPING=1")
        self._control.stopping = True
        self._scheduler.shutdown(wait=False)
        if not self._sweeping.acquire(timeout=STOP_SECONDS):
            self._log.warning("stopped during a sweep; the next start finishes or undoes it")
            os._exit(0)
        if self._kept:
            self._kept.schedd.close()
        self._sweeping.release()
        self._log.info("stopped")

    def _sweep(self) -> None:
        """In the scheduler's thread, which must never call the scheduler."""
        self._control.beat()
        with self._sweeping:
            self._requested = False
            if self._control.stopping:
                return
            config = self._config
            try:
                self._sweep_once(config)
            except Exception:
                self._metrics.count_crash()
                self._log.exception("sweep", result="failure")
            if config.metrics.textfile:
                try:
                    self._metrics.write(config.metrics.textfile)
                except JanitorError as error:
                    self._metrics.count_error("metrics")
                    self._log.error("error", detail=str(error))

    def _kept_for(self, config: Config) -> _Kept:
        if self._kept is None or self._kept.config is not config:
            if self._kept:
                self._kept.schedd.close()
            self._kept = _Kept(config, self._control)
        return self._kept

    def _sweep_once(self, config: Config) -> None:
        with contextlib.ExitStack() as stack:
            try:
                # A commit locks for itself. A dry run creates nothing, not even state_dir.
                if config.mode is Mode.DRY_RUN and os.access(config.state_dir, os.R_OK):
                    stack.enter_context(locked(config.state_dir))
            except JanitorError as error:
                done = sweep.Sweep(config.mode, config.policy.action, failure=error)
            else:
                kept = self._kept_for(config)
                kept.schedd.refresh()
                done = sweep.run(config, kept.schedd, self._control, config.mode, cache=kept.cache)
        self._metrics.record(done, self._control)
        self._journal.record(done)
        gain = f"{human_size(done.gain)} {'swept' if config.mode is Mode.COMMIT else 'reclaimable'}"
        self._notifier.send(f"STATUS={config.mode}: last sweep {result_of(done)}, {gain}")
