"""Fitting tables and sentences into a width. Every character given is still printed."""

import re
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

Span = tuple[str, str]  # text and its style
Line = list[Span]

COMMAND = "bold cyan"  # the style of what is to be copied, and so is never broken
_GUTTER = "  "
# A column gives way down to the width of a date, and only if that is not enough, further.
_NARROWEST = (16, 8)
# A command in backticks is one word. So is a setting, and all that follows a colon and two spaces.
_WORDS = re.compile(r"( *)((?<=:  ).+|(?:`[^`]*`| = |[^ ])+| $)")


def table(headers: Sequence[str], grid: Sequence[Line], width: int) -> list[Line]:
    """A column whose header begins with > is aligned right, and one with ? may be left out.

    The more ? it has, the sooner it is left out. Text that is too long folds in the last
    column. In another it is shortened, and given in full below the table.
    """
    if not grid:
        return []
    widths = [max(cell_len(text) for text, _ in column) for column in zip(*grid, strict=True)]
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
    """The widest column of text gives way first. Numbers never do."""
    widths = [min(each, width) for each in natural]
    for narrowest in _NARROWEST:
        while _total(widths) > width:
            able = [i for i, each in enumerate(widths) if each > narrowest and not right[i]]
            if not able:
                break
            widths[max(reversed(able), key=widths.__getitem__)] -= 1
    return widths


def _row(cells: Line, widths: list[int], right: list[bool], width: int) -> list[Line]:
    line: Line = []
    for (whole, style), room, to_right in zip(cells, widths, right, strict=True):
        is_last = len(line) == len(cells) - 1
        text = whole if is_last else _shortened(whole, room)
        padding = " " * (room - cell_len(text))
        line.append((_GUTTER + (padding + text if to_right else text + padding), style))
    if line and cell_len(cells[-1][0]) > widths[-1]:
        start = _total(widths[:-1]) + len(_GUTTER)
        return list(_filled([*line[:-1], (_GUTTER, "")], cells[-1:], start, width))
    return [_trimmed(line)]


def _shortened(text: str, room: int) -> str:
    """In the middle, since names tend to differ at their ends."""
    if cell_len(text) <= room:
        return text
    kept = room - len("...")
    while cell_len(short := f"{text[: kept // 2]}...{text[-((kept + 1) // 2) :]}") > room:
        kept -= 1
    return short


def wrapped(line: Line, width: int) -> list[Line]:
    """At spaces, but never inside a command."""
    text = "".join(text for text, _ in line)
    if cell_len(text) <= width:
        return [line]
    return list(_filled([], line, len(text) - len(text.lstrip(" -")), width))


def _filled(first: Line, spans: Line, indent: int, width: int) -> Iterator[Line]:
    """Goes on from `first`. A word that is too long for its line starts further left."""
    line, used = list(first), sum(cell_len(text) for text, _ in first)
    for text, style in spans:
        for space, word in [("", text)] if style == COMMAND else _WORDS.findall(text):
            length = cell_len(word)
            has_words = any(earlier.strip() for earlier, _ in line)
            if used + len(space) + length > width and has_words and word.strip():
                yield _trimmed(line)
                used = max(min(indent, width - length), min(indent, len(_GUTTER)))
                line = [(" " * used + word, style)]
                used += length
            else:
                line.append((space + word, style))
                used += len(space) + length
    yield _trimmed(line)


def _trimmed(line: Line) -> Line:
    while line and not line[-1][0].strip():
        line = line[:-1]
    return [*line[:-1], *((text.rstrip(), style) for text, style in line[-1:])]
