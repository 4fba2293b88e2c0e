"""HTCondor's own configuration. Runs in the child process."""

import os
import re
from types import ModuleType

from janitor.condor.messages import ShadowHook, Site
from janitor.errors import SiteError
from janitor.model import QUARANTINE

_NONE_FOUND = (
    "No HTCondor configuration was found{where}. Run janitor on an access point, or set "
    "CONDOR_CONFIG. Without HTCondor, try `janitor demo`."
)


def bindings() -> ModuleType:
    """Import them only once it is clear that they will not make up a configuration."""
    named = os.environ.get("CONDOR_CONFIG", "")
    if named and named != "ONLY_ENV" and not named.rstrip().endswith("|"):
        try:
            open(named, "rb").close()
        except OSError as error:
            raise SiteError(_NONE_FOUND.format(where=f" at {named} ({error.strerror})")) from error
    import htcondor2

    # The bindings set this themselves when they find nothing.
    if os.environ.get("CONDOR_CONFIG") == os.devnull and not _spool_in_environment():
        raise SiteError(_NONE_FOUND.format(where=""))
    module: ModuleType = htcondor2
    return module


def _spool_in_environment() -> bool:
    return any(name.upper() == "_CONDOR_SPOOL" for name in os.environ)


def setting(name: str) -> str:
    return str(bindings().param.get(name) or "").strip()


def site() -> Site:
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
        _shadow_hook(),
    )


def _shadow_hook() -> ShadowHook:
    def of_shadow(name: str) -> str:
        return setting(f"SHADOW.{name}") or setting(name)

    keyword = of_shadow("SHADOW_JOB_HOOK_KEYWORD") or of_shadow("SHADOW_DEFAULT_JOB_HOOK_KEYWORD")
    if not keyword:
        return ShadowHook()
    name = f"{keyword}_HOOK_SHADOW_PREPARE_JOB"
    calls_gate = setting("JANITOR_GATE_CALLED_BY").upper() == keyword.upper()
    return ShadowHook(keyword, of_shadow(name), of_shadow(f"{name}_ARGS"), calls_gate)


def _spares_quarantine(listed: str) -> bool:
    """As condor_preen reads the list: by exact case, with at most one wildcard."""
    start, star, end = listed.partition("*")
    if not star:
        return listed == QUARANTINE
    return QUARANTINE.startswith(start) and QUARANTINE[len(start) :].endswith(end)
