"""Reading HTCondor's own configuration."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType

from janitor.condor.messages import LOCAL_NAME, Site
from janitor.condor.neighbours import has_failover, local_schedds, schedds_using_default_spool
from janitor.condor.worker import choosing_bindings
from janitor.core import QUARANTINE
from janitor.core.errors import ConfigError, SiteError
from janitor.core.limits import CEILING_SETTING, LIMITS_FILE, RESERVE_FILE

_NO_CONFIG_MESSAGE = (
    "No HTCondor configuration was found{where}. Run janitor on an access point, or set "
    "CONDOR_CONFIG. Without HTCondor, try `janitor demo`."
)
# The settings that a schedd with a local name must have for itself (as NAME.SPOOL, for example),
# each with the advice to give if it is missing.
_REQUIRED_WITH_LOCAL_NAME = {
    "SPOOL": "Check the name.",
    "SCHEDD_ADDRESS_FILE": "Set it to $({}.SPOOL)/.schedd_address, and restart that schedd.",
}


@cache
def bindings() -> ModuleType:
    """Imports and returns HTCondor's bindings. Raises SiteError if there is no configuration.

    Without a configuration, the bindings would load anyway and use a made-up default for SPOOL.
    """
    config_source = os.environ.get("CONDOR_CONFIG", "")
    if config_source and config_source != "ONLY_ENV" and not config_source.rstrip().endswith("|"):
        try:
            open(config_source, "rb").close()
        except OSError as error:
            raise SiteError(
                _NO_CONFIG_MESSAGE.format(where=f" at {config_source} ({error.strerror})")
            ) from error
    already_imported = "htcondor2" in sys.modules
    import htcondor2

    # The bindings set CONDOR_CONFIG to /dev/null when they find no configuration file.
    if os.environ.get("CONDOR_CONFIG") == os.devnull and not _spool_in_environment():
        raise SiteError(_NO_CONFIG_MESSAGE.format(where=""))
    if local_name := os.environ.get(LOCAL_NAME):
        htcondor2.set_subsystem(local_name, htcondor2.SubsystemType.Tool)
    if already_imported or local_name:
        htcondor2.reload_config()
    # If one of these settings were missing, janitor would silently use the spool or the queue of
    # the host's default schedd.
    for name, remedy in _REQUIRED_WITH_LOCAL_NAME.items():
        if local_name and not htcondor2.param.get(f"{local_name}.{name}"):
            raise ConfigError(
                f"schedd.local_name: HTCondor's configuration has no {local_name}.{name}. "
                + remedy.format(local_name)
            )
    module: ModuleType = htcondor2
    return module


def prefer_authentication() -> None:
    """Makes the bindings try to authenticate. If they cannot, they go on without, as before."""
    key = "SEC_CLIENT_AUTHENTICATION"
    level = value_of(key) or value_of("SEC_DEFAULT_AUTHENTICATION")
    if level.upper() in ("", "OPTIONAL", "NEVER"):
        # A key with the prefix of this program's name takes priority over any other.
        bindings().param[f"{os.environ.get(LOCAL_NAME) or 'TOOL'}.{key}"] = "PREFERRED"


def _spool_in_environment() -> bool:
    return any(name.upper() == "_CONDOR_SPOOL" for name in os.environ)


def setting(name: str) -> str:
    """The value of a setting as the schedd sees it, or "" if it is not set."""
    return value_of(key_for(name))


def value_of(key: str) -> str:
    return str(bindings().param.get(key, "")).strip()


def key_for(name: str, daemon: str = "SCHEDD", lookup: Callable[[str], str] = value_of) -> str:
    """The key from which a daemon takes a setting.

    For the schedd, LOCALNAME.X takes priority over SCHEDD.X, and SCHEDD.X over plain X.
    """
    local_name = os.environ.get(LOCAL_NAME) if daemon == "SCHEDD" else None
    keys = [f"{prefix}.{name}" for prefix in (local_name, daemon) if prefix]
    return next(filter(lookup, keys), name)


def items_of(value: str) -> list[str]:
    """Splits a setting that is a list."""
    return re.findall(r"[^\s,]+", value)


def queue_log() -> str:
    return setting("JOB_QUEUE_LOG") or os.path.join(setting("SPOOL"), "job_queue.log")


def several(names: Sequence[str]) -> dict[str, str]:
    return {name: setting(name) for name in names}


def site() -> Site:
    """Reloads HTCondor's configuration, and returns what janitor needs to know from it."""
    bindings.cache_clear()
    spool = setting("SPOOL")
    if not os.path.isabs(spool):
        raise SiteError(f"HTCondor's SPOOL is {spool!r}, not an absolute path. Correct it.")
    texts = re.findall(r'"((?:[^"\\]|\\.)*)"', setting("ALTERNATE_JOB_SPOOL"))
    return Site(
        spool,
        _preen_spares(QUARANTINE),
        tuple(dict.fromkeys(filter(os.path.isabs, texts))),
        len(local_schedds(several)) > 1,
        bool(schedds_using_default_spool(several)),
        setting("ALTERNATE_JOB_SPOOL"),
        has_failover(several, os.environ.get(LOCAL_NAME, "")),
        queue_log(),
        ceiling(),
        tuple(name for name in (LIMITS_FILE, RESERVE_FILE) if not _preen_spares(name)),
        choosing_bindings.describe(bindings().version().split()[1], str(bindings().__file__)),
    )


def ceiling() -> int:
    """The size in the expression that `janitor fragment ceiling` printed, or 0 if there is none."""
    expression = setting(CEILING_SETTING)
    found = re.search(r"JanitorSpoolBytes\s*>\s*([0-9]{1,19})\s*&&", expression)
    return int(found[1]) if found else 0


def _preen_spares(name: str) -> bool:
    """condor_preen deletes every name in SPOOL that it does not know, unless a list has it."""
    listed = items_of(f"{setting('VALID_SPOOL_FILES')} {setting('SYSTEM_VALID_SPOOL_FILES')}")
    return not setting("PREEN") or any(_preen_matches(item, name) for item in listed)


def _preen_matches(item: str, name: str) -> bool:
    """condor_preen matches case-sensitively, and treats only the first "*" as a wildcard."""
    start, star, end = item.partition("*")
    if not star:
        return item == name
    return name.startswith(start) and name[len(start) :].endswith(end)
