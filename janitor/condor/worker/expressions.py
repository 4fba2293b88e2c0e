"""Parsing and evaluating the admin's expressions, which are in HTCondor's ClassAd language."""

import re
from typing import Any

import classad2

from janitor.condor.worker import raw_bytes
from janitor.core.errors import ConfigError

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_NAME = re.compile(r"\b[A-Za-z_][A-Za-z0-9_]*\b(?!\s*\()")
_EVAL = re.compile(r"\beval\s*\(", re.IGNORECASE)
_SCOPE = re.compile(r"\b(?:my|target)\.", re.IGNORECASE)
_MEMBER = re.compile(r"\.\w+")
_ALWAYS_THERE = frozenset({"currenttime", "servertime"})
_CLOCK = re.compile(r"time *\(|currenttime|servertime|random|eval", re.IGNORECASE)
_KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt"})


def parse(text: str, origin: str) -> Any:
    """Parses an expression, or returns None if the text is just "true".

    `origin` names the setting or flag that the text came from, for the error message.
    """
    if text.strip().lower() == "true":
        return None
    try:
        # Parse the text once inside (...) and once inside {...}. Invalid text such as `a) || (b`
        # fits into one kind of bracket, but it cannot fit into both.
        if len(classad2.ClassAd(f"[x = ({text}\n); y = {{{text}\n}}]")) == 2:
            return classad2.ExprTree(f"({text}\n)")
    except (classad2.ClassAdException, SyntaxError, ValueError):
        pass
    raise ConfigError(
        f"{origin} is not a ClassAd expression: {text!r}. Try it with `condor_q -constraint`."
    )


def result(expression: Any, ad: Any) -> Any:
    try:
        return raw_bytes.result_of(expression.eval, ad)
    except (classad2.ClassAdException, ValueError, SystemError):
        return None


def holds(expression: Any, ad: Any) -> bool:
    if expression is None:
        return True
    value = result(expression, ad)
    return type(value) in (bool, int, float) and bool(value)


def reads_the_clock(expression: Any) -> bool:
    """Whether its result for an unchanged ad may be another one later."""
    return expression is not None and bool(_CLOCK.search(str(expression)))


def references(expression: Any) -> set[str]:
    """The names, in lower case, of all attributes that the expression may read."""
    text = "" if expression is None else str(expression)
    # Words inside strings are normally not references. They can be if the expression has a
    # subscript or eval(), as in eval("Owner"), so the strings are then searched too.
    if not _EVAL.search(text) and "[" not in text:
        text = _STRING.sub(" ", text)
    return set(_NAME.findall(text.lower())) - _KEYWORDS


def job_attributes(expression: Any) -> list[str]:
    """The job attributes that the expression names directly, spelt as in the expression.

    This leaves out words inside strings, fields of nested ads, and the attributes that always
    exist, such as CurrentTime.
    """
    text = "" if expression is None else _STRING.sub(" ", str(expression))
    names = _NAME.findall(_MEMBER.sub(" ", _SCOPE.sub(" ", text)))
    return sorted({name for name in names if name.lower() not in _KEYWORDS | _ALWAYS_THERE})
