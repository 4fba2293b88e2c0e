"""The quarantine by owner, in `janitor usage`."""

from collections.abc import Sequence

from msgspec import Struct

from janitor.commands.shared.output.result import FilesAndSpace
from janitor.commands.shared.output.terminal import Page
from janitor.core import Amount
from janitor.core.units import human_size
from janitor.inventory import quarantined
from janitor.inventory.usage import Usage

_FEW_OWNERS = 3


class Quarantined(Struct, frozen=True):
    owner: str
    amount: FilesAndSpace


def by_owner(usage: Usage) -> list[Quarantined]:
    return [Quarantined(*each) for each in quarantined.by_owner(usage).items()]


def _cut(found: Sequence[Quarantined], most: int, others: str) -> list[Quarantined]:
    if len(found) <= most:
        return list(found)
    rest = Amount.sum(each.amount for each in found[most:])
    return [*found[:most], Quarantined(others.format(len(found) - most), rest)]


def line(page: Page, found: Sequence[Quarantined]) -> None:
    shown = _cut(found, _FEW_OWNERS, "{:,} more")
    if parts := [f"{human_size(each.amount.on_disk)} from {each.owner}" for each in shown]:
        page.line(f"The quarantine holds {', '.join(parts)}.")


def table(page: Page, found: Sequence[Quarantined], most: int) -> None:
    if found:
        page.heading("In the quarantine, apart from what the owners' jobs hold")
        page.table(
            ["owner", ">size", ">files"],
            (
                [each.owner, human_size(each.amount.on_disk), f"{each.amount.files:,}"]
                for each in _cut(found, most, "({:,} more)")
            ),
        )
