"""The result of `janitor reserve release`, and its text."""

from typing import Self

from msgspec import Struct

from janitor.commands.shared.output.result import Result, Space, TextOnly, partial_if
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import room
from janitor.core.units import human_size
from janitor.limits.reserve import Released


class Deleted(Struct, frozen=True):
    path: str
    amount: Space


class Release(Result, frozen=True):
    released: list[Deleted]
    freed_bytes: int
    room_to_start: list[room.Room]
    errors: list[str]
    start: TextOnly[str]  # The command that starts the schedd.

    @classmethod
    def of(cls, done: Released, start: str) -> Self:
        return cls(
            released=[Deleted(path, amount) for path, amount in done.freed.items()],
            freed_bytes=sum(amount.allocated for amount in done.freed.values()),
            room_to_start=[room.Room.of(volume) for volume in done.volumes],
            errors=done.errors,
            start=start,
            exit_code=partial_if(done.errors),
        )


def write(page: Page, done: Release) -> None:
    for file in done.released:
        page.line(
            (f"Released {human_size(file.amount.allocated)} by deleting {file.path}.", "bold")
        )
    if not done.released:
        page.line(("There is no reserve to release.", "bold"))
    room.write(page, done.room_to_start)
    if any(each.missing for each in done.room_to_start):
        page.line("`janitor advise` shows what else would free space.")
    elif done.start:
        page.line("If the schedd is down, start it:")
        page.command(done.start)
