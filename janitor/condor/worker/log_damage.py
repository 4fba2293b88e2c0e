"""Finding the lines of the queue's log that would stop the schedd from loading it.

This follows HTCondor's LoadClassAdLog. The schedd parses every line and every value. If one is bad,
it ignores the rest of the file, unless a commit (106) comes later. Then it refuses to start.
`queuelog.py` describes the format.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import lru_cache

from janitor.condor.messages import LogDamage
from janitor.condor.worker import logged_queue, queuelog, settings

MOST_LINES = 20
_SHOWN_BYTES = 100
_OPERATOR, _MOST_OPERATORS = re.compile(rb"[-+!~?(\[{]"), 100
# Skips the lines that are certainly valid, and captures every other line. If such a line sets an
# attribute, group 2 has the value, which HTCondor's own parser must judge.
_DOUBTFUL = re.compile(
    rb"""\n(?!
            103\ \S++\ \S++\ (?:-?[0-9]++(?:\.[0-9]++)?|true|false|"[^"\\\n]*+")\n
          | 105\ \n
          | 106\ (?:\#.++)?\n
          | 101\ \S++\ \S
          | 102\ \S++\n
          | 104\ \S++\ \S++\n
          | 107\ \S++\ \S++\ \S++\n
          | \Z
        )
        (103\ \S++\ \S++\ (.++) | .*+)""",
    re.VERBOSE,
)


def find() -> LogDamage | None:
    parses_values = settings.setting("CLASSAD_LOG_STRICT_PARSING").lower() != "false"
    first: dict[int, bytes] = {}
    count, may_hide_jobs = 0, False
    with logged_queue.reading() as path, queuelog.opened(path) as file:
        for number, line in _bad_lines(queuelog.LogFile(file), parses_values):
            count += 1
            may_hide_jobs = may_hide_jobs or not line.startswith(b"10")
            if count <= MOST_LINES:
                first[number] = line[:_SHOWN_BYTES]
        if not first:
            return None
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    # If the schedd cannot read even the number that begins a line, it takes that for the end.
    beginning = first[min(first)][:4]
    looks_like_the_end = not beginning.strip() or b"\0" in beginning
    shown = {number: _shown(line) for number, line in first.items()}
    return LogDamage(path, shown, count, not looks_like_the_end, sha256, may_hide_jobs)


def _shown(line: bytes) -> str:
    """`LogFile.blocks` has overwritten the text of a line that has a zero byte."""
    is_overwritten = line and not line.strip(b"\0?")
    return "(it has zero bytes)" if is_overwritten else line.decode(errors="backslashreplace")


def _bad_lines(log: queuelog.LogFile, parses_values: bool) -> Iterator[tuple[int, bytes]]:
    """Yields each bad line before the last commit, with its number."""
    number = 1
    for _, block in log.blocks(0, log.last_commit):
        counted_to = 0
        for match in _DOUBTFUL.finditer(block):
            line, value = match.groups()
            if not value or (parses_values and not _is_valid(value)):
                number += block.count(b"\n", counted_to, match.start())
                counted_to = match.start()
                yield number, line
        number += block.count(b"\n", counted_to) - 1


def _is_valid(value: bytes) -> bool:
    """In doubt a value is valid, or the admin would be told to take out a good line."""
    may_be_shortened = len(value) > queuelog.MAX_VALUE_BYTES  # By `LogFile.blocks`.
    # Unlike the bindings, HTCondor 23 accepts very deep nesting, and a quote within a quoted name.
    is_unusual = b"\\'" in value or len(_OPERATOR.findall(value)) > _MOST_OPERATORS
    return may_be_shortened or _parses(value) or is_unusual


@lru_cache(maxsize=1000)
def _parses(value: bytes) -> bool:
    return logged_queue.parse_ad({"value": value.decode(errors="surrogateescape")}) is not None
