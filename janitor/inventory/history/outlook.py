"""How fast each volume fills, when it will be full, and who causes that."""

import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from janitor.core import Kind, Source
from janitor.core.units import DAY, HOUR
from janitor.inventory.database import as_stored
from janitor.inventory.history import store, trend
from janitor.inventory.history.comparison import Account, Comparison, Sample, samples_before
from janitor.inventory.history.store import ForbiddenError, HistoryError
from janitor.inventory.history.trend import Point, Room
from janitor.inventory.rows import Sort
from janitor.inventory.usage import Usage
from janitor.spool.roots import Volume

WEEK = 7 * DAY
OUTSIDE = "outside"  # The kind of what lies on the volume, but not in the spool.
MOST_OWNERS = 10
MOST_CLUSTERS = 100
_NEVER = 3650 * DAY
_NOTABLE_SHARE = 0.1
_FIGURE = {Sort.SIZE: "allocated", Sort.FILES: "inodes"}


class Grower(Struct, frozen=True):
    """An owner, a cluster, or files of no job."""

    per_second: float
    share: float  # Of all that grew on the volume.
    owner: str = ""
    cluster: int | None = None
    kind: str = ""  # For files of no job: a Kind, or OUTSIDE.
    path: str = ""  # For those in the spool, the one that grew most.


class Forecast(Struct, frozen=True):
    volume: Volume
    sort: Sort  # Whether all rates are of bytes or of inodes.
    time: float
    seconds: float  # The rate is the average over this long.
    per_second: float  # Negative if the volume is emptying.
    full_at: float | None  # None unless it grows steadily. It is `time` if the volume is full.
    # Fastest first. They are empty unless the whole spool was measured.
    owners: list[Grower] = []
    clusters: list[Grower] = []
    no_job: list[Grower] = []

    def is_full_within(self, seconds: float) -> bool:
        return self.full_at is not None and self.full_at - self.time <= seconds

    @property
    def causes(self) -> list[Grower]:
        """The owners and the files of no job that have enough of the growth to be named."""
        notable = (each for each in self.owners + self.no_job if each.share >= _NOTABLE_SHARE)
        return sorted(notable, key=lambda each: -each.share)

    def clusters_of(self, owner: str) -> list[Grower]:
        """Without those that grow far more slowly than the owner's fastest."""
        own = [each for each in self.clusters if each.owner == owner]
        return [each for each in own if each.share >= own[0].share * _NOTABLE_SHARE]


class Outlook(Struct, frozen=True):
    # One for the bytes of each volume that the history knows. If its inodes will run out first,
    # and within a week, another one follows for those.
    forecasts: list[Forecast] = []
    problem: str = ""  # Why there are none. Empty if this account just may not read the history.

    def of(self, volume: Volume, sort: Sort | None = None) -> Forecast | None:
        """Without `sort`, it is that for whatever will run out first."""
        found = (each for each in reversed(self.forecasts) if each.volume.device == volume.device)
        return next((each for each in found if sort in (None, each.sort)), None)

    @property
    def is_about_inodes(self) -> bool:
        return any(each.sort is Sort.FILES for each in self.forecasts)


def find(usage: Usage, state_dir: Path, whole: bool = True) -> Outlook:
    """Call this right after measuring. `whole` says that `usage` is of the whole spool."""
    now = time.time()
    try:
        with store.reading(state_dir) as db:
            samples = samples_before(db, now)
            found = [each for v in usage.all_volumes for each in _forecasts(db, v, now)]
            # Without the jobs' ads, the owners' names may not be those in the history.
            if whole and not usage.unseen and usage.survey.queue.source is not Source.DISK:
                present = Comparison(db, usage.inventory, usage.all_volumes)
                return Outlook([_with_causes(db, *each, present, samples) for each in found])
            return Outlook([forecast for forecast, _ in found])
    except ForbiddenError:
        return Outlook()
    except HistoryError as error:
        return Outlook(problem=str(error))


def _points(db: sqlite3.Connection, volume: Volume, sort: Sort, now: float) -> list[Point]:
    query = f"""SELECT time, {"used" if sort is Sort.SIZE else "inodes"} FROM volumes
        WHERE root = CAST(? AS TEXT) AND time < ? ORDER BY time"""
    return [Point(*row) for row in db.execute(query, (as_stored(volume.root), now))]


