"""The patterns with which an admin names files on the command line."""

import fnmatch
import re

from janitor.core.text import printable


def wildcard(pattern: str, ignore_case: bool = False) -> re.Pattern[str]:
    """Matches whole names, as `printable` gives them. Only `*` is special: it stands for any text.

    So a name such as ckpt[best].pt needs no escapes.
    """
    literal = re.sub(r"[?[]", r"[\g<0>]", printable(pattern))
    return re.compile(fnmatch.translate(literal), re.IGNORECASE if ignore_case else 0)
