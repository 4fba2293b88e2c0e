"""Fits tables and sentences into a given width. Text that is shortened is also printed in full."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

Span = tuple[str, str]  # A piece of text and its rich style.
Line = list[Span]

COMMAND = "bold cyan"  # The style of text to be copied. Such text is never wrapped.
PATH = "cyan"
_GUTTER = "  "
# Columns are first narrowed to no less than 16 characters, the width of a date and time. Only if
# the table is still too wide are they narrowed to 8.
_NARROWEST = (16, 8)
# Splits text into the words between which a line may break. Each of these counts as one word: a
# command in backticks, a setting such as "a = b", and all the text after a colon and two spaces.
_WORDS = re.compile(r"( *)((?<=:  ).+|(?:`[^`]*`| = |[^ ])+| $)")


def table(headers: Sequence[str], grid: Sequence[Line], width: int) -> list[Line]:
    """Lays out the rows in `grid`, and returns the lines to print.

    A column whose header begins with ">" is aligned right. A column whose header begins with "?" is
    left out if the table is too wide, and columns with more "?" are left out first.

    Text that is too long for the last column is wrapped, or runs past the edge if it is a PATH. In
    any other column it is shortened, and printed in full below the table.
    """
    if not grid:
        return []
    widths = [
        max(cell_len(t) * (s != PATH) for t, s in column) for column in zip(*grid, strict=True)
    ]
    shown = [index for index, natural in enumerate(widths) if natural]
    marks = {index: len(headers[index]) - len(headers[index].lstrip("?")) for index in shown}
    for optional in sorted(filter(marks.get, shown), key=lambda index: -marks[index]):
        if _total([widths[index] for index in shown]) > width:
            shown.remove(optional)
    right = [headers[index].lstrip("?").startswith(">") for index in shown]
    widths = _narrowed([widths[index] for index in shown], right, width)
    lines: list[Line] = []
    shortened: dict[str, None] = {}
    for row in grid:
        cells = [row[index] for index in shown]
        shortened |= {
            text: None
            for (text, _), room in zip(cells[:-1], widths, strict=False)
            if cell_len(text) > room
        }
        lines += _row(cells, widths, right, width)
    return lines + [[(f"{_GUTTER}In full: {text}", "dim")] for text in shortened]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GUTTER) * len(widths)


def _narrowed(natural: list[int], right: list[bool], width: int) -> list[int]:
    """Narrows the widest text columns until the table fits. Columns of numbers keep their width."""
    widths = [min(each, width) for each in natural]
    for narrowest in _NARROWEST:
        while _total(widths) > width:
            can_shrink = [i for i, each in enumerate(widths) if each > narrowest and not right[i]]
            if not can_shrink:
                break
            widths[max(reversed(can_shrink), key=widths.__getitem__)] -= 1
    return widths


def _row(cells: Line, widths: list[int], right: list[bool], width: int) -> list[Line]:
    line: Line = []
    for (whole, style), room, to_right in zip(cells, widths, right, strict=True):
        is_last = len(line) == len(cells) - 1
        text = whole if is_last else _shortened(whole, room)
        padding = " " * (room - cell_len(text))
        line.append((_GUTTER + (padding + text if to_right else text + padding), style))
    if line and cell_len(cells[-1][0]) > widths[-1] and cells[-1][1] != PATH:
        start = _total(widths[:-1]) + len(_GUTTER)
        return list(_wrap_words([*line[:-1], (_GUTTER, "")], cells[-1:], start, width))
    return [_trimmed(line)]


def _shortened(text: str, room: int) -> str:
    """Replaces the middle of the text with "...", because names usually differ at their ends."""
    if cell_len(text) <= room:
        return text
    kept = room - len("...")
    while cell_len(short := f"{text[: kept // 2]}...{text[-((kept + 1) // 2) :]}") > room:
        kept -= 1
    return short


def length(line: Line) -> int:
    return sum(cell_len(text) for text, _ in line)


def wrapped(line: Line, width: int) -> list[Line]:
    """Wraps a line at spaces, but never inside a command."""
    text = "".join(text for text, _ in line)
    if cell_len(text) <= width:
        return [line]
    return list(_wrap_words([], line, len(text) - len(text.lstrip(" -")), width))


def _wrap_words(first: Line, spans: Line, indent: int, width: int) -> Iterator[Line]:
    """Appends the words of `spans` to the line `first`, and wraps them onto indented lines.

    A word that would not fit after the full indent is indented less.
    """
    line, used = list(first), length(first)
    for text, style in spans:
        for space, word in [("", text)] if style == COMMAND else _WORDS.findall(text):
            cells = cell_len(word)
            has_words = any(earlier.strip() for earlier, _ in line)
            if used + len(space) + cells > width and has_words and word.strip():
                yield _trimmed(line)
                used = max(min(indent, width - cells), min(indent, len(_GUTTER)))
                line = [(" " * used + word, style)]
                used += cells
            else:
                line.append((space + word, style))
                used += len(space) + cells
    yield _trimmed(line)


def _trimmed(line: Line) -> Line:
    while line and not line[-1][0].strip():
        line = line[:-1]
    return [*line[:-1], *((text.rstrip(), style) for text, style in line[-1:])]
