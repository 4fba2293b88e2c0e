"""Text for people. Whatever it is given is data: never markup, never control characters."""

import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from janitor.control import Control
from janitor.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

Cell = str | tuple[str, str]  # text, perhaps with a style

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def complain(message: str) -> None:
    print(f"janitor: {printable(message)}", file=sys.stderr)


def _styled(cell: Cell) -> tuple[str, str]:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return printable(text), style


class Page:
    """Lines are never cut or wrapped, so names stay whole and grep finds them."""

    def __init__(self) -> None:
        self._lines: list[list[tuple[str, str]]] = []

    def line(self, *cells: Cell) -> None:
        self._lines.append([_styled(cell) for cell in cells])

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

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """A header that begins with > aligns its column to the right."""
        from rich.cells import cell_len

        titles = [[(header.lstrip(">"), "dim") for header in headers]] if any(headers) else []
        grid = titles + [[_styled(cell) for cell in row] for row in rows]
        widths = [max(cell_len(text) for text, _ in column) for column in zip(*grid, strict=True)]
        for row in grid:
            line = []
            for header, width, (text, style) in zip(headers, widths, row, strict=True):
                padding = " " * (width - cell_len(text))
                line.append(
                    ("  " + (padding + text if header[:1] == ">" else text + padding), style)
                )
            while line and not line[-1][0].strip():
                line.pop()
            self._lines.append([*line[:-1], *((text.rstrip(), style) for text, style in line[-1:])])

    def print(self) -> None:
        encoding = sys.stdout.encoding
        lines = [
            [
                (text.encode(encoding, "backslashreplace").decode(encoding), style)
                for text, style in line
            ]
            for line in self._lines
        ]
        if not sys.stdout.isatty():
            sys.stdout.writelines("".join(text for text, _ in line) + "\n" for line in lines)
            return
        from rich.console import Console
        from rich.text import Text

        Console().print(Text("\n").join(Text.assemble(*line) for line in lines), soft_wrap=True)


def bar(share: float, width: int = 20) -> str:
    full, empty = "█░" if sys.stdout.encoding.lower().startswith("utf") else "#."
    filled = round(share * width)
    return full * filled + empty * (width - filled)


class ProgressBar(Control):
    """Appears on a terminal once the work has taken a moment, and leaves no trace."""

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
