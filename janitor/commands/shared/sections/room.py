"""Whether the schedd has room to start, once the reserves are released."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct, field

from janitor.commands.shared.output.result import TextOnly
from janitor.commands.shared.output.terminal import Page
from janitor.core.units import human_size
from janitor.spool.reserve import Reserve


class Room(Struct, frozen=True):
    path: str
    room: int = field(name="room_bytes")
    needed: int = field(name="needed_bytes")
    missing: int = field(name="missing_bytes")
    reserve: TextOnly[Reserve]

    @classmethod
    def of(cls, reserve: Reserve) -> Self:
        return cls(reserve.directory, reserve.room, reserve.needed, reserve.missing, reserve)


def write(page: Page, volumes: Sequence[Room]) -> None:
    for each in volumes:
        when = "Once the reserve is released, " if each.reserve.amount.files else ""
        verdict = "That is enough."
        if each.missing:
            at_least = "At least " if each.reserve.kept_for_root is None else ""
            verdict = f"{at_least}{human_size(each.missing)} is still missing."
        if each.missing > each.needed:
            verdict += (
                " The file system keeps some space for root. That space is used up too, and freed "
                "space goes there first."
            )
        page.paragraph(
            f"{when}{each.path} has {human_size(each.room)} free. The schedd needs "
            f"{human_size(each.needed)} there to start. {verdict}",
            2,
        )
