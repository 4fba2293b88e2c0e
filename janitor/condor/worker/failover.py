"""Finding out which host of a failover pair is running the schedd now."""

import contextlib
import errno
import socket
from collections.abc import Iterator

import classad2

from janitor.condor.worker import schedd, settings
from janitor.core.errors import ScheddError


def other_host() -> str:
    """The name of the host that runs the schedd, or "" if this host runs it."""
    bindings = settings.bindings()
    for address in _addresses():
        with contextlib.suppress(bindings.HTCondorException):
            # The address is the schedd's. When a schedd is queried as if it were the collector (the
            # pool's directory of daemons), it returns the ad that describes itself.
            for ad in bindings.Collector(address).query(bindings.AdType.Schedd):
                machine = str(ad["Machine"])
                if machine.lower() != settings.setting("FULL_HOSTNAME").lower():
                    return machine
                # Both hosts can have the same NETWORK_HOSTNAME. With TCP_FORWARDING_HOST, the
                # address is that of neither.
                is_forwarded = settings.setting("TCP_FORWARDING_HOST")
                return "" if is_forwarded else _foreign_ip(str(ad["MyAddress"]))
    raise ScheddError(
        "The schedd does not answer on either host of this failover pair. janitor cannot tell "
        "which host is active, so it changes nothing by itself. Check that `condor_q` works. To "
        "free space, run `janitor quarantine purge` on one of the hosts."
    )


def _foreign_ip(address: str) -> str:
    """The IP address in an address such as <10.0.0.1:9618?sock=x>, or "" if this host has it."""
    ip = address.lstrip("<").partition("?")[0].rpartition(":")[0].strip("[]")
    try:
        with socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET) as probe:
            probe.bind((ip, 0))  # This sends nothing.
    except OSError as error:
        return ip if error.errno == errno.EADDRNOTAVAIL else ""
    return ""


def _addresses() -> Iterator[str]:
    """Yields possible addresses of the schedd: from the address file, then from the collector.

    The two hosts may have separate address files. In that case only the collector knows the address
    of a schedd that runs on the other host.
    """
    with contextlib.suppress(ScheddError):
        if address := schedd.address()[0]:
            yield address
    bindings, name = settings.bindings(), settings.setting("SCHEDD_NAME")
    with contextlib.suppress(bindings.HTCondorException):
        wanted = f"Name == {classad2.quote(name)}"
        for ad in bindings.Collector().query(bindings.AdType.Schedd, wanted, ["MyAddress"]):
            yield ad["MyAddress"]
