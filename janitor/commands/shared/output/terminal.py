"""Prints text for people. Strings are never read as markup, and control characters are escaped."""

import os
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from janitor.commands.shared.output import layout
from janitor.core.control import Control
from janitor.core.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

Cell = str | tuple[str, str]  # Either text, or text and its rich style.

WIDTH = 80  # The width of a page in columns, unless the terminal is wider.
SCREEN = 40  # The lines that an overview may take.
_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def complain(message: str) -> None:
    print(f"janitor: {printable(message)}", file=sys.stderr)


def _styled(cell: Cell) -> tuple[str, str]:
    text, style = (cell, "") if isinstance(cell, str) else cell
    encoding = sys.stdout.encoding
    return printable(text).encode(encoding, "backslashreplace").decode(encoding), style


class Page:
    """Collects a report's lines, and prints them.

    Tables are fitted to the page's width. Sentences are wrapped only on a terminal, so that grep
    can find a whole sentence in piped output.
    """

    def __init__(self, width: int | None = None) -> None:
        self._lines: list[layout.Line] = []
        self._on_terminal = sys.stdout.isatty()
        columns = os.get_terminal_size(sys.stdout.fileno()).columns if self._on_terminal else 0
        self._width = width or max(columns, WIDTH)

    def line(self, *cells: Cell) -> None:
        line = [_styled(cell) for cell in cells]
        self._lines += layout.wrapped(line, self._width) if self._on_terminal else [line]

    def paragraph(self, text: str, indent: int = 0) -> None:
        """Adds text that is wrapped even in a pipe, such as a message that will be emailed."""
        self._lines += layout.wrapped([_styled(" " * indent + text)], self._width)

    def command(self, text: str, indent: int = 2) -> None:
        """Adds a command for the reader to copy. It has its own line, and is never wrapped."""
        self.line((" " * indent + text, layout.COMMAND))

    def steps(self, steps: Iterable[tuple[str, str]]) -> None:
        """Adds sentences, each followed by its command if it has one."""
        for purpose, command in steps:
            self.paragraph(purpose, 2)
            if command:
                self.command(command, 4)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self.line()

    def heading(self, text: str) -> None:
        self.gap()
        self.line((text, "bold"))

    def remarks(self, label: str, style: str, texts: Sequence[str], most: int = 20) -> None:
        if texts:
            self.gap()
        for text in texts[:most]:
            self.line((f"{label}: ", style), text)
        if len(texts) > most:
            self.line(f"... and {len(texts) - most:,} more; --json lists them all.")

    def problems(self, notices: Sequence[str], errors: Sequence[str] = (), most: int = 20) -> None:
        self.remarks("Note", "yellow", notices, most)
        self.remarks("Error", "red", errors, most)

    def more(self, count: int, most: int | None, flag: str) -> None:
        """Says so if a list of `count` rows was cut off after `most`."""
        if most and count > most:
            self.line(f"  ... and {count - most:,} more; {flag} lists them all.")

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """Adds a table. A header can begin with ">" or "?", which `layout.table` explains."""
        titles = [[(header.lstrip(">?"), "dim") for header in headers]] if any(headers) else []
        grid = titles + [[_styled(cell) for cell in row] for row in rows]
        self._lines += layout.table(headers, grid, self._width)

    @property
    def height(self) -> int:
        """The lines that it takes on a terminal, which also breaks long paths and commands."""
        shown = (each for line in self._lines for each in layout.wrapped(line, self._width))
        return sum(max(1, -(-layout.length(line) // self._width)) for line in shown)

    def print(self) -> None:
        lines = self._lines
        if not self._on_terminal:
            sys.stdout.writelines("".join(text for text, _ in line) + "\n" for line in lines)
            return
        from rich.console import Console
        from rich.text import Text

        Console().print(Text("\n").join(Text.assemble(*line) for line in lines), soft_wrap=True)


def bar(share: float, width: int) -> str:
    full, empty = "█░" if sys.stdout.encoding.lower().startswith("utf") else "#."
    filled = round(share * width)
    return full * filled + empty * (width - filled)


class ProgressBar(Control):
    """A progress bar that appears on a terminal after a short delay, and is erased at the end."""

    def __init__(self) -> None:
        super().__init__()
        self._next_draw = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
        self._progress: Progress | None = None

    def show(self, label: str, done: int, total: int) -> None:
        if time.monotonic() < self._next_draw:
            return
        self._next_draw = time.monotonic() + _REDRAW_SECONDS
        if self._progress is None:
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress

            columns = ("{task.description}", BarColumn(), MofNCompleteColumn())
            self._progress = Progress(
                *columns, console=Console(stderr=True), transient=True, auto_refresh=False
            )
            self._progress.add_task(label, total=total)
            self._progress.start()
        task = self._progress.task_ids[0]
        self._progress.update(task, description=label, completed=done, total=total, refresh=True)

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
