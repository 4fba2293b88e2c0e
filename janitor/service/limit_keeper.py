"""The service's work for the limits and the reserve, after each sweep and between sweeps."""

import contextlib
import time

import structlog
from msgspec.structs import replace

from janitor import limits, sweep
from janitor.condor.queue import ScheddQueue
from janitor.config import Config, Mode
from janitor.core.control import Control
from janitor.core.errors import JanitorError, ScheddError, StandbyError
from janitor.inventory.database import Inventory
from janitor.limits import excess, reserve
from janitor.service import turns
from janitor.service.metrics import Metrics
from janitor.service.recounts import Recounts
from janitor.sweep import Sweep


class LimitKeeper:
    """It shares the queue and the inventory with the sweeps, so it must run in their thread."""

    def __init__(
        self,
        config: Config,
        queue: ScheddQueue,
        inventory: Inventory,
        control: Control,
        metrics: Metrics,
    ) -> None:
        self._config = config
        self._queue = queue
        self._inventory = inventory
        self._control = control
        self._metrics = metrics
        self._recounts = Recounts(config)
        self._free_before: dict[str, int] = {}
        self._was_in_force: bool | None = None

    def before_sweep(self) -> None:
        self._free_before = self._recounts.free_space()

    def after_sweep(self, done: Sweep) -> None:
        config = self._config
        self._record(done)
        if isinstance(done.failure, StandbyError):
            self._metrics.limits.clear()
            return
        self._metrics.limits.set_configured(config.limits.refuses_submissions)
        if done.usage and not done.failure:
            with contextlib.suppress(JanitorError):
                found = excess.find(done.usage, config.limits, self._queue)
                self._metrics.limits.set_excesses(found)
                waiting = self._queue.waiting().jobs if config.limits.wait else []
                self._metrics.limits.set_waiting(len(waiting))
        if done.volumes:  # Otherwise HTCondor's configuration or the spool cannot be read.
            with contextlib.suppress(JanitorError, OSError):
                self._metrics.limits.set_reserves(reserve.find(config, self._queue.site()))
        if config.limits.refuses_submissions:
            schedd_is_down = isinstance(done.failure, ScheddError)
            self._note_whether_in_force(not schedd_is_down and self._is_in_force())

    def between_sweeps(self) -> None:
        """Measures the spool with a dry run, if that is due. The next sweep reports failures."""
        if not self._recounts.is_due():
            return
        config, queue, began = self._config, self._queue, time.monotonic()
        self.before_sweep()
        try:
            # A dry run opens jobs' directories, which would cancel the moves of a commit by hand.
            with turns.take_turn(replace(config, mode=Mode.DRY_RUN)):
                queue.refresh()
                queue.require_active_host()
                done = sweep.run(
                    config,
                    queue,
                    self._control,
                    Mode.DRY_RUN,
                    inventory=self._inventory,
                    caller=sweep.Caller.RECOUNT,
                )
        except JanitorError as error:
            done = Sweep(Mode.DRY_RUN, config.policy.action, failure=error)
        self._record(replace(done, seconds=time.monotonic() - began))

    def _record(self, done: Sweep) -> None:
        self._recounts.record(done, self._free_before)
        if done.usage:
            self._metrics.limits.set_allowances(done.usage.allowances)

    def _is_in_force(self) -> bool:
        try:
            found = self._queue.limits_in_schedd()
        except JanitorError:
            return False
        lacks_waiting = self._config.limits.wait and not found.makes_jobs_wait
        return limits.are_in_force(found, time.time()) and not lacks_waiting

    def _note_whether_in_force(self, in_force: bool) -> None:
        self._metrics.limits.set_in_force(in_force)
        if in_force != self._was_in_force:
            structlog.get_logger().info("limits", in_force=in_force)
        self._was_in_force = in_force
