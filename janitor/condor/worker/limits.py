"""Asking the running schedd what it knows of the limits."""

from typing import Any

import classad2

from janitor.condor.messages import LimitsInSchedd, Rules
from janitor.condor.worker import expressions, schedd, settings
from janitor.errors import ScheddError


def in_schedd() -> LimitsInSchedd:
    """This asks the schedd itself, because it may not have read its configuration files again."""
    bindings = settings.bindings()
    address, version = schedd.address()
    try:
        # A schedd that is queried as if it were the collector returns the ad that describes itself.
        (ad,) = bindings.Collector(address).query(bindings.AdType.Schedd)
        running = bindings.RemoteParam(ad)
        names = settings.items_of(_running_value(running, "SUBMIT_REQUIREMENT_NAMES").lower())
        requirement = _running_value(running, "SUBMIT_REQUIREMENT_JanitorLimits")
    except (bindings.HTCondorException, ValueError) as error:
        raise ScheddError(schedd.refusal(str(error), version, bindings.version())) from error
    is_required = "janitorlimits" in names and "JanitorLimits.Expires" in requirement
    return LimitsInSchedd(is_required, _time_in(ad, "Written"), _time_in(ad, "Expires"))


def _running_value(running: Any, name: str) -> str:
    """The schedd lists its keys in the letter case in which they were first written."""
    key = settings.key_for(name).lower()
    return next((str(running[each]) for each in running if each.lower() == key), "")


def _time_in(ad: Any, name: str) -> int:
    value = expressions.result(classad2.ExprTree(f"JanitorLimits.{name}"), ad)
    return value if type(value) is int else 0


def reschedule(rules: Rules) -> None:
    connection = schedd.Schedd(rules)
    try:
        connection.handle.reschedule()
    except connection.bindings.HTCondorException as error:
        raise connection.failure(error) from error
