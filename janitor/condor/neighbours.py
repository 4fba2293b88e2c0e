"""Finding out from HTCondor's configuration which schedds this host runs.

The condor_master starts every daemon in DAEMON_LIST, and that list can hold several schedds. Each
additional schedd has a "local name", which is the prefix of its own settings, as in NAME.SPOOL.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence

# A function that looks up settings by name. It gives "" for a setting that is not set.
Settings = Callable[[Sequence[str]], Mapping[str, str]]


def local_schedds(settings: Settings) -> list[str]:
    """The local name of each schedd. The default schedd has no local name, and is listed as ""."""
    return list(_schedd_daemons(settings))


def has_failover(settings: Settings, local_name: str) -> bool:
    """Whether this schedd is set up for failover, so that any one of several hosts may run it."""
    listed = re.findall(r"[^\s,]+", settings(["MASTER_HA_LIST"])["MASTER_HA_LIST"].upper())
    name = local_name.upper()
    return _schedd_daemons(settings).get(name, name or "SCHEDD") in listed


def schedds_using_default_spool(settings: Settings) -> dict[str, str]:
    """The additional schedds whose jobs wrongly put checkpoints into the default schedd's SPOOL.

    The result maps the local name of each such schedd to the setting that the admin must correct. A
    shadow (the process that receives a job's files) has no local name, so it ignores NAME.SPOOL. It
    uses another spool only if it inherits _CONDOR_SPOOL from its schedd's environment.
    """
    keys = {
        name: f"{daemon}_ENVIRONMENT" for name, daemon in _schedd_daemons(settings).items() if name
    }
    values = settings(list(keys.values()))
    return {name: key for name, key in keys.items() if "_CONDOR_SPOOL=" not in values[key].upper()}


def _schedd_daemons(settings: Settings) -> dict[str, str]:
    """Maps each schedd's local name to the name under which DAEMON_LIST lists that schedd."""
    daemons = re.findall(r"[^\s,]+", settings(["DAEMON_LIST"])["DAEMON_LIST"].upper())
    values = settings([*daemons, *(f"{daemon}_ARGS" for daemon in daemons)])
    found = {}
    for daemon in daemons:
        if daemon == "SCHEDD" or os.path.basename(values[daemon]) == "condor_schedd":
            flag = re.search(r"-local-name\s+(\w+)", values[f"{daemon}_ARGS"])
            # Without -local-name, an additional schedd gets its name in DAEMON_LIST as its local
            # name.
            default_name = "" if daemon == "SCHEDD" else daemon
            found[flag[1].upper() if flag else default_name] = daemon
    return found
