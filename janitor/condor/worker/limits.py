"""Asking the running schedd what it knows of the limits."""

from typing import Any

import classad2

from janitor.condor.messages import LimitsInSchedd
from janitor.condor.worker import expressions, schedd, settings


def in_schedd() -> LimitsInSchedd:
    """This asks the schedd itself, because it may not have read its configuration files again."""
    with schedd.about_itself() as (ad, running):
        names = settings.items_of(_running_value(running, "SUBMIT_REQUIREMENT_NAMES").lower())
        requirement = _running_value(running, "SUBMIT_REQUIREMENT_JanitorLimits")
    is_required = "janitorlimits" in names and "JanitorLimits.Expires" in requirement
    return LimitsInSchedd(is_required, _time_in(ad, "Written"), _time_in(ad, "Expires"))


def _running_value(running: Any, name: str) -> str:
    """The schedd lists its keys in the letter case in which they were first written."""
    key = settings.key_for(name).lower()
    return next((str(running[each]) for each in running if each.lower() == key), "")


def _time_in(ad: Any, name: str) -> int:
    value = expressions.result(classad2.ExprTree(f"JanitorLimits.{name}"), ad)
    return value if type(value) is int else 0
