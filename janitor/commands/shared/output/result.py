"""A command's result, which is printed as JSON or rendered as text.

Each field of a result, and of the structs in it, is a key in the JSON. Users' scripts read these
keys, so never rename or remove one. A field's annotation can give it another form in the JSON, such
as TextOnly.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

from msgspec import Struct

from janitor.commands.shared.output.terminal import Page
from janitor.core import Amount, JobId
from janitor.core.errors import ExitCode
from janitor.core.text import to_json
from janitor.core.units import iso_time

T = TypeVar("T")
Form = Callable[[str, Any], dict[str, Any]]  # From a field's key and value to what the JSON has.

_FIGURES = {"bytes": "size", "allocated_bytes": "allocated"}


def converted(convert: Callable[[Any], object]) -> Form:
    return lambda key, value: {key: None if value is None else convert(value)}


def each(convert: Callable[[Any], object]) -> Form:
    """Converts a list's items only as they are printed, which saves memory."""
    return converted(lambda items: map(convert, items))


def figures(*keys: str, prefix: str = "") -> Form:
    """Gives an Amount one key for each of these figures."""
    return lambda _, amount: {prefix + key: getattr(amount, _FIGURES.get(key, key)) for key in keys}


def _spread(_: str, part: object) -> dict[str, Any]:
    if part is None:
        return {}
    return part if isinstance(part, dict) else _keys_of(part)


TextOnly = Annotated[T, lambda _key, _value: {}]
Spread = Annotated[T, _spread]  # Its keys stand among those of the struct that has it.
AbsentIfNone = Annotated[T, lambda key, value: {} if value is None else {key: value}]
NullIfEmpty = Annotated[T, lambda key, value: {key: value or None}]
Time = Annotated[T, converted(iso_time)]
Space = Annotated[Amount, figures("bytes", "allocated_bytes")]
FilesAndSpace = Annotated[Amount, figures("files", "bytes", "allocated_bytes")]


class Result(Struct, frozen=True, kw_only=True):
    version: int = 1
    exit_code: TextOnly[ExitCode] = ExitCode.DONE


R = TypeVar("R", bound=Result)


def partial_if(errors: object) -> ExitCode:
    return ExitCode.PARTIAL if errors else ExitCode.DONE


def show(result: R, write: Callable[[Page, R], None], as_json: bool) -> ExitCode:
    if as_json:
        sys.stdout.buffer.writelines(_json_pieces(result))
    else:
        page = Page()
        write(page, result)
        page.print()
    sys.stdout.flush()  # A full disk is then reported like any other error.
    return result.exit_code


def _json_pieces(result: Result) -> Iterator[bytes]:
    """Encodes the items of a list one at a time, because a sweep can have 100,000 jobs."""
    heading = {
        "version": result.version,
        "time": iso_time(time.time()),
        "host": os.uname().nodename,
    }
    for index, (key, value) in enumerate((heading | _keys_of(result)).items()):
        yield (b"," if index else b"{") + to_json(key) + b":"
        if isinstance(value, list | Iterator):
            yield b"["
            for position, item in enumerate(value):
                yield b"," if position else b""
                yield to_json(_plain(item))
            yield b"]"
        else:
            yield to_json(_plain(value))
    yield b"}\n"


def _plain(value: Any) -> object:
    if value is None or isinstance(value, (str, int, float, dict)):
        return value
    if isinstance(value, JobId):
        return str(value)
    if isinstance(value, Struct) or hasattr(value, "_fields"):
        return {key: _plain(item) for key, item in _keys_of(value).items()}
    return [_plain(item) for item in value]


def _keys_of(struct: Any) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for name, key, form in _fields(struct.__class__):
        if form:
            keys |= form(key, getattr(struct, name))
        else:
            keys[key] = getattr(struct, name)
    return keys


@cache
def _fields(kind: Any) -> list[tuple[str, str, Form | None]]:
    """The name, the key and the form of each field of a Struct or a NamedTuple."""
    if issubclass(kind, Struct):
        keys = dict(zip(kind.__struct_fields__, kind.__struct_encode_fields__, strict=True))
    else:
        keys = {name: name for name in kind._fields}
    return [
        (name, keys[name], getattr(hint, "__metadata__", [None])[0])
        for name, hint in get_type_hints(kind, include_extras=True).items()
        if name in keys
    ]
