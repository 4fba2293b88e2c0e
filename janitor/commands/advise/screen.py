"""Fits a report on one screen, by printing its less important sections in a short form."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from janitor.commands.shared.output import layout
from janitor.commands.shared.output.terminal import WIDTH, Page

ROWS = 40
Writer = Callable[[Page], None]


class Section(NamedTuple):
    full: Writer
    short: Writer | None = None  # Without this, the section is always printed in full.
    rank: int | None = None  # The lowest gets room first. With None, only --verbose prints it all.


class _Draft(Page):
    def __init__(self, writers: Sequence[Writer]) -> None:
        super().__init__()
        self._width = WIDTH  # So that a report has the same words on any terminal.
        for write in writers:
            write(self)

    @property
    def rows(self) -> int:
        """A command is never wrapped, but the terminal gives it several rows."""
        lines = (each for line in self._lines for each in layout.wrapped(line, WIDTH))
        lengths = (sum(cell_len(text) for text, _ in line) for line in lines)
        return sum(max(1, math.ceil(length / WIDTH)) for length in lengths)


def write(page: Page, sections: Sequence[Section], verbose: bool) -> None:
    chosen = [each.full if verbose else each.short or each.full for each in sections]
    ranked = sorted((s.rank, index) for index, s in enumerate(sections) if s.rank is not None)
    for _, index in () if verbose else ranked:
        longer = [*chosen[:index], sections[index].full, *chosen[index + 1 :]]
        if _Draft(longer).rows <= ROWS:
            chosen = longer
    for writer in chosen:
        writer(page)