def _forecasts(
    db: sqlite3.Connection, volume: Volume, now: float
) -> Iterator[tuple[Forecast, Point]]:
    """Each comes with the point from which its rate counts."""
    soonest = now + WEEK
    for sort in (Sort.SIZE, Sort.FILES):
        if not (past := _points(db, volume, sort, now)):
            return
        room = Room.of(volume, sort)
        present = Point(now, room.used)
        steady = trend.find([*past, present], room)
        an_hour_ago = min(past, key=lambda point: abs(now - HOUR - point.time))
        start, end = steady or (an_hour_ago, present)
        rate, full_at = trend.rate(start, end), None
        if steady and room.size and room.free < rate * _NEVER:
            full_at = now if room.is_full else now + room.free / rate
        if sort is Sort.SIZE or (full_at and full_at < soonest):
            yield Forecast(volume, sort, now, end.time - start.time, rate, full_at), start
        soonest = min(soonest, full_at or soonest)


def _with_causes(
    db: sqlite3.Connection,
    forecast: Forecast,
    start: Point,
    present: Comparison,
    samples: list[Sample],
) -> Forecast:
    volume, sort = forecast.volume, forecast.sort
    used_at = dict(_points(db, volume, sort, forecast.time))
    if not (known := [sample for sample in samples if sample.time in used_at]):
        return forecast
    sample = ([each for each in known if each.time <= start.time] or known[:1])[-1]
    grown = _growing(present, sample, forecast, Room.of(volume, sort).used - used_at[sample.time])
    if not (total := sum(grown.values())):
        return forecast
    # A burst can have begun long after the sample, and then only the volume's rate is up to date.
    rate = max(total / (forecast.time - sample.time), forecast.per_second)

    def grower(size: int, account: Account, cluster: int | None = None, path: str = "") -> Grower:
        owner = "" if account.kind else account.owner
        return Grower(rate * size / total, size / total, owner, cluster, account.kind, path)

    fastest = sorted(grown, key=lambda account: (-grown[account], account))
    owners = [account for account in fastest if not account.kind][:MOST_OWNERS]
    no_job = [account for account in fastest if account.kind]
    accounts = [account for account in owners + no_job if account.kind != OUTSIDE]
    present.compare_items(present.grown_since(samples[-1]).keys() & accounts)
    items = db.execute(f"""
        SELECT account, cluster, path, sum({_FIGURE[sort]}) AS grown
        FROM ({present.changes_since(sample, accounts)})
        GROUP BY account, cluster, path HAVING grown > 0 ORDER BY grown DESC, cluster""")
    clusters: list[Grower] = []
    paths: dict[Account, str] = {}
    for number, cluster, path, size in items:
        if (account := present.accounts[number]).kind:
            paths.setdefault(account, path)
        elif len(clusters) < MOST_CLUSTERS:
            clusters.append(grower(min(size, grown[account]), account, cluster))
    return replace(
        forecast,
        owners=[grower(grown[account], account) for account in owners],
        clusters=sorted(clusters, key=lambda each: -each.share),
        no_job=[grower(grown[each], each, path=paths.get(each, "")) for each in no_job],
    )


def _growing(
    present: Comparison, sample: Sample, forecast: Forecast, in_all: int
) -> dict[Account, int]:
    """By how much each account has grown, and the volume outside the spool."""
    volume = forecast.volume
    grown = {
        account: getattr(total, _FIGURE[forecast.sort])
        for account, total in present.grown_since(sample).items()
        if account.root == volume.root
    }
    grown[Account(volume.root, "", OUTSIDE)] = in_all - sum(grown.values())
    # What only moved from the jobs to the quarantine has filled nothing.
    left_jobs = sum(size for account, size in grown.items() if size < 0 and not account.kind)
    for account in grown:
        if account.kind == Kind.QUARANTINE:
            grown[account] += left_jobs
    # The reserve is made once, and does not go on growing.
    return {each: size for each, size in grown.items() if size > 0 and each.kind != Kind.RESERVE}
