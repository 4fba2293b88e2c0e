"""Reading pointers, which are small text files that name checkpoints to keep.

For example, a job with +JanitorPointers = "best.txt" writes "step-5" into best.txt to keep step-5.
"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from janitor.core import Entry, Form
from janitor.core.errors import LeaveAloneError
from janitor.core.pattern import pointer_parts
from janitor.core.reasons import Cause
from janitor.core.text import as_file_name, decode
from janitor.rules.evidence import Evidence

# The most characters that are searched for one job. Every checkpoint's name is looked for in every
# pointer, and nothing else limits that work.
MAX_SEARCH = 10**9
_COST_PER_SEARCH = 1000  # Each search or glob match also counts as this many characters.


class Pointers:
    def __init__(self, evidence: Evidence, globs: Sequence[str]) -> None:
        self._evidence = evidence
        self._globs = {glob: pointer_parts(as_file_name(glob)) for glob in globs}
        self.unmatched = dict.fromkeys(globs)  # The globs that have matched no file so far.
        self._budget = MAX_SEARCH

    def within(self, top: Entry) -> Iterator[tuple[str, str]]:
        """Yields the path and text of each pointer that is `top` itself or lies inside `top`."""
        for glob, parts in self._globs.items():
            for pointer in self._match(top, "", parts):
                self.unmatched.pop(glob, None)
                yield pointer

    def _match(self, entry: Entry, directory: str, parts: list[str]) -> Iterator[tuple[str, str]]:
        self._spend(0)
        if not fnmatchcase(entry.name, parts[0]):
            return
        path = f"{directory}/{entry.name}" if directory else entry.name
        if len(parts) > 1:
            if entry.form is not Form.FILE:
                for child in sorted(self._evidence.contents.children(path), key=lambda e: e.name):
                    yield from self._match(child, path, parts[1:])
        elif entry.form is Form.FILE:
            text = as_file_name(decode(self._evidence.read_whole(entry, directory)))
            yield path, text.replace("\0", " ")
        elif entry.form is Form.IRREGULAR:
            raise LeaveAloneError(
                Cause.UNSAFE_PATH, f"the pointer {path} is a link or special file"
            )

    def mentions(self, text: str, name: str) -> bool:
        """Whether the text contains the whole name. The text "step-50" does not mention step-5."""
        start = 0
        while True:
            found = text.find(name, start)
            self._spend((found if found >= 0 else len(text)) - start)
            if found < 0:
                return False
            end = found + len(name)
            if not text[found - 1 : found].isalnum() and not text[end : end + 1].isalnum():
                return True
            start = found + 1

    def _spend(self, characters: int) -> None:
        self._budget -= characters + _COST_PER_SEARCH
        if self._budget < 0:
            raise LeaveAloneError(Cause.LIMIT, "it has too many names and pointers to compare")
