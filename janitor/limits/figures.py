"""The file from which the schedd learns how much room there is.

It sets one attribute of the schedd's ad, JanitorLimits, on one line. The schedd ignores a line that
it cannot parse, so it has either all of the figures together with their expiry time, or none.

The attribute is a record, and the schedd evaluates it with the submitted job as TARGET:

    Written, Expires   The figures count only between these times.
    Name               The owner or group that the job counts for.
    Used, Limit        What that name has in the spool, and may have. Limit can be undefined.
    Spare              What the job's volume can take before it reaches keep_free, or undefined.
"""

import contextlib
import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from janitor.condor.queue import ScheddQueue
from janitor.config import Config, Limits
from janitor.core.errors import JanitorError, LeaveAloneError, describe
from janitor.core.limits import (
    LIMITS_FILE,
    LIMITS_READ_SECONDS,
    MOST_OWNERS_LISTED,
    Allowance,
    can_be_listed,
)
from janitor.core.units import Space
from janitor.inventory.survey import Survey
from janitor.quarantine import disk
from janitor.spool import fs, roots
from janitor.spool.roots import Root

WITHDRAWN = "JanitorLimits = undefined\n"
_LINE = re.compile(rb"JanitorLimits = \[Written = ([0-9]{1,19}); Expires = ([0-9]{1,19});.*\]\n")
_LONGEST_LINE = 64_000  # The schedd splits a line of more than 64 KiB.
_DEFAULT_SCHEDD_INTERVAL = 300


def write(
    allowances: Sequence[Allowance],
    seen: Survey,
    config: Config,
    queue: ScheddQueue,
    now: float,
    sweep_seconds: float,
) -> None:
    site, settings = queue.site(), queue.settings(["SCHEDD_INTERVAL"])
    valid_for = _seconds_valid(config, sweep_seconds, settings["SCHEDD_INTERVAL"])
    fields = {"Written": str(int(now)), "Expires": str(math.ceil(now + valid_for))}
    fields |= _for_owners(allowances, config.limits)
    if keep_free := config.limits.keep_free:
        alternates = _alternate_roots(seen, site.named_roots)
        fields |= _for_volumes(keep_free, seen.main, alternates, site.alternate_job_spool)
    line = f"JanitorLimits = [{'; '.join(f'{name} = {text}' for name, text in fields.items())}]\n"
    if len(os.fsencode(line)) > _LONGEST_LINE:
        raise JanitorError(
            "The limits are too long for the schedd to read. Make [limits.owners] shorter."
        )
    _replace(seen.main, line)


def withdraw(main: Root) -> None:
    """Ends the limits at once. If the file were only deleted, the schedd would keep its figures."""
    with contextlib.suppress(FileNotFoundError):
        if os.lstat(f"{main.path}/{LIMITS_FILE}").st_size != len(WITHDRAWN):
            _replace(main, WITHDRAWN)


def times_in(path: str) -> tuple[int, int]:
    """When a file's figures were written, and when they expire. (0, 0) if it has no whole line."""
    try:
        content = Path(path).read_bytes()
    except OSError:
        return 0, 0
    found = _LINE.fullmatch(content)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _replace(main: Root, text: str) -> None:
    try:
        with fs.Closing(main.open()) as spool:
            disk.replace_durably(spool, LIMITS_FILE, text.encode(errors="surrogateescape"), 0o644)
    except (OSError, LeaveAloneError) as error:
        raise JanitorError(
            f"Cannot write the limits to {main.path}/{LIMITS_FILE}: {describe(error)}. When the "
            "previous limits expire, the schedd will accept every submission."
        ) from error


def _seconds_valid(config: Config, sweep_seconds: float, schedd_interval: str) -> float:
    """Long enough for one sweep to fail, and for the next one's figures to reach the schedd."""
    two_sweeps = 2 * (config.interval.seconds + sweep_seconds) + config.schedd.timeout.seconds
    ad_update = int(schedd_interval) if schedd_interval.isdecimal() else _DEFAULT_SCHEDD_INTERVAL
    return two_sweeps + LIMITS_READ_SECONDS + ad_update


def _for_owners(allowances: Sequence[Allowance], limits: Limits) -> dict[str, str]:
    with_files = [each for each in allowances if each.used and can_be_listed(each.name)]
    listed = [each for each in with_files if each.name in limits.owners]
    listed += [each for each in with_files if each.name not in limits.owners][:MOST_OWNERS_LISTED]
    exceptions = {name: size.bytes for name, size in limits.owners.items()}
    default = limits.owner.bytes if limits.owner else "undefined"
    by = f"TARGET.{limits.by}"
    by_group = f'isString({by}) && {by} != "" ? {by} : TARGET.Owner'
    return {
        "Name": by if limits.by.lower() == "owner" else by_group,
        "Used": _look_up("Name", {each.name: each.used for each in listed}, 0),
        "Exception": _look_up("Name", exceptions, -1),
        "Limit": f"Exception >= 0 ? Exception : {default}",
    }


def _for_volumes(
    keep_free: Space, main: Root, alternates: Mapping[str, Root], alternate_job_spool: str
) -> dict[str, str]:
    def spare(root: Root) -> int:
        volume = root.volume()
        return max(0, volume.free - keep_free.of(volume.size))

    if not alternate_job_spool:
        return {"Spare": str(spare(main))}
    spares = {path: spare(root) for path, root in alternates.items() if can_be_listed(path)}
    fullest = sorted(spares, key=spares.__getitem__)[:MOST_OWNERS_LISTED]
    expression = " ".join(alternate_job_spool.splitlines())
    return {
        "Root": f"evalInEachContext({expression}, {{TARGET}})[0]",
        "SpareThere": _look_up("Root", {path: spares[path] for path in fullest}, -1),
        "Spare": f"isString(Root) ? (SpareThere >= 0 ? SpareThere : undefined) : {spare(main)}",
    }


def _alternate_roots(seen: Survey, named: Sequence[str]) -> dict[str, Root]:
    """The roots by the path that ALTERNATE_JOB_SPOOL gives, also those that have no job yet."""
    found = {path: root for path, root in seen.alternates.items() if isinstance(root, Root)}
    for path in named:
        with contextlib.suppress(OSError, LeaveAloneError):
            found[path] = roots.alternate_root(path, seen.main)
    return found


def _look_up(key: str, values: Mapping[str, int], otherwise: int) -> str:
    """An expression for the value that belongs to `key`. No value may be less than `otherwise`.

    Each name is a string that is compared exactly. In a ClassAd record, names would be read without
    regard to letter case. A chain of conditions would be nested too deeply for HTCondor 25.
    """
    terms = [f"{key} =?= {_quoted(name)} ? {value} : {otherwise}" for name, value in values.items()]
    return f"max({{{', '.join([str(otherwise), *terms])}}})"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '\\"') + '"'
