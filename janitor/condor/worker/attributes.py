"""An ad's attributes, of whatever type and cost its owner chose."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import classad2
import msgspec

from janitor.condor.worker import raw_bytes
from janitor.reasons import Cause, Skip

T = TypeVar("T", int, float, str, bool)

WORD = re.compile(r"[a-z_][a-z0-9_]*")
# Forty attributes that each name the last one twice would take days to evaluate.
MAX_COST = 100_000  # characters, with every reference written out
_UNBOUNDED = re.compile(r"\[|\b(?:eval\w*|\w*regexp\w*|replace\w*)\s*\(")
# A string, or an attribute's name in single quotes. Each can hold the other's quote mark.
_QUOTED = re.compile(r"""(?P<name>'(?:[^'\\]|\\.)*+')|"(?:[^"\\]|\\.)*+["]""", re.DOTALL)
_REFERENCE = re.compile(r"[a-z_][a-z0-9_]*+(?!\()")  # a word that is not a function's name
_EXPRESSION = "/Expr("
_TYPE_NAMES = {int: "a whole number", str: "a string", bool: "true or false"}
_UNUSABLE = object()
_TOO_COSTLY = object()


class Attributes:
    def __init__(self, ad: Any) -> None:
        self._ad = ad
        self.fault: Skip | None = None  # the first that was met
        self._costs: dict[str, float] = {}
        try:
            # One call, which unlike a look-up evaluates nothing.
            text = raw_bytes.result_of(ad.printJson)
            # msgspec is much faster, but refuses raw bytes.
            values = msgspec.json.decode(text) if text.isascii() else json.loads(text)
            self._has_expressions = "Expr(" in text
            self.readable = True
        except (ValueError, RecursionError, msgspec.DecodeError):
            values = {
                name: _plain(ad, name) for name in ("ClusterId", "ProcId", "Owner", "JobStatus")
            }
            self.readable = self._has_expressions = False
        self.spelt: Iterable[str] = values.keys()
        self.values: dict[str, Any] = {name.lower(): value for name, value in values.items()}

    def value(self, name: str) -> Any:
        """None if absent or literally undefined. An expression that comes to nothing is doubt."""
        value = self.values.get(name.lower())
        return self._evaluated(name) if self._has_expressions and _is_expression(value) else value

    def _evaluated(self, name: str) -> Any:
        if not self.affordable([name.lower()]):
            return _TOO_COSTLY
        try:
            value = self._result(classad2.ExprTree(name))
            if type(value) is list:
                return [self._result(v) if type(v) is classad2.ExprTree else v for v in value]
        # The bindings raise SystemError for a list that has both an expression and a raw byte.
        except (classad2.ClassAdException, ValueError, OverflowError, SystemError):
            return _UNUSABLE
        return value

    def _result(self, expression: Any) -> Any:
        return raw_bytes.result_of(expression.eval, self._ad)

    def get(self, name: str, default: T, cause: Cause = Cause.BAD_AD) -> T:
        """For an attribute that a decision rests on. A wrong one is this ad's `fault`."""
        if name.lower() not in self.values:  # Most are absent, and this runs for every job.
            return default
        value = self.value(name)
        if type(value) is type(default):
            typed: T = value
            return typed
        if value is _TOO_COSTLY:
            self.reject(Cause.BAD_AD, f"{name} in its ad is too costly to evaluate")
        elif value is not None:
            self.reject(cause, f"{name} in its ad is not {_TYPE_NAMES[type(default)]}")
        return default

    def lenient(self, name: str, default: T) -> T:
        """For an attribute that only informs."""
        value = self.value(name)
        typed: T = value if type(value) is type(default) else default
        return typed

    def texts(self, name: str, cause: Cause = Cause.BAD_AD) -> list[str]:
        """A string, or a list of them."""
        value = self.value(name)
        if type(value) is list and all(type(item) is str for item in value):
            return value
        return [self.get(name, "", cause)]

    def listing(self, name: str) -> str:
        value = self.value(name)
        if value is None:
            return ""
        return value if type(value) is str else ",".join(self.texts(name))

    def reject(self, cause: Cause, detail: str) -> None:
        self.fault = self.fault or Skip(cause, detail)

    def affordable(self, names: Iterable[str]) -> bool:
        try:
            return all(self._cost_of_name(name) <= MAX_COST for name in names)
        except RecursionError:
            return False

    def _cost_of_name(self, name: str) -> float:
        if name not in self._costs:
            self._costs[name] = math.inf  # for one that refers to itself
            self._costs[name] = self._cost(self.values.get(name))
        return self._costs[name]

    def _cost(self, value: Any) -> float:
        if type(value) is list:
            return sum(map(self._cost, value))
        if type(value) is not str:
            return math.inf if type(value) is dict else 1
        if not value.startswith(_EXPRESSION):
            return len(value)
        text = value[len(_EXPRESSION) :].lower()
        # A string refers to nothing, whatever it says. Only eval or a subscript could change that.
        code = _QUOTED.sub(lambda quoted: quoted["name"] or '""', text)
        if _UNBOUNDED.search(code):
            return math.inf
        quoted_names = [quoted["name"][1:-1] for quoted in _QUOTED.finditer(code) if quoted["name"]]
        if any(not WORD.fullmatch(name) for name in quoted_names):
            return math.inf  # Such a name cannot be followed here.
        return len(text) + sum(map(self._cost_of_name, _REFERENCE.findall(code)))


def _is_expression(value: Any) -> bool:
    if type(value) is list:
        return any(map(_is_expression, value))
    return type(value) is str and value.startswith(_EXPRESSION)


def _plain(ad: Any, name: str) -> Any:
    try:
        return ad.get(name)
    except ValueError:
        return None
