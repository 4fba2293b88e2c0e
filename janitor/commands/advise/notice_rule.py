"""Whether HTCondor's configuration has the rule that carries out notices, and how to add it."""

import re

from janitor.condor.queue import ScheddQueue
from janitor.core import notice
from janitor.core.errors import ScheddError

_PLAIN = "SYSTEM_PERIODIC_REMOVE"
_NAMES, _NAMED = notice.NAMES_SETTING, notice.RULE_SETTING
_INTERVAL = "PERIODIC_EXPR_INTERVAL"
_HAS_NAMES_SINCE = (9, 7, 0)


def missing_lines(queue: ScheddQueue) -> str:
    """The lines to add, or "". They use the keys that this schedd reads, such as SCHEDD.NAME."""
    settings = queue.settings([_PLAIN, _NAMES, _NAMED])
    if notice.RULE in settings[_PLAIN]:
        return ""
    if _lacks_names(queue):
        key = queue.key_for(_PLAIN)
        return f"{key} = {notice.RULE}" + (f" ? true : ($({key}))" if settings[_PLAIN] else "")
    is_named = notice.RULE_NAME.lower() in re.split(r"[\s,]+", settings[_NAMES].lower())
    if is_named and settings[_NAMED] == notice.RULE:
        return ""
    return notice.configuration(queue.key_for(_NAMES), queue.key_for(_NAMED))


def _lacks_names(queue: ScheddQueue) -> bool:
    try:
        return () < queue.schedd_version() < _HAS_NAMES_SINCE
    except ScheddError:
        return False  # A schedd that is down does not say. An old one would ignore the lines.


def caveats(queue: ScheddQueue) -> list[str]:
    """The schedd tries the rule, and a changed leave_in_queue, only at this interval."""
    is_never = queue.settings([_INTERVAL])[_INTERVAL] == "0"
    return [f"Jobs can stay in the queue while {_INTERVAL} is 0."] if is_never else []


def earlier_policies(queue: ScheddQueue) -> list[str]:
    """A warning for each removal policy that an earlier release printed, and that still applies."""
    names = re.findall(r"\bJanitor(?:Held|Completed)\d*\b", queue.settings([_NAMES])[_NAMES])
    return [
        f"HTCondor's configuration has the rule {_PLAIN}_{name}, which can remove jobs that are "
        f"not listed here. Delete the lines that have {name}, and run condor_reconfig."
        for name in dict.fromkeys(names)
    ]
