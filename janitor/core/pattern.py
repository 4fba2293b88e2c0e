"""Series patterns, such as "step-{n}.pt", and the globs that select pointer files.

Any user can write a pattern, so matching is written to take linear time. A regular expression that
was built from a pattern with many stars could take far longer.
"""

import re

from janitor.core import Series

NUMBER = "{n}"
MAX_LENGTH = 255
MAX_PATTERNS = 16
MAX_POINTERS = 16
MAX_POINTER_DEPTH = 8
DIGITS = re.compile(r"[0-9]+")


class Pattern:
    """A file name with exactly one `{n}` and any number of `*`.

    `{n}` matches a whole run of digits, never a part of one. `*` matches any text.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"the pattern is longer than {MAX_LENGTH} characters")
        if text.count(NUMBER) != 1:
            raise ValueError(f"the pattern {text!r} must contain {NUMBER} exactly once")
        if "/" in text or "\0" in text:
            raise ValueError(
                f"the pattern {text!r} must be a name in the job's top directory, with no slash"
            )
        before, after = text.split(NUMBER)
        if DIGITS.match(before[-1:]) or DIGITS.match(after[:1]):
            raise ValueError(f"the pattern {text!r} must not have a digit next to {NUMBER}")
        self._before = before.split("*")
        # The text after {n} is matched from the end of the name. It is stored reversed, so that the
        # same code can match both sides.
        self._after_backwards = after[::-1].split("*")
        self._start, self._end = self._before[0], after.rpartition("*")[2]

    def numbers(self, name: str) -> set[int]:
        """Every value that `{n}` can take in this name."""
        if not (name.startswith(self._start) and name.endswith(self._end)):
            return set()
        backwards = name[::-1]
        left = _possible_prefix_lengths(self._before, name)
        right = _possible_prefix_lengths(self._after_backwards, backwards)
        return {
            int(run[0])
            for run in DIGITS.finditer(name)
            if name.endswith(self._before[-1], 0, run.start())
            and run.start() in left
            and len(name) - run.end() in right
            and backwards.endswith(self._after_backwards[-1], 0, len(name) - run.end())
        }


def _possible_prefix_lengths(literals: list[str], name: str) -> range:
    """The lengths that a prefix of `name` can have if it is to match `literals` joined by stars.

    The caller must still check that the prefix begins with the first literal and ends with the
    last.
    """
    end = len(literals[0])
    if len(literals) == 1:
        return range(end, end + 1)
    for literal in literals[1:-1]:
        found = name.find(literal, end)
        if found < 0:
            return range(0)
        end = found + len(literal)
    return range(end + len(literals[-1]), len(name) + 1)


def numbers_in(name: str) -> list[int]:
    return [int(run) for run in DIGITS.findall(name)]


def shape_of(name: str) -> str:
    """The name with each number replaced by "/", which no file name can contain.

    Names that differ only in their numbers, such as step-5.pt and step-70.pt, have the same shape.
    """
    return DIGITS.sub("/", name)


def pointer_parts(glob: str) -> list[str]:
    """Splits a pointer glob at its slashes. Raises ValueError if the glob is not allowed."""
    parts = [part for part in glob.split("/") if part not in ("", ".")]
    if len(glob) > MAX_LENGTH or len(parts) > MAX_POINTER_DEPTH:
        raise ValueError(
            f"a pointer is longer than {MAX_LENGTH} characters or {MAX_POINTER_DEPTH} levels"
        )
    if not parts or glob.startswith("/") or ".." in parts or "\0" in glob:
        raise ValueError(f"the pointer {glob!r} must lie inside the job's directory")
    if "**" in glob:
        raise ValueError(
            f"the pointer {glob!r} must not contain **. Write one * for each directory level"
        )
    return parts


def validate(series: Series) -> None:
    if len(series.patterns) > MAX_PATTERNS:
        raise ValueError(f"there are more than {MAX_PATTERNS} patterns")
    for text in series.patterns:
        Pattern(text)
    if series.keep < 1:
        raise ValueError(f"keep must be at least 1, not {series.keep}")
    if len(series.pointers) > MAX_POINTERS:
        raise ValueError(f"there are more than {MAX_POINTERS} pointers")
    for glob in series.pointers:
        pointer_parts(glob)
