"""The lever that deletes the old copies of HTCondor's history files, and bounds their number."""

import contextlib
import glob
import math
import os
import shlex
import stat
from collections.abc import Collection
from typing import NamedTuple

from janitor.advise.levers import Lever, Lines
from janitor.condor.queue import ScheddQueue
from janitor.model import Amount
from janitor.text import plural
from janitor.usage.commands import Commands, Step
from janitor.usage.known_paths import ROTATED

HISTORY = "history"
_DEFAULT_COPIES, _DEFAULT_BYTES = 2, 20 * 2**20


class _History(NamedTuple):
    """The names of the settings for one kind of history."""

    path: str
    copies: str
    size: str


_HISTORIES = (
    _History("HISTORY", "MAX_HISTORY_ROTATIONS", "MAX_HISTORY_LOG"),
    _History("JOB_EPOCH_HISTORY", "MAX_EPOCH_HISTORY_ROTATIONS", "MAX_EPOCH_HISTORY_LOG"),
    _History("SCHEDD_DAEMON_HISTORY", "MAX_DAEMON_HISTORY_ROTATIONS", "MAX_DAEMON_HISTORY_LOG"),
)


def lever(queue: ScheddQueue, devices: Collection[int], commands: Commands) -> Lever:
    """Takes the copies that HTCondor would not have kept with its default settings.

    A lower setting alone frees nothing until the next rotation, so a command deletes the copies.
    """
    found = Lever(
        HISTORY,
        "Permanently deletes the old copies of HTCondor's history files, and limits how many "
        "HTCondor keeps from now on. No job loses a file. But condor_history, and any accounting "
        "that reads the history, will no longer show the jobs in those copies. If you need them, "
        "first copy them to another volume.",
        "",
        lines=Lines.HTCONDOR_CONFIGURATION,
        needs_schedd=False,
    )
    settings = queue.settings(name for history in _HISTORIES for name in history)
    bounds: dict[str, int] = {}
    previews = []
    for history in _HISTORIES:
        path = settings[history.path]
        copies = _copies(path, devices)
        newest = list(copies)[-_DEFAULT_COPIES:]
        kept = [copy for copy in newest if copies[copy].st_size <= _DEFAULT_BYTES]
        if not (going := [status for copy, status in copies.items() if copy not in kept]):
            continue
        amount = Amount.sum(map(Amount.of_file, going))
        found.alone += amount
        found.added += amount
        bounds[history.copies] = 1 if settings[history.copies] == "1" else _DEFAULT_COPIES
        found.caveats.append(
            f"Of the {plural(len(copies), 'copy', 'copies')} of {path}, it keeps {len(kept)}."
        )
        if len(kept) < len(newest):
            bounds[history.size] = _DEFAULT_BYTES
        previews.append(_find_command(path, kept, max(status.st_ctime for status in going)))
        found.then.append(
            Step("This command deletes the copies at once:", f"{previews[-1]} -delete")
        )
    if not bounds:
        return found
    if not commands.local_name:
        found.caveats.append("Any other schedd or startd on this host may obey the setting too.")
    found.apply = "\n".join(f"{commands.key(name, queue)} = {n}" for name, n in bounds.items())
    found.preview = "; ".join(previews)
    found.then.append(Step("Then have HTCondor read the setting:", commands.master("reconfig")))
    return found


def _copies(path: str, devices: Collection[int]) -> dict[str, os.stat_result]:
    """The rotated copies that are on one of these volumes, oldest first."""
    found = {}
    for copy in sorted(glob.glob(glob.escape(path) + ROTATED)) if os.path.isabs(path) else []:
        with contextlib.suppress(OSError):
            status = os.lstat(copy)
            if stat.S_ISREG(status.st_mode) and status.st_dev in devices:
                found[copy] = status
    return found


def _find_command(path: str, kept: list[str], last_change: float) -> str:
    """Lists the copies that go. The time keeps it from taking a copy that is made later."""
    directory, name = os.path.split(path)
    words = ["find", f"{directory}/", "-maxdepth", "1", "-type", "f"]
    words += ["-name", glob.escape(name) + ROTATED]
    for copy in kept:
        words += ["-not", "-name", glob.escape(os.path.basename(copy))]
    return shlex.join([*words, "-not", "-newerct", f"@{math.ceil(last_change)}"])
