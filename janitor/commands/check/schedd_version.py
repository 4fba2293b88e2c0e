"""Checks that the running schedd is new enough for a limit. An older one ignores the settings."""

from janitor.commands.check.finding import Finding, failed
from janitor.condor.queue import ScheddQueue
from janitor.condor.versions import dotted
from janitor.core.errors import JanitorError


def too_old(
    queue: ScheddQueue, name: str, limit: str, needed: tuple[int, ...], otherwise: str
) -> Finding | None:
    """The failure of the check `name`, or None. `otherwise` is the alternative to an upgrade."""
    try:
        version = queue.schedd_version()
    except JanitorError:
        return None  # The check of the schedd reports that.
    if not version or version >= needed:
        return None
    return failed(
        name,
        f"The schedd is version {dotted(version)}, which is too old to enforce {limit}. Upgrade "
        f"it to {dotted(needed)} or later, or {otherwise}.",
    )
