"""When to measure the spool between two sweeps, so that the limits keep up with a burst.

Reading a volume's free space costs next to nothing, and measuring the spool does not. So the
service watches the free space, and measures only when that has changed enough to matter.
"""

import contextlib
import os
import time

from janitor.config import Config
from janitor.sweep import Sweep

LOOK_SECONDS = 2  # How often the service looks at the free space.
_SHARE_OF_LIMIT = 0.01  # A change matters if it is at least this share of the smallest limit.
_REST_FACTOR = 10  # After a count, the service waits this many times as long as the count took.
_REST_AFTER_FAILURE = 15


class Recounts:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._roots: list[str] = []
        self._free_before_count: dict[str, int] = {}
        self._smallest_limit = 0
        # These times are on the monotonic clock.
        self._not_before = 0.0
        self._figures_old_at = 0.0

    def is_due(self) -> bool:
        now = time.monotonic()
        if now < self._not_before:
            return False
        if now >= self._figures_old_at:
            return True  # Sweeps are failing for some reason, and the figures must not expire.
        before = self._free_before_count
        changes = [abs(free - before.get(root, 0)) for root, free in self.free_space().items()]
        return max(changes, default=0) > _SHARE_OF_LIMIT * self._smallest_limit

    def free_space(self) -> dict[str, int]:
        found = {}
        for root in self._roots:
            with contextlib.suppress(OSError):
                volume = os.statvfs(root)
                found[root] = volume.f_bavail * volume.f_frsize
        return found

    def record(self, done: Sweep, free_before: dict[str, int]) -> None:
        """Call this after each sweep and each count, with `free_space` from before it began."""
        now, limits = time.monotonic(), self._config.limits
        if done.failure:
            self._not_before = now + max(_REST_AFTER_FAILURE, _REST_FACTOR * done.seconds)
            return
        self._not_before = now + _REST_FACTOR * done.seconds
        self._figures_old_at = now + self._config.interval.seconds + 2 * LOOK_SECONDS
        self._roots = [volume.root for volume in done.volumes]
        free_after = {volume.root: volume.free for volume in done.volumes}
        self._free_before_count = free_after | free_before
        sizes = [size.bytes for size in (limits.owner, *limits.owners.values()) if size]
        if limits.keep_free:
            sizes += [limits.keep_free.of(volume.size) for volume in done.volumes]
        self._smallest_limit = min(filter(None, sizes), default=0)
