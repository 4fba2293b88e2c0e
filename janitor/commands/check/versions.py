"""Checks what can go wrong only with some versions of HTCondor."""

from collections.abc import Iterator

from janitor.commands.check.finding import Finding, warning
from janitor.condor.queue import ScheddQueue
from janitor.condor.versions import Version, dotted, lacks_fs_fix, version_numbers
from janitor.core.errors import JanitorError

# The first versions in which condor_submit and DAGMan know EXTENDED_SUBMIT_COMMANDS.
_IN_SUBMIT_SINCE, _IN_DAGMAN_SINCE = (9, 4), (23, 10)
_COMMANDS, _DIRECT = "EXTENDED_SUBMIT_COMMANDS", "DAGMAN_USE_DIRECT_SUBMIT"


def examine(queue: ScheddQueue) -> Iterator[Finding]:
    try:
        schedd, settings = queue.schedd_version(), queue.settings([_COMMANDS, _DIRECT])
    except JanitorError:
        schedd, settings = (), {}  # The check of the schedd reports that.
    yield _bindings(queue.site().bindings, schedd)
    if schedd and "janitorskip" in settings[_COMMANDS].lower():
        yield from _commands_without_plus(schedd, settings[_DIRECT].lower() != "false")


def _bindings(description: str, schedd: Version) -> Finding:
    if not lacks_fs_fix(version_numbers(description)):
        return Finding("bindings", description)
    lack = f"{description}. They lack the fix for HTCONDOR-2026-0001"
    if not schedd or lacks_fs_fix(schedd):
        return Finding("bindings", f"{lack}, as they must for a schedd that lacks it")
    return warning(
        "bindings",
        f"{lack}, and this schedd does not need such old ones. Upgrade them. After `make "
        "install`, install janitor again with BINDINGS=latest.",
    )


def _commands_without_plus(schedd: Version, dagman_submits_directly: bool) -> Iterator[Finding]:
    """DAGMan comes with the schedd, so it has the same version."""
    if schedd < _IN_SUBMIT_SINCE:
        where, remedy = "in a submit file", ""
    elif schedd < _IN_DAGMAN_SINCE and dagman_submits_directly:
        where, remedy = "in a node of a DAG", f" Or set {_DIRECT} = false."
    else:
        return
    yield warning(
        "submit",
        f"HTCondor {dotted(schedd)} silently ignores janitor's submit commands {where} if they "
        f"have no +. Tell owners to write it, as in +JanitorSkip = true.{remedy}",
    )
