"""How a call of a function in the child process, and its result, travel through the pipes.

A message is JSON, which can carry text that is not UTF-8. The receiver checks it against the
function's annotations, and so makes only objects that it expects. That matters because the child
which reads an event log runs as the job's owner, while its parent is root.
"""

import json
import struct
from collections.abc import Callable
from inspect import signature
from typing import Any, Generic, ParamSpec, TypeVar

import msgspec
from msgspec import Struct

P = ParamSpec("P")
T = TypeVar("T")

LENGTH = struct.Struct("!Q")  # Each message is preceded by its length in bytes.


class Request(Struct):
    name: str
    arguments: dict[str, Any]
    seconds: float


class Reply(Struct):
    result: Any = None
    failure: str = ""
    failure_class: str = ""


class Call(Struct, Generic[T]):
    """A function with its arguments. `Child.ask` runs it."""

    function: Callable[..., T]
    arguments: dict[str, Any]

    def result_from(self, reply: Reply) -> T:
        result: T = checked(reply.result, self.function.__annotations__["return"])
        return result


class Question(Generic[P, T]):
    """Decorates a function that runs in the child. Calling it then only returns a Call."""

    needs_configuration = True

    def __init__(self, function: Callable[P, T]) -> None:
        self._function = function

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> Call[T]:
        return Call(self._function, signature(self._function).bind(*arguments, **named).arguments)

    def answer(self, request: Request) -> T:
        function: Callable[..., T] = self._function
        kinds = function.__annotations__
        return function(**{k: checked(value, kinds[k]) for k, value in request.arguments.items()})


class QuestionWithoutConfiguration(Question[P, T]):
    """It works on a host that has no HTCondor."""

    needs_configuration = False


def encode(message: Request | Reply) -> bytes:
    plain = msgspec.to_builtins(message)
    body = json.dumps(plain, separators=(",", ":"), check_circular=False).encode()
    return LENGTH.pack(len(body)) + body


def decode(body: bytes | bytearray, kind: type[T]) -> T:
    return msgspec.convert(json.loads(body), kind)


def checked(value: object, kind: Any) -> Any:
    """Converts decoded JSON to this type, or raises ValidationError."""
    return msgspec.convert(value, kind, str_keys=True)
