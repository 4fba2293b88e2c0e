"""The schedds that one condor_master starts."""

import os
import re
from collections.abc import Callable, Mapping, Sequence

Settings = Callable[[Sequence[str]], Mapping[str, str]]


def local_schedds(settings: Settings) -> list[str]:
    """The local name of each. The ordinary schedd has none, and is listed as ""."""
    return list(_daemons(settings))


def has_failover(settings: Settings, local_name: str) -> bool:
    """Whether the masters of several hosts take turns to run this schedd."""
    listed = re.findall(r"[^\s,]+", settings(["MASTER_HA_LIST"])["MASTER_HA_LIST"].upper())
    name = local_name.upper()
    return _daemons(settings).get(name, name or "SCHEDD") in listed


def spool_borrowers(settings: Settings) -> dict[str, str]:
    """The further schedds whose jobs checkpoint into the ordinary SPOOL, and the setting to mend.

    A shadow has no local name, so only its schedd's environment can give it another spool.
    """
    keys = {name: f"{daemon}_ENVIRONMENT" for name, daemon in _daemons(settings).items() if name}
    values = settings(list(keys.values()))
    return {name: key for name, key in keys.items() if "_CONDOR_SPOOL=" not in values[key].upper()}


def _daemons(settings: Settings) -> dict[str, str]:
    """Each schedd's entry in DAEMON_LIST, by its local name."""
    daemons = re.findall(r"[^\s,]+", settings(["DAEMON_LIST"])["DAEMON_LIST"].upper())
    values = settings([*daemons, *(f"{daemon}_ARGS" for daemon in daemons)])
    found = {}
    for daemon in daemons:
        if daemon == "SCHEDD" or os.path.basename(values[daemon]) == "condor_schedd":
            given = re.search(r"-local-name\s+(\w+)", values[f"{daemon}_ARGS"])
            # Without that flag, the master names a daemon of the site's own after its entry.
            unflagged = "" if daemon == "SCHEDD" else daemon
            found[given[1].upper() if given else unflagged] = daemon
    return found
