"""Getting text that is not UTF-8 into and out of the bindings.

To HTCondor a string is bytes, but its bindings take and give only UTF-8. janitor holds such bytes
as Python holds them in file names, so that a name in an ad equals the name on the disk.
"""

import re
from collections.abc import Callable
from typing import Any

RAW_BYTE = re.compile("[\udc80-\udcff]")
# In the old syntax a backslash escapes only a quote, and not the one that ends the line.
_BARE_BACKSLASH = re.compile(r'\\(?!"(?!\n))')


def result_of(call: Callable[..., Any], *arguments: Any) -> Any:
    """What a call of the bindings returns. They put a string that they refuse into the error."""
    try:
        return call(*arguments)
    except UnicodeDecodeError as error:
        return error.object.decode("utf-8", "surrogateescape")


def escaped(text: str) -> str:
    """ClassAd text in the new syntax, with an octal escape for each raw byte."""
    return RAW_BYTE.sub(lambda found: f"\\{ord(found[0]) - 0xDC00:03o}", text)


def in_new_syntax(lines: str) -> str:
    """The queue's log and `condor_q -long` use the old syntax, which has no such escapes."""
    return escaped(_BARE_BACKSLASH.sub(r"\\\\", lines))
