"""Fits a report on one screen, by printing its less important sections in a short form."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from janitor.commands.shared.output.terminal import SCREEN, WIDTH, Page

Writer = Callable[[Page], None]


class Section(NamedTuple):
    full: Writer
    short: Writer | None = None  # Without this, the section is always printed in full.
    rank: int | None = None  # The lowest gets room first. With None, only --verbose prints it all.


def _height(writers: Sequence[Writer]) -> int:
    draft = Page(WIDTH)  # So that a report has the same words on any terminal.
    for writer in writers:
        writer(draft)
    return draft.height


def write(page: Page, sections: Sequence[Section], verbose: bool) -> None:
    chosen = [each.full if verbose else each.short or each.full for each in sections]
    ranked = sorted((s.rank, index) for index, s in enumerate(sections) if s.rank is not None)
    for _, index in () if verbose else ranked:
        longer = [*chosen[:index], sections[index].full, *chosen[index + 1 :]]
        if _height(longer) <= SCREEN:
            chosen = longer
    for writer in chosen:
        writer(page)
