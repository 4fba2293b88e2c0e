"""An ad's attributes, of whatever type and cost its owner chose. Runs in the child process."""

import math
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import classad2
import msgspec

from janitor.errors import LeaveAloneError
from janitor.reasons import Cause

T = TypeVar("T", int, str, bool)

WORD = re.compile(r"[a-z_][a-z0-9_]*")
# Forty attributes that each name the last one twice would take days to evaluate.
MAX_COST = 100_000  # characters, with every reference written out
_UNBOUNDED = re.compile(r"\[|\b(?:eval\w*|\w*regexp\w*|replace\w*)\s*\(")
_EXPRESSION = "/Expr("
_TYPE_NAMES = {int: "a whole number", str: "a string", bool: "true or false"}
_UNUSABLE = object()


class Attributes:
    def __init__(self, ad: Any) -> None:
        self._ad = ad
        self._costs: dict[str, float] = {}
        try:
            # One call, which unlike a look-up evaluates nothing.
            values = msgspec.json.decode(ad.printJson())
            self.readable = True
        except (ValueError, RecursionError, msgspec.DecodeError):
            values = {
                name: _plain(ad, name) for name in ("ClusterId", "ProcId", "Owner", "JobStatus")
            }
            self.readable = False
        self.values: dict[str, Any] = {name.lower(): value for name, value in values.items()}

    def value(self, name: str) -> Any:
        """None if absent or literally undefined. An expression that comes to nothing is doubt."""
        value = self.values.get(name.lower())
        if type(value) is not str or not value.startswith(_EXPRESSION):
            return value
        if not self.affordable([name.lower()]):
            return _UNUSABLE
        try:
            return classad2.ExprTree(name).eval(self._ad)
        except (classad2.ClassAdException, ValueError, OverflowError):
            return _UNUSABLE

    def get(self, name: str, default: T, cause: Cause = Cause.BAD_AD) -> T:
        value = self.value(name)
        if value is None:
            return default
        if type(value) is not type(default):
            raise LeaveAloneError(cause, f"{name} in its ad is not {_TYPE_NAMES[type(default)]}")
        typed: T = value
        return typed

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
        if _UNBOUNDED.search(text):
            return math.inf
        return len(text) + sum(map(self._cost_of_name, WORD.findall(text)))


def _plain(ad: Any, name: str) -> Any:
    try:
        return ad.get(name)
    except ValueError:
        return None
