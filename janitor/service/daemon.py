"""`janitor serve`. The main thread takes signals and feeds the watchdog; APScheduler sweeps."""

import contextlib
import os
import queue
import signal
import threading
import time
from pathlib import Path

import structlog

from janitor import __version__, sweep
from janitor import config as configuration
from janitor.condor.queue import ScheddQueue, check_rules
from janitor.config import Address, Config, Mode
from janitor.control import Control
from janitor.errors import ConfigError, JanitorError
from janitor.service import endpoint, textfile, turns
from janitor.service.journal import Journal
from janitor.service.metrics import Metrics, result_of
from janitor.service.notify import Notifier
from janitor.service.schedule import Schedule
from janitor.sweep.publish import publish
from janitor.units import human_size
from janitor.walk.cache import Cache

# Then it exits regardless. Every step survives a kill, so the next start puts things right.
STOP_SECONDS = 8


def _load(option: Path | None) -> Config:
    config = configuration.load(configuration.locate(option))
    check_rules(config)
    return config


class _Kept:
    """What sweeps share for as long as one configuration is in force."""

    def __init__(self, config: Config, control: Control) -> None:
        self.config = config
        self.schedd = ScheddQueue(config, control)
        self.cache = Cache()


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
        self._ending = False
        self._kept: _Kept | None = None  # used under that lock only
        self._metrics = Metrics(self._config.mode)
        if path := textfile.path_for(self._config):
            self._metrics.resume(path)
        self._metrics.count_start()
        self._server = self._metrics.serve(self._config.metrics.listen)
        self._schedule = Schedule(self._sweep, self._config.interval.seconds)

    def run(self) -> None:
        config = self._config
        self._log.info(
            "started",
            version=__version__,
            mode=str(config.mode),
            interval=str(config.interval),
            metrics=str(config.metrics.listen),
        )
        self._write_metrics(config)  # A start shows even if its first sweep never ends.
        self._schedule.start()
        self._notifier.send("READY=1")
        while (number := self._next_signal()) not in (signal.SIGTERM, signal.SIGINT):
            if number == signal.SIGHUP:
                self._reload()
            elif number == signal.SIGUSR1:
                self._requested = True
            # Repeated until a sweep begins, so that a request during one is not dropped.
            if self._requested and not self._sweeping.locked():
                self._schedule.sweep_in(0)
            self._schedule.follow_clock()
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
        try:
            path = configuration.locate(self._option)
            if path and path.is_fifo():  # Opening it could wait for ever.
                raise ConfigError(f"{path} is a pipe, which cannot be read again.")
            new = _load(self._option)
            self._move_server(new.metrics.listen)
        except Exception as error:  # A reload never ends the service, not even by a bug.
            self._metrics.count_error("config")
            self._log.error(
                "reload failed; the old configuration stays in force",
                error=str(error) if isinstance(error, JanitorError) else repr(error),
            )
        else:
            changed, self._config = new != self._config, new
            if changed:
                self._cancel_sweep()
            self._metrics.set_mode(new.mode)
            self._schedule.set_interval(new.interval.seconds)
            self._log.info("reloaded", mode=str(new.mode), interval=str(new.interval))
        self._notifier.send("READY=1")

    def _cancel_sweep(self) -> None:
        """A sweep that began under the old configuration must not act on it. A new one follows."""
        if self._sweeping.locked():
            self._control.stopping = self._control.cancelled = True
            self._requested = True

    def _move_server(self, address: Address) -> None:
        """The old one closes first, since the new address may share its port."""
        if self._server and address.endpoint == self._config.metrics.listen.endpoint:
            return
        endpoint.stop(self._server)
        self._server = None
        try:
            self._server = self._metrics.serve(address)
        except JanitorError:
            self._server = self._metrics.serve(self._config.metrics.listen)
            raise

    def _stop(self) -> None:
        self._notifier.send("STOPPING=1")
        self._ending = True
        self._control.stopping = True
        self._schedule.stop()
        if not self._sweeping.acquire(timeout=STOP_SECONDS):
            self._log.warning("stopped during a sweep; the next start finishes or undoes it")
            os._exit(0)
        if self._kept:
            self._kept.schedd.close()
        self._sweeping.release()
        self._log.info("stopped")

    def _sweep(self) -> None:
        """In the scheduler's thread."""
        self._control.beat()
        with self._sweeping:
            self._requested = False
            # Cleared first, so that no stop and no reload from here on can be missed.
            self._control.stopping = self._control.cancelled = False
            if self._ending:
                return
            config = self._config
            try:
                self._sweep_once(config)
            except Exception:
                self._metrics.count_crash()
                self._log.exception("sweep", result="failure")
                self._write_metrics(config)

    def _write_metrics(self, config: Config) -> None:
        if path := textfile.path_for(config):
            try:
                self._metrics.write(path)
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
        kept = self._kept_for(config)
        try:
            with turns.taken(config):
                kept.schedd.refresh()
                done = sweep.run(
                    config,
                    kept.schedd,
                    self._control,
                    config.mode,
                    cache=kept.cache,
                    as_service=True,
                )
        except JanitorError as error:
            done = sweep.Sweep(config.mode, config.policy.action, failure=error)
        self._metrics.record(done, self._control)
        self._publish(done, kept)
        self._write_metrics(config)
        self._journal.record(done)
        gain = f"{human_size(done.gain)} {'swept' if config.mode is Mode.COMMIT else 'reclaimable'}"
        self._notifier.send(f"STATUS={config.mode}: last sweep {result_of(done)}, {gain}")

    def _publish(self, done: sweep.Sweep, kept: _Kept) -> None:
        """A failure reaches the log as one of the sweep's notices."""
        published = publish(done, kept.config, kept.schedd)
        self._metrics.count_edits(published.edits, published.deferred)
        if published.failure and not self._control.stopping:
            self._metrics.count_error("publish")
        if published.edits:
            self._log.info(
                "published", sweep=done.id, edits=published.edits, deferred=published.deferred
            )
