"""Sets the metrics for the limits, the ceiling and the reserve."""

import threading
from collections.abc import Sequence
from itertools import groupby, islice

from janitor.core.limits import Allowance
from janitor.core.text import printable
from janitor.limits.excess import Excess
from janitor.service.catalogue import Catalogue
from janitor.spool import reserve
from janitor.spool.reserve import Reserve

TOP_LIMITS = 10


class LimitMetrics:
    def __init__(self, catalogue: Catalogue, lock: threading.RLock) -> None:
        self._all = catalogue
        self._lock = lock

    def clear(self) -> None:
        """For the standby host of a failover pair, which keeps neither limits nor a reserve."""
        self.set_configured(False)
        self.set_allowances([])
        self.set_reserves([])
        self.set_excesses([])
        self.set_held_by_ceiling(0, 0)

    def set_configured(self, configured: bool) -> None:
        self._all.limits_configured.set(configured)
        if not configured:
            self.set_in_force(False)
            self.set_waiting(0)

    def set_in_force(self, in_force: bool) -> None:
        self._all.limits_in_force.set(in_force)

    def set_allowances(self, least_room_first: Sequence[Allowance]) -> None:
        with self._lock:
            self._all.limit.clear()
            self._all.limit_used.clear()
            for each in least_room_first[:TOP_LIMITS]:
                if each.limit is not None:
                    self._all.limit.labels(printable(each.name)).set(each.limit)
                    self._all.limit_used.labels(printable(each.name)).set(each.used)

    def set_waiting(self, jobs: int) -> None:
        self._all.waiting.set(jobs)

    def set_excesses(self, found: Sequence[Excess]) -> None:
        with self._lock:
            self._all.excess.clear()
            for limit, some in groupby(found, lambda each: each.limit):
                for each in islice(some, TOP_LIMITS):
                    names = printable(each.name), printable(each.owner)
                    self._all.excess.labels(limit, *names).set(each.size)

    def set_reserves(self, volumes: list[Reserve]) -> None:
        with self._lock:
            for gauge in (self._all.reserve, self._all.reserve_wanted, self._all.reserve_needed):
                gauge.clear()
            for each in reserve.in_use(volumes):
                directory = printable(each.directory)
                self._all.reserve.labels(directory).set(each.amount.allocated)
                self._all.reserve_wanted.labels(directory).set(each.wanted)
                self._all.reserve_needed.labels(directory).set(each.needed)

    def set_held_by_ceiling(self, held: int, releasable: int) -> None:
        with self._lock:
            self._all.ceiling_held.set(held)
            self._all.ceiling_releasable.set(releasable)
