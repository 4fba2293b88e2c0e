"""HTCondor's own configuration."""

import os
import re
import sys
from collections.abc import Sequence
from functools import cache
from types import ModuleType

from janitor.condor.messages import LOCAL_NAME, OldGate, Site
from janitor.condor.neighbours import has_failover, local_schedds, spool_borrowers
from janitor.errors import ConfigError, SiteError
from janitor.model import QUARANTINE

_NONE_FOUND = (
    "No HTCondor configuration was found{where}. Run janitor on an access point, or set "
    "CONDOR_CONFIG. Without HTCondor, try `janitor demo`."
)
_OF_A_LOCAL_SCHEDD = {
    "SPOOL": "Check the name.",
    "SCHEDD_ADDRESS_FILE": "Set it to $({}.SPOOL)/.schedd_address, and restart that schedd.",
}


@cache
def bindings() -> ModuleType:
    """Import them only once it is clear that they will not make up a configuration."""
    named = os.environ.get("CONDOR_CONFIG", "")
    if named and named != "ONLY_ENV" and not named.rstrip().endswith("|"):
        try:
            open(named, "rb").close()
        except OSError as error:
            raise SiteError(_NONE_FOUND.format(where=f" at {named} ({error.strerror})")) from error
    loaded = "htcondor2" in sys.modules
    import htcondor2

    # The bindings set this themselves when they find nothing.
    if os.environ.get("CONDOR_CONFIG") == os.devnull and not _spool_in_environment():
        raise SiteError(_NONE_FOUND.format(where=""))
    if local_name := os.environ.get(LOCAL_NAME):
        htcondor2.set_subsystem(local_name, htcondor2.SubsystemType.Tool)
    if loaded or local_name:
        htcondor2.reload_config()
    # Without these, the first schedd's spool or queue would quietly stand in.
    for name, remedy in _OF_A_LOCAL_SCHEDD.items():
        if local_name and not htcondor2.param.get(f"{local_name}.{name}"):
            raise ConfigError(
                f"schedd.local_name: HTCondor's configuration has no {local_name}.{name}. "
                + remedy.format(local_name)
            )
    module: ModuleType = htcondor2
    return module


def _spool_in_environment() -> bool:
    return any(name.upper() == "_CONDOR_SPOOL" for name in os.environ)


def setting(name: str) -> str:
    """As the schedd sees it."""
    param = bindings().param
    for scope in filter(None, (os.environ.get(LOCAL_NAME), "SCHEDD")):
        if value := param.get(f"{scope}.{name}"):
            return str(value).strip()
    return str(param.get(name) or "").strip()


def queue_log() -> str:
    return setting("JOB_QUEUE_LOG") or os.path.join(setting("SPOOL"), "job_queue.log")


def several(names: Sequence[str]) -> dict[str, str]:
    return {name: setting(name) for name in names}


def site() -> Site:
    """Reads the configuration anew."""
    bindings.cache_clear()
    spool = setting("SPOOL")
    if not os.path.isabs(spool):
        raise SiteError(f"HTCondor's SPOOL is {spool!r}, not an absolute path. Correct it.")
    spared = re.split(
        r"[\s,]+", f"{setting('VALID_SPOOL_FILES')} {setting('SYSTEM_VALID_SPOOL_FILES')}"
    )
    texts = re.findall(r'"((?:[^"\\]|\\.)*)"', setting("ALTERNATE_JOB_SPOOL"))
    return Site(
        spool,
        not setting("PREEN") or any(map(_spares_quarantine, spared)),
        tuple(dict.fromkeys(filter(os.path.isabs, texts))),
        _old_gate(),
        len(local_schedds(several)) > 1,
        bool(spool_borrowers(several)),
        bool(setting("ALTERNATE_JOB_SPOOL")),
        has_failover(several, os.environ.get(LOCAL_NAME, "")),
    )


def _old_gate() -> OldGate:
    def of_shadow(name: str) -> str:
        return setting(f"SHADOW.{name}") or setting(name)

    keyword = of_shadow("SHADOW_JOB_HOOK_KEYWORD") or of_shadow("SHADOW_DEFAULT_JOB_HOOK_KEYWORD")
    hook = f"{keyword}_HOOK_SHADOW_PREPARE_JOB"
    if keyword and "janitor-gate" in of_shadow(hook) + of_shadow(f"{hook}_ARGS"):
        return OldGate.OWN_HOOK
    if setting("JANITOR_GATE_CALLED_BY"):
        return OldGate.CALLED_BY_SITE
    # Even where it is not the site's hook, a job can choose it with +HookKeyword.
    return OldGate.OWN_HOOK if of_shadow("JANITOR_HOOK_SHADOW_PREPARE_JOB") else OldGate.ABSENT


def _spares_quarantine(listed: str) -> bool:
    """As condor_preen reads the list: by exact case, with at most one wildcard."""
    start, star, end = listed.partition("*")
    if not star:
        return listed == QUARANTINE
    return QUARANTINE.startswith(start) and QUARANTINE[len(start) :].endswith(end)
