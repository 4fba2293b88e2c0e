"""Reading the attributes of a job ad safely.

A job's owner can give most attributes a value of any type, or an expression that takes very long to
evaluate. So this module checks types, and estimates an expression's cost before evaluating it.
"""

import json
import math
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import classad2
import msgspec

from janitor.condor.worker import raw_bytes
from janitor.core.reasons import Cause, Skip

T = TypeVar("T", int, float, str, bool)

WORD = re.compile(r"[a-z_][a-z0-9_]*")
# The cost of an expression is its length in characters, plus the cost of each attribute that it
# refers to. A limit is needed because a chain of forty attributes, each of which refers twice to
# the one before (A2 = A1 + A1), would take days to evaluate.
MAX_COST = 100_000
# janitor remembers the texts of every job. Only a list of files has a reason to be longer.
LONGEST_TEXT = 8192
# Subscripts, nested ads, eval and regular expressions have a cost that their length does not show.
_UNBOUNDED = re.compile(r"\[|\b(?:eval\w*|\w*regexp\w*|replace\w*)\s*\(")
# Matches a "string" or a quoted 'attribute name'. One pattern finds both, because each can contain
# the other's quote mark.
_QUOTED = re.compile(r"""(?P<name>'(?:[^'\\]|\\.)*+')|"(?:[^"\\]|\\.)*+["]""", re.DOTALL)
_REFERENCE = re.compile(r"[a-z_][a-z0-9_]*+(?!\()")  # Matches a word that is not a function's name.
# In the JSON form of an ad, an expression is a string that begins with this prefix.
_EXPRESSION_PREFIX = "/Expr("
_TYPE_NAMES = {int: "a whole number", str: "a string", bool: "true or false"}
_UNUSABLE = object()
_TOO_COSTLY = object()


