"""How long work shows progress and is asked to stop."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from janitor.errors import StoppedError

T = TypeVar("T")


class Control:
    def __init__(self) -> None:
        # Plain attributes, because signal handlers set them.
        self.stopping = False  # No further move begins. One that has begun may end as planned.
        self.cancelled = False  # Set with `stopping`, this has such a move undone instead.
        self.last_beat = time.monotonic()

    def beat(self) -> None:
        self.last_beat = time.monotonic()

    def proceed(self) -> None:
        """Marks a point at which it is safe to stop."""
        self.beat()
        if self.stopping or self.cancelled:
            raise StoppedError

    def track(self, items: Sequence[T], label: str) -> Iterator[T]:
        for done, item in enumerate(items):
            self.proceed()
            self.show(label, done, len(items))
            yield item

    def show(self, label: str, done: int, total: int) -> None:
        """A terminal draws its progress bar here."""
