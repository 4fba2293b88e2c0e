"""Asking the running schedd what it knows of the limits."""

from typing import Any

import classad2

from janitor.condor.messages import LimitsInSchedd
from janitor.condor.worker import expressions, schedd, settings
from janitor.errors import ScheddError


def in_schedd() -> LimitsInSchedd:
    """This asks the schedd itself, because it may not have read its configuration files again."""
    bindings = settings.bindings()
    address, version = schedd.address()
    try:
        # A schedd that is queried as if it were the collector returns the ad that describes itself.
        (ad,) = bindings.Collector(address).query(bindings.AdType.Schedd)
        # The whole ad can carry a key for administering the schedd, which the bindings would then
        # use for every later request.
        location = {"MyType": "Scheduler", "MyAddress": address, "CondorVersion": version}
        running = bindings.RemoteParam(classad2.ClassAd(location))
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
