"""The option that deletes the old copies of HTCondor's history files.

It changes no setting. A lower limit would later delete files that were not listed.
"""

import contextlib
import glob
import os
import stat
from collections.abc import Collection, Mapping

from janitor.commands.advise.options import NOTHING, Going, Option
from janitor.commands.shared.causes.known_paths import ROTATED
from janitor.commands.shared.lines.shell import Shell, Step
from janitor.condor.queue import ScheddQueue
from janitor.core import Amount
from janitor.core.text import plural, shell_line

HISTORY = "history"
# For each history's setting, how many copies HTCondor keeps by default, and the setting for that.
_KEPT = {
    "HISTORY": (2, "MAX_HISTORY_ROTATIONS"),
    "JOB_EPOCH_HISTORY": (2, "MAX_EPOCH_HISTORY_ROTATIONS"),
    "SCHEDD_DAEMON_HISTORY": (1, "MAX_DAEMON_HISTORY_ROTATIONS"),
}
_EFFECT = (
    "Permanently deletes the oldest copies of HTCondor's history files. No job loses a file. "
    "But condor_history, and any accounting that reads the history, will no longer show the "
    "jobs in those copies. If you need them, first copy them to another volume."
)
_DEFAULT_BYTES = 20 * 2**20
_PATHS_PER_COMMAND = 200


def own_paths(queue: ScheddQueue, shell: Shell) -> dict[str, str]:
    """This schedd's histories, by their settings. One that others may write to is left out."""
    site = queue.site()

    def is_own(name: str, path: str) -> bool:
        in_spool = os.path.realpath(os.path.dirname(path)) == os.path.realpath(site.spool)
        if in_spool or not (site.shares_host or shell.local_name):
            return True
        return bool(shell.local_name) and queue.key_for(name) == shell.own(name)

    paths = queue.settings(_KEPT).items()
    return {name: path for name, path in paths if os.path.isabs(path) and is_own(name, path)}


def option(paths: Mapping[str, str], devices: Collection[int], wanted: int | None) -> Option:
    """Takes the copies that HTCondor would not have kept by default, until `wanted` is freed."""
    copies = {name: _copies(path, devices) for name, path in paths.items()}
    spare = {path: some[path] for name, some in copies.items() for path in _spare(name, some)}
    going, amount, effect = [], Amount(), _EFFECT
    for path in sorted(spare, key=lambda path: path[-len(ROTATED) :]):
        if wanted is not None and amount.allocated >= wanted:
            break
        going.append(path)
        amount += spare[path]
    for name, some in copies.items():
        if (kept := len(some.keys() - going)) < len(some):
            effect += (
                f" Of the {plural(len(some), 'copy', 'copies')} of {paths[name]}, it keeps "
                f"{kept}. {_KEPT[name][1]} limits how many HTCondor keeps."
            )
    starts = range(0, len(going), _PATHS_PER_COMMAND)
    lists = [shell_line(going[start : start + _PATHS_PER_COMMAND]) for start in starts]
    steps = Step.several("Run this. It cannot be undone:", [f"rm -f {each}" for each in lists])
    (purpose, apply), *then = steps or [Step("", NOTHING)]
    return Option(
        HISTORY,
        Going(amount, amount),
        effect,
        apply,
        then,
        needs_schedd=False,
        preview="\n".join(f"ls -1 {each}" for each in lists),
        purpose=purpose,
    )


def _copies(path: str, devices: Collection[int]) -> dict[str, Amount]:
    """The rotated copies that are on one of these volumes, oldest first."""
    found = {}
    for copy in sorted(glob.glob(glob.escape(path) + ROTATED.replace("?", "[0-9]"))):
        with contextlib.suppress(OSError):
            status = os.lstat(copy)
            if stat.S_ISREG(status.st_mode) and status.st_dev in devices:
                found[copy] = Amount.of_file(status)
    return found


def _spare(name: str, copies: Mapping[str, Amount]) -> list[str]:
    """All but the newest copies. Those go too if they are larger than HTCondor's default."""
    spare = list(copies)
    for _ in range(_KEPT[name][0]):
        if spare and copies[spare[-1]].size <= _DEFAULT_BYTES:
            spare.pop()
    return spare