class Attributes:
    def __init__(self, ad: Any) -> None:
        self._ad = ad
        self.fault: Skip | None = None  # The first problem that was found in the ad.
        self._costs: dict[str, float] = {}
        try:
            # printJson returns all attributes in one call. Unlike looking up an attribute, it does
            # not evaluate any expression.
            text = raw_bytes.result_of(ad.printJson)
            # msgspec is much faster than json, but it rejects bytes that are not UTF-8.
            values = msgspec.json.decode(text) if text.isascii() else json.loads(text)
            self._has_expressions = "Expr(" in text
            self.readable = True
        except (ValueError, RecursionError, msgspec.DecodeError):
            values = {
                name: _get_or_none(ad, name)
                for name in ("ClusterId", "ProcId", "Owner", "JobStatus")
            }
            self.readable = self._has_expressions = False
        self.names_as_written: Iterable[str] = values.keys()
        self.values: dict[str, Any] = {name.lower(): value for name, value in values.items()}

    def value(self, name: str) -> Any:
        """The attribute's value, or None if the attribute is absent or is the literal `undefined`.

        An expression is evaluated. If it fails, is too costly or evaluates to undefined, the result
        is a special value and not None, so that callers do not take the attribute for absent.
        """
        value = self.values.get(name.lower())
        return self._evaluated(name) if self._has_expressions and _is_expression(value) else value

    def _evaluated(self, name: str) -> Any:
        if not self.affordable([name.lower()]):
            return _TOO_COSTLY
        try:
            value = self._result(classad2.ExprTree(name))
            if type(value) is list:
                return [self._result(v) if type(v) is classad2.ExprTree else v for v in value]
        # The bindings raise SystemError for a list that contains both an expression and a byte that
        # is not UTF-8.
        except (classad2.ClassAdException, ValueError, OverflowError, SystemError):
            return _UNUSABLE
        return value

    def _result(self, expression: Any) -> Any:
        return raw_bytes.result_of(expression.eval, self._ad)

    def get(self, name: str, default: T, cause: Cause = Cause.BAD_AD) -> T:
        """Reads an attribute that a decision depends on. Returns `default` if it is absent.

        If the value has a different type from `default`, is too long, or is too costly to evaluate,
        this also returns `default`, and records the problem in `fault`. janitor then skips the job.
        """
        # This shortcut saves time, because most attributes are absent and this runs for every job.
        if (value := self.values.get(name.lower())) is None:
            return default
        if self._has_expressions:
            value = self.value(name)
        if type(value) is str and len(value) > LONGEST_TEXT:
            self.reject(cause, f"{name} in its ad is longer than {LONGEST_TEXT:,} characters")
        elif type(value) is type(default):
            typed: T = value
            return typed
        elif value is _TOO_COSTLY:
            self.reject(Cause.BAD_AD, f"{name} in its ad is too costly to evaluate")
        elif value is not None:
            self.reject(cause, f"{name} in its ad is not {_TYPE_NAMES[type(default)]}")
        return default

    def lenient(self, name: str, default: T) -> T:
        """Like `get`, but a value of the wrong type is no fault, and a long text is cut."""
        value = self.value(name) if self._has_expressions else self.values.get(name.lower())
        if type(value) is str:
            value = value[:LONGEST_TEXT]
        typed: T = value if type(value) is type(default) else default
        return typed

    def texts(self, name: str, cause: Cause = Cause.BAD_AD) -> list[str]:
        """Reads an attribute that may be either one string or a list of strings."""
        value = self.value(name)
        if type(value) is list and all(type(item) is str for item in value):
            return value
        return [self.get(name, "", cause)]

    def listing(self, name: str) -> str:
        """Reads a string, or a list of strings joined with commas. Returns "" if it is absent."""
        value = self.value(name)
        if value is None:
            return ""
        return value if type(value) is str else ",".join(self.texts(name))

    def as_text(self, name: str) -> str:
        """The value of an attribute of any type, for a report. It is "" if there is no value.

        For the name unparse(NAME), it is the attribute's source text, and nothing is evaluated.
        """
        if name != named_in(name):
            return str(self._result(classad2.ExprTree(name)))
        value = self.value(name)
        if value is _TOO_COSTLY:
            return "(too costly to evaluate)"
        if value is None:
            return ""
        if value is classad2.Value.Undefined:
            return "(undefined)"
        if value is _UNUSABLE or value is classad2.Value.Error:
            return "(error)"
        return value if type(value) is str else json.dumps(value, default=str, ensure_ascii=False)

    def has_computed(self, also: Iterable[str]) -> bool:
        """Whether any attribute that was read, or any of these, is an expression."""
        names = (*self._costs, *also) if self._has_expressions else ()
        return any(_is_expression(self.values.get(name)) for name in names)

    def reject(self, cause: Cause, detail: str) -> None:
        self.fault = self.fault or Skip(cause, detail)

    def affordable(self, names: Iterable[str]) -> bool:
        """Whether each of these attributes, named in lower case, is cheap enough to evaluate."""
        try:
            return all(self._cost_of_name(name) <= MAX_COST for name in names)
        except RecursionError:
            return False

    def _cost_of_name(self, name: str) -> float:
        if name not in self._costs:
            # This temporary value gives an infinite cost to an attribute that refers to itself.
            self._costs[name] = math.inf
            self._costs[name] = self._cost(self.values.get(name))
        return self._costs[name]

    def _cost(self, value: Any) -> float:
        if type(value) is list:
            return sum(map(self._cost, value))
        if type(value) is not str:
            return math.inf if type(value) is dict else 1
        if not value.startswith(_EXPRESSION_PREFIX):
            return len(value)
        text = value[len(_EXPRESSION_PREFIX) :].lower()
        # Empty the string literals, because a word inside a string is not a reference. Only eval or
        # a subscript could make it a reference, and both get an infinite cost below.
        code = _QUOTED.sub(lambda quoted: quoted["name"] or '""', text)
        if _UNBOUNDED.search(code):
            return math.inf
        quoted_names = [quoted["name"][1:-1] for quoted in _QUOTED.finditer(code) if quoted["name"]]
        if any(not WORD.fullmatch(name) for name in quoted_names):
            return math.inf  # _REFERENCE cannot match a name like 'a b', so its cost is unknown.
        return len(text) + sum(map(self._cost_of_name, _REFERENCE.findall(code)))


def named_in(name: str) -> str:
    """The attribute that `as_text` reads for this name."""
    return name.removeprefix("unparse(").removesuffix(")")


def _is_expression(value: Any) -> bool:
    if type(value) is list:
        return any(map(_is_expression, value))
    return type(value) is str and value.startswith(_EXPRESSION_PREFIX)


def _get_or_none(ad: Any, name: str) -> Any:
    try:
        return ad.get(name)
    except ValueError:
        return None
