"""Which host of a failover pair runs the schedd now."""

import contextlib
from collections.abc import Iterator

import classad2

from janitor.condor.worker import schedd, settings
from janitor.errors import ScheddError


def other_host() -> str:
    """The host on which the schedd answers, or "" if it is this one."""
    bindings = settings.bindings()
    for address in _addresses():
        with contextlib.suppress(bindings.HTCondorException):
            # A schedd answers a collector's query with its own ad.
            for ad in bindings.Collector(address).query(bindings.AdType.Schedd):
                machine = str(ad["Machine"])
                is_here = machine.lower() == settings.setting("FULL_HOSTNAME").lower()
                return "" if is_here else machine
    raise ScheddError(
        "The schedd answers on neither host of this failover pair, so janitor writes nothing by "
        "itself. See whether `condor_q` works. To make room, purge by hand on one host."
    )


def _addresses() -> Iterator[str]:
    """Each host may keep its own address file, and then only the collector knows the other's."""
    with contextlib.suppress(ScheddError):
        if address := schedd.address()[0]:
            yield address
    bindings, name = settings.bindings(), settings.setting("SCHEDD_NAME")
    with contextlib.suppress(bindings.HTCondorException):
        wanted = f"Name == {classad2.quote(name)}"
        for ad in bindings.Collector().query(bindings.AdType.Schedd, wanted, ["MyAddress"]):
            yield ad["MyAddress"]
