"""Getting text that is not UTF-8 into and out of HTCondor's bindings.

HTCondor allows any bytes in a string, but its bindings accept and return only UTF-8. A "raw byte"
here is a byte that is not valid UTF-8. janitor stores it as Python does in file names, with the
"surrogateescape" error handler, so that a name in an ad equals the same name on the disk.

Ads have two text formats. job_queue.log and `condor_q -long` use the "old syntax". The "new syntax"
has C-style escapes in strings, and so can express a raw byte.
"""

import re
from collections.abc import Callable
from typing import Any

RAW_BYTE = re.compile("[\udc80-\udcff]")
# Matches a backslash that is an ordinary character in the old syntax. There, a backslash is an
# escape only before a quote, and only if that quote is not the last character of the line.
_BARE_BACKSLASH = re.compile(r'\\(?!"(?!\n))')


def result_of(call: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function of the bindings, and returns its result even if that is not UTF-8.

    For such a string the bindings raise UnicodeDecodeError, and the error contains the bytes.
    """
    try:
        return call(*arguments)
    except UnicodeDecodeError as error:
        return error.object.decode("utf-8", "surrogateescape")


def escaped(text: str) -> str:
    """Replaces each raw byte with an octal escape. The text must be in the new syntax."""
    return RAW_BYTE.sub(lambda found: f"\\{ord(found[0]) - 0xDC00:03o}", text)


def in_new_syntax(lines: str) -> str:
    """Converts old syntax to new, by doubling ordinary backslashes and escaping raw bytes."""
    return escaped(_BARE_BACKSLASH.sub(r"\\\\", lines))
