"""The main loop of `janitor serve`.

The main thread handles signals, and tells systemd's watchdog that the service is alive. Sweeps run
in a second thread, which APScheduler starts.
"""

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
from janitor.condor.queue import ScheddQueue
from janitor.condor.without_schedd import check_rules
from janitor.config import Config, Mode
from janitor.core.control import Control
from janitor.core.errors import ConfigError, JanitorError
from janitor.core.units import human_size
from janitor.inventory import shared_copy
from janitor.inventory.database import Inventory
from janitor.inventory.running_service import Announcement
from janitor.inventory.survey import lost_log
from janitor.service import endpoint, reloading, textfile, turns
from janitor.service.historian import Historian
from janitor.service.journal import Journal
from janitor.service.limit_keeper import LimitKeeper
from janitor.service.metrics import Metrics, result_of
from janitor.service.notify import Notifier
from janitor.service.recounts import LOOK_SECONDS
from janitor.service.schedule import Schedule

# How long the service waits for a sweep to stop before it exits anyway. Exiting is safe at every
# step of a sweep, because the next start finishes or undoes the interrupted work.
STOP_SECONDS = 8


def _load(path: Path | None) -> Config:
    config = configuration.load(path)
    check_rules(config)
    return config


class _SharedState:
    """The connection to the schedd and the inventory, which sweeps reuse until the next reload."""

    def __init__(self, config: Config, control: Control, metrics: Metrics) -> None:
        self.config = config
        self.schedd = ScheddQueue(config, control)
        self.inventory = Inventory(is_kept=True)
        self.limits = LimitKeeper(config, self.schedd, self.inventory, control, metrics)


