"""Decoding and printing text that janitor does not control, such as users' file names."""

import codecs
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decode(data: bytes) -> str:
    """Decodes UTF-8 or UTF-16, drops a byte order mark, and makes every line end in a newline.

    Bytes that are not valid UTF-8 are kept as surrogates, as Python keeps them in file names.
    """
    if data.startswith(UTF16_MARKS):
        text = data.decode("utf-16", "replace")
    else:
        text = data.removeprefix(codecs.BOM_UTF8).decode("utf-8", "surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def as_file_name(text: str) -> str:
    """Converts a name that was decoded as UTF-8 to the string that os.listdir would give.

    The two can differ, because Python decodes file names with the encoding of the host's locale.
    """
    return os.fsdecode(text.encode("utf-8", "surrogateescape"))


def _escape(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()


def printable(text: str) -> str:
    """Escapes control characters and invalid bytes, for a terminal or a metric's label."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else _escape(c) for c in text)


def shell_word(value: object) -> str:
    """Quotes a value as one word of a command that janitor prints for somebody to run.

    Some characters would not reach the reader as they are: `printable` escapes control characters
    and invalid bytes, a backtick ends a command in a sentence, and the schedd expands "$$" in a
    job's status. Such a word is written as $'...', in which bash, zsh and ksh read escapes. In
    other shells it is still one harmless word.
    """
    text = str(value)
    if text.isprintable() and not re.search(r"`|\$\$", text):
        return shlex.quote(text)
    # An octal escape has at most three digits, so it cannot run into the next character.
    escaped = re.sub(rb"[^\w ./-]", lambda byte: b"\\%03o" % byte[0][0], os.fsencode(text))
    return f"$'{escaped.decode()}'"


def shell_line(words: Iterable[object]) -> str:
    return " ".join(map(shell_word, words))


def _encodable(value: Any) -> Any:
    if isinstance(value, str):
        return "".join(_escape(c) if "\ud800" <= c <= "\udfff" else c for c in value)
    if isinstance(value, dict):
        return {key: _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return value


def to_json(document: object) -> bytes:
    """Encodes a document as valid UTF-8 JSON. Invalid bytes in its strings are escaped."""
    try:
        return msgspec.json.encode(document)
    except UnicodeEncodeError:
        return msgspec.json.encode(_encodable(document))


def plural(count: int, noun: str, several: str = "") -> str:
    return f"{count:,} {noun if count == 1 else several or noun + 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """Lists at most that many names, and says how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
