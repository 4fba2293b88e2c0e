"""What every report on the whole spool says: its source, the volumes, and what went wrong."""

from typing import Annotated, Self

from msgspec import Struct, field

from janitor.commands.shared.output.result import Space, TextOnly, Time, each
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import growth
from janitor.condor.queue import HostQueue
from janitor.core import JobId, Source
from janitor.core.units import human_size
from janitor.inventory.history.outlook import Outlook
from janitor.inventory.rows import Sort
from janitor.inventory.usage import Usage
from janitor.spool.reserve import Reserve
from janitor.spool.roots import NEARLY_FULL_PERCENT, Volume

_SOURCES = {
    Source.QUEUE_LOG: "The schedd does not answer, so janitor used the job queue log instead.",
    Source.DISK: "The schedd does not answer, and janitor cannot read the job queue log. So this "
    "report uses the owners of the directories, and each age is that of the newest file.",
}
_UNKNOWN = Outlook()


class Disk(Struct, frozen=True):
    path: str
    free_bytes: int
    volume_bytes: int
    free_inodes: int
    volume_inodes: int
    growth_bytes_per_second: int | None
    full_at: Time[float | None]

    @classmethod
    def of(cls, volume: Volume, outlook: Outlook = _UNKNOWN) -> Self:
        of_bytes, first = outlook.of(volume, Sort.SIZE), outlook.of(volume)
        future = round(of_bytes.per_second) if of_bytes else None, first.full_at if first else None
        return cls(
            volume.root, volume.free, volume.size, volume.free_inodes, volume.inodes, *future
        )


class QueueLog(Struct, frozen=True):
    path: str
    bytes: int | None
    own_volume: Disk | None


class SetAside(Struct, frozen=True):
    path: str
    wanted_bytes: int
    amount: Space

    @classmethod
    def of(cls, reserve: Reserve) -> Self:
        return cls(reserve.path, reserve.wanted, reserve.amount)


class Measurement(Struct, frozen=True):
    source: Source
    disks: list[Disk] = field(name="roots")
    queue_log: QueueLog
    reserves: Annotated[list[Reserve], each(SetAside.of)]
    unmeasured: list[JobId]
    notices: list[str]
    errors: list[str]
    usage: TextOnly[Usage]
    outlook: TextOnly[Outlook]

    @property
    def roots(self) -> list[Volume]:
        return self.usage.volumes

    @classmethod
    def of(cls, usage: Usage, outlook: Outlook = _UNKNOWN) -> Self:
        log = usage.queue_log
        own_volume = Disk.of(log.own_volume, outlook) if log.own_volume else None
        return cls(
            source=usage.survey.queue.source,
            disks=[Disk.of(volume, outlook) for volume in usage.volumes],
            queue_log=QueueLog(log.path, log.size, own_volume),
            reserves=usage.reserves,
            unmeasured=sorted(usage.inventory.unmeasured()),
            notices=usage.notices,
            errors=usage.errors,
            usage=usage,
            outlook=outlook,
        )


def unknown_attributes(queue: HostQueue) -> list[str]:
    """A notice for each attribute in --constraint that may be a typing mistake."""
    names = queue.unknown_attributes
    return [f"--constraint names {name}, an attribute that no job has." for name in names]


def source(page: Page, of: Source) -> None:
    if of in _SOURCES:
        page.line((_SOURCES[of], "yellow"))


def fullest_first(usage: Usage) -> list[Volume]:
    return sorted(usage.all_volumes, key=lambda volume: -volume.highest_percent)


def volumes(page: Page, found: Measurement) -> None:
    """How full each volume is, and how fast it fills."""
    for volume in fullest_first(found.usage):
        what = "" if volume in found.roots else " (holds the job queue log)"
        room = f"{human_size(volume.free)} free of {human_size(volume.size)}"
        text = f"{volume.root}{what}: {room} ({volume.percent_full}% full)"
        is_short = volume.is_short_of_inodes or volume.percent_of_inodes >= NEARLY_FULL_PERCENT
        if is_short or found.outlook.of(volume, Sort.FILES):
            left = f"{volume.free_inodes:,} of {volume.inodes:,} are free"
            text += f". It is running out of inodes: {left}. Each file or directory needs one."
        page.line(text)
        if forecast := found.outlook.of(volume):
            growth.write(page, forecast)
    if found.outlook.problem:
        page.line(f"Growth is unknown. {found.outlook.problem}")
