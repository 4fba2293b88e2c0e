"""The schedds that one condor_master starts."""

import os
import re
from collections.abc import Callable, Mapping, Sequence

Settings = Callable[[Sequence[str]], Mapping[str, str]]


def local_schedds(settings: Settings) -> list[str]:
    """The local name of each. The ordinary schedd has none, and is listed as ""."""
    daemons = re.findall(r"[^\s,]+", settings(["DAEMON_LIST"])["DAEMON_LIST"].upper())
    values = settings([*daemons, *(f"{daemon}_ARGS" for daemon in daemons)])
    names = []
    for daemon in daemons:
        if daemon == "SCHEDD" or os.path.basename(values[daemon]) == "condor_schedd":
            given = re.search(r"-local-name\s+(\w+)", values[f"{daemon}_ARGS"])
            # Without that flag, the master names a daemon of the site's own after its entry.
            names.append(given[1].upper() if given else "" if daemon == "SCHEDD" else daemon)
    return list(dict.fromkeys(names))
