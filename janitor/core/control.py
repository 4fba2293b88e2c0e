"""Lets a long operation show its progress, and lets other code ask it to stop."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from janitor.core.errors import StoppedError

T = TypeVar("T")


class Control:
    def __init__(self) -> None:
        # These flags are plain attributes, with no lock, because signal handlers set them.

        # If this is set, no new move of files begins. A move that has begun may still finish.
        self.stopping = False
        # If this is set as well as `stopping`, a move that has begun is undone.
        self.cancelled = False
        self.last_beat = time.monotonic()

    def beat(self) -> None:
        """Records that the work is making progress. The service's watchdog checks this time."""
        self.last_beat = time.monotonic()

    def proceed(self) -> None:
        """Raises StoppedError if a stop was requested. Call it wherever stopping is safe."""
        self.beat()
        if self.stopping or self.cancelled:
            raise StoppedError

    def track(self, items: Sequence[T], label: str) -> Iterator[T]:
        """Yields the items. Before each item, it checks for a stop and shows the progress."""
        for done, item in enumerate(items):
            self.proceed()
            self.show(label, done, len(items))
            yield item

    def show(self, label: str, done: int, total: int) -> None:
        """Does nothing here. The subclass for terminals draws a progress bar."""