class Daemon:
    def __init__(self, option: Path | None) -> None:
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            signal.signal(number, lambda received, _: self._signals.put(received))
        self._log = structlog.get_logger()
        self._notifier = Notifier()
        self._option = option
        self._path = configuration.locate(option)
        self._config = _load(self._path)
        self._control = Control()
        self._journal = Journal()
        self._historian = Historian()
        self._sweeping = threading.Lock()
        self._requested = False
        self._ending = False
        self._next_look = time.monotonic() + LOOK_SECONDS
        self._shared: _SharedState | None = None  # Use this only while holding `_sweeping`.
        self._metrics = Metrics(self._config.mode)
        if path := textfile.path_for(self._config):
            self._metrics.resume(path)
        self._metrics.count_start()
        self._port = endpoint.Port(self._metrics.registry, self._config.metrics.listen)
        self._announcement, self._announcing = Announcement(), threading.Lock()
        self._schedule = Schedule(self._sweep, self._config.interval.seconds)

    def run(self) -> None:
        config = self._config
        self._announce()
        self._log.info(
            "started",
            version=__version__,
            mode=str(config.mode),
            interval=str(config.interval),
            metrics=str(config.metrics.listen),
        )
        # This records the start in the metrics file even if the first sweep never ends.
        self._write_metrics(config)
        self._schedule.start()
        self._notifier.send("READY=1")
        while (number := self._next_signal()) not in (signal.SIGTERM, signal.SIGINT):
            if number == signal.SIGHUP:
                self._reload()
            elif number == signal.SIGUSR1:
                self._requested = True
            # `_requested` stays set until a sweep begins. A request that arrives during a sweep is
            # therefore not lost, and starts another sweep afterwards.
            if self._requested and not self._sweeping.locked():
                self._schedule.sweep_in(0)
            if self._port.problem and self._port.try_again():
                self._announce()
                self._log.info("serving metrics", metrics=str(self._port.address))
            self._look_after_limits()
            self._schedule.follow_clock()
            self._feed_watchdog()
        self._stop()

    def _announce(self) -> None:
        with self._announcing:
            port = None if self._port.problem else self._port.address.endpoint
            self._announcement.update(self._path, self._config, port, lost_log.WATCH.lost_log_of)

    def _next_signal(self) -> int | None:
        wait = min(1.0, (self._notifier.watchdog_seconds or 4) / 4)
        with contextlib.suppress(queue.Empty):
            return self._signals.get(timeout=0.05 if self._requested else wait)
        return None

    def _look_after_limits(self) -> None:
        if self._config.limits.refuses_submissions and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            self._schedule.run_between_sweeps(self._between_sweeps)

    def _feed_watchdog(self) -> None:
        """Tells systemd that the service is alive, unless a sweep has stopped making progress."""
        if limit := self._notifier.watchdog_seconds:
            stuck = (
                self._sweeping.locked() and time.monotonic() - self._control.last_beat > limit / 2
            )
            if not stuck:
                self._notifier.send("WATCHDOG=1")

    def _reload(self) -> None:
        self._notifier.send("RELOADING=1")
        problem = ""
        try:
            path = configuration.locate(self._option)
            if path and path.is_fifo():  # Opening a named pipe could block for ever.
                raise ConfigError(f"{path} is a pipe, which cannot be read again.")
            new = _load(path)
            self._port.move_to(new.metrics.listen)
        except Exception as error:  # Even a bug in the reload must not end the service.
            self._metrics.count_error("config")
            problem = str(error) if isinstance(error, JanitorError) else repr(error)
            self._announce()  # The port may have been lost in the attempt to move it.
            self._log.error("reload failed; the old configuration stays in force", error=problem)
        else:
            changed, self._config, self._path = new != self._config, new, path
            if changed:
                self._cancel_sweep()
                self._notifier.send(f"STATUS={new.mode}: reloaded, and waiting for the next sweep")
            self._metrics.set_mode(new.mode)
            self._schedule.set_interval(new.interval.seconds)
            self._announce()
            self._log.info("reloaded", mode=str(new.mode), interval=str(new.interval))
        self._notifier.send("READY=1")
        reloading.answer(problem)

    def _cancel_sweep(self) -> None:
        """Cancels any running sweep, which uses the old configuration, and requests a new one."""
        if self._sweeping.locked():
            self._control.stopping = self._control.cancelled = True
            self._requested = True

    def _stop(self) -> None:
        self._notifier.send("STOPPING=1")
        self._ending = True
        self._control.stopping = True
        self._schedule.stop()
        if not self._sweeping.acquire(timeout=STOP_SECONDS):
            self._log.warning("stopped during a sweep; the next start finishes or undoes it")
            os._exit(0)
        if self._shared:
            self._shared.schedd.close()
        self._sweeping.release()
        self._log.info("stopped")

    def _sweep(self) -> None:
        """Runs one sweep. The scheduler calls this in its own thread."""
        self._control.beat()
        with self._sweeping:
            self._requested = False
            # The flags are cleared before `_ending` and `_config` are read. In the other order, a
            # stop or a reload that came between the two steps would be missed.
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

    def _between_sweeps(self) -> None:
        """The scheduler calls this in the same thread as `_sweep`."""
        self._control.beat()
        with self._sweeping:
            config = self._config
            if self._control.stopping or not config.limits.refuses_submissions:
                return
            try:
                self._shared_state_for(config).limits.between_sweeps()
            except Exception:
                self._metrics.count_error("internal")
                self._log.exception("error", detail="Cannot update the limits.")

    def _write_metrics(self, config: Config) -> None:
        if path := textfile.path_for(config):
            try:
                self._metrics.write(path)
            except JanitorError as error:
                self._metrics.count_error("metrics")
                self._log.error("error", detail=str(error))

    def _shared_state_for(self, config: Config) -> _SharedState:
        if self._shared is None or self._shared.config is not config:
            if self._shared:
                self._shared.schedd.close()
            self._shared = _SharedState(config, self._control, self._metrics)
        return self._shared

    def _sweep_once(self, config: Config) -> None:
        shared = self._shared_state_for(config)
        shared.limits.before_sweep()
        try:
            with turns.take_turn(config):
                shared.schedd.refresh()
                done = sweep.run(
                    config,
                    shared.schedd,
                    self._control,
                    config.mode,
                    inventory=shared.inventory,
                    caller=sweep.Caller.SERVICE,
                )
        except JanitorError as error:
            done = sweep.Sweep(config.mode, config.policy.action, failure=error)
        self._announce()
        if problem := self._port.problem:
            self._metrics.count_error("metrics")
            self._log.error("error", detail=f"{problem} janitor sweeps, and keeps trying the port.")
        if done.usage:
            self._metrics.record_growth(self._historian.after_sweep(done.usage, config.state_dir))
        self._metrics.record(done)
        shared.limits.after_sweep(done)
        self._write_metrics(config)
        shared_copy.save(shared.inventory, config)
        self._journal.record(done)
        verb = "removed" if config.mode is Mode.COMMIT else "removable"
        going = f"{human_size(done.amount_going.size)} {verb}"
        self._notifier.send(f"STATUS={config.mode}: last sweep {result_of(done)}, {going}")
