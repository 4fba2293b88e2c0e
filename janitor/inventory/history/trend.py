"""Whether a volume's past use shows that it is filling, and how fast.

The trend is the shortest time up to now in which the use grew by much, grew throughout, and has not
stopped growing. So a burst shows within seconds, a slow fill within hours, and one step never.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

from janitor.core.units import DAY, HOUR, MINUTE
from janitor.inventory.rows import Sort
from janitor.spool.roots import Volume

_SHORT_SECONDS = 20  # A shorter time gives an unsteady rate, so it is the last choice.
_LONGEST_SECONDS = 30 * DAY


class Point(NamedTuple):
    time: float
    used: int


class Room(NamedTuple):
    """A volume's bytes, or its inodes."""

    used: int
    free: int
    size: int
    least: int  # A smaller change means nothing.

    @classmethod
    def of(cls, volume: Volume, sort: Sort) -> Self:
        if sort is Sort.FILES:
            return cls(volume.used_inodes, volume.free_inodes, volume.inodes, 100)
        return cls(volume.used, volume.free, volume.size, 10**6)

    @property
    def is_full(self) -> bool:
        return self.size > 0 and self.free <= max(self.least, self.size / 1000)


def rate(first: Point, last: Point) -> float:
    return (last.used - first.used) / (last.time - first.time)


def find(points: Sequence[Point], room: Room) -> tuple[Point, Point] | None:
    """The start and the end of the trend. `points` are in order, and the last is the present."""
    much = max(room.least, room.free / 100)
    if room.is_full:
        # It can grow no more, so the question is what filled it.
        much = max(room.least, room.size / 100)
        while len(points) > 1 and abs(room.used - points[-2].used) < much / 10:
            points = points[:-1]
    end = points[-1]
    starts = [n for n, point in enumerate(points) if 0 < end.time - point.time <= _LONGEST_SECONDS]
    short = [n for n in starts if end.time - points[n].time < _SHORT_SECONDS]
    for n in [*reversed(starts[: len(starts) - len(short)]), *short]:
        span = points[n:]
        if (
            end.used - span[0].used >= much
            and _grew_throughout(span)
            and not _has_stopped(span)
            and not _is_usual(points, span[0], room)
        ):
            return span[0], end
    return None


def _grew_throughout(span: Sequence[Point]) -> bool:
    """Whether both halves have at least half the rate, as far as the points can tell."""
    start, end = span[0], span[-1]
    inner = [point for point in span[1:] if end.time - point.time >= (end.time - start.time) / 20]
    if not inner:
        return True
    middle = min(inner, key=lambda point: abs(point.time - (start.time + end.time) / 2))
    return min(rate(start, middle), rate(middle, end)) >= rate(start, end) / 2


def _has_stopped(span: Sequence[Point]) -> bool:
    """Whether it has now paused for much longer than it ever did in this time."""
    slow, pauses = rate(span[0], span[-1]) / 4, [0.0]
    for before, after in pairwise(span):
        if rate(before, after) < slow:
            pauses[-1] += after.time - before.time
        else:
            pauses.append(0)
    _, *earlier, present = pauses  # The first one came before the growth began.
    growing = span[-1].time - span[0].time - sum(pauses)
    return present > max(2 * max(earlier, default=0), growing / 20, MINUTE)


def _is_usual(points: Sequence[Point], start: Point, room: Room) -> bool:
    """A busy volume goes up and down. A mild rise to a level that it had lately is no news."""
    end = points[-1]
    is_mild = end.used - start.used < room.free / 10 and rate(start, end) * 6 * HOUR < room.free
    lately = (p for p in points if start.time - 7 * DAY < p.time < (start.time + end.time) / 2)
    return is_mild and any(point.used >= end.used for point in lately)
