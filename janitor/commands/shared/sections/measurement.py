"""What every report on the whole spool says: its source, the volumes, and what went wrong."""

from typing import Annotated, Self

from msgspec import Struct

from janitor.commands.shared.output.result import Space, TextOnly, converted, each
from janitor.commands.shared.output.terminal import Page
from janitor.condor.queue import HostQueue
from janitor.core import JobId, Source
from janitor.core.units import human_size
from janitor.inventory.usage import Usage
from janitor.spool.reserve import Reserve
from janitor.spool.roots import NEARLY_FULL_PERCENT, Volume

_SOURCES = {
    Source.QUEUE_LOG: "The schedd does not answer, so janitor used the job queue log instead.",
    Source.DISK: "The schedd does not answer, and janitor cannot read the job queue log. So this "
    "report uses the owners of the directories, and each age is that of the newest file.",
}


class Disk(Struct, frozen=True):
    path: str
    free_bytes: int
    volume_bytes: int
    free_inodes: int
    volume_inodes: int

    @classmethod
    def of(cls, volume: Volume) -> Self:
        return cls(volume.root, volume.free, volume.size, volume.free_inodes, volume.inodes)


class QueueLog(Struct, frozen=True):
    path: str
    bytes: int | None
    own_volume: Annotated[Volume | None, converted(Disk.of)]


class SetAside(Struct, frozen=True):
    path: str
    wanted_bytes: int
    amount: Space

    @classmethod
    def of(cls, reserve: Reserve) -> Self:
        return cls(reserve.path, reserve.wanted, reserve.amount)


class Measurement(Struct, frozen=True):
    source: Source
    roots: Annotated[list[Volume], each(Disk.of)]
    queue_log: QueueLog
    reserves: Annotated[list[Reserve], each(SetAside.of)]
    unmeasured: list[JobId]
    notices: list[str]
    errors: list[str]
    usage: TextOnly[Usage]

    @classmethod
    def of(cls, usage: Usage) -> Self:
        log = usage.queue_log
        return cls(
            source=usage.survey.queue.source,
            roots=usage.volumes,
            queue_log=QueueLog(log.path, log.size, log.own_volume),
            reserves=usage.reserves,
            unmeasured=sorted(usage.inventory.unmeasured()),
            notices=usage.notices,
            errors=usage.errors,
            usage=usage,
        )


def unknown_attributes(queue: HostQueue) -> list[str]:
    """A notice for each attribute in --constraint that may be a typing mistake."""
    names = queue.unknown_attributes
    return [f"--constraint names {name}, an attribute that no job has." for name in names]


def source(page: Page, of: Source) -> None:
    if of in _SOURCES:
        page.line((_SOURCES[of], "yellow"))


def volumes(page: Page, found: Measurement) -> None:
    for volume in found.usage.all_volumes:
        what = "" if volume in found.roots else " (holds the job queue log)"
        room = f"{human_size(volume.free)} free of {human_size(volume.size)}"
        text = f"{volume.root}{what}: {room} ({volume.percent_full}% full)"
        if volume.is_short_of_inodes or volume.percent_of_inodes >= NEARLY_FULL_PERCENT:
            left = f"{volume.free_inodes:,} of {volume.inodes:,} are free"
            text += f". It is running out of inodes: {left}. Each file or directory needs one."
        page.line(text)
