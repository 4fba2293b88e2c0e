"""The file from which the schedd learns how much room there is.

It sets one attribute of the schedd's ad, JanitorLimits, on one line. The schedd ignores a line that
it cannot parse, so it has either all of the figures together with their expiry time, or none.

The attribute is a record, and the schedd evaluates it with the submitted job as TARGET:

    Written, Expires   The figures count only between these times.
    Name               The owner or group that the job counts for.
    Flag               The flag of `janitor usage` that shows the jobs of that name.
    Used, Limit        What that name has in the spool, and may have. Limit can be undefined.
    Spare              What the job's volume can take before it reaches keep_free, or undefined.

These are there only while some jobs must wait:

    WaitIf             True for such a job, if it is evaluated in the job's ad.
    Wait, WaitInWords  How long after its submission the job starts anyway.
    IsDiskShort        Whether keep_free is a cause.
"""

import contextlib
import errno
import math
import os
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from janitor.condor.queue import ScheddQueue
from janitor.config import Config, Limits
from janitor.core.errors import JanitorError, LeaveAloneError, ScheddError, describe
from janitor.core.limits import (
    LIMITS_FILE,
    LIMITS_READ_SECONDS,
    MOST_OWNERS_LISTED,
    Allowance,
    can_be_listed,
    counts_for,
    quoted,
)
from janitor.core.units import duration_in_words
from janitor.inventory.survey import Survey
from janitor.inventory.usage import Usage
from janitor.limits import waiting
from janitor.limits.waiting import Shortage
from janitor.quarantine import disk
from janitor.spool import fs, roots
from janitor.spool.roots import Root

_WITHDRAWN = b"JanitorLimits = undefined"
_LINE = re.compile(rb"JanitorLimits = \[Written = ([0-9]{1,19}); Expires = ([0-9]{1,19});.*\]\n")
_LONGEST_LINE = 64_000  # The schedd splits a line of more than 64 KiB.
_END_OF_AD = b"\n-\n"
# The schedd reads only 9 kB after `cat` has ended. So empty lines follow the figures, as many as
# fill a pipe. They also leave room to overwrite the file on a full volume.
_EMPTY_LINES = b"\n" * 16 * os.sysconf("SC_PAGESIZE")
_DEFAULT_SCHEDD_INTERVAL = 300


def write(
    usage: Usage, config: Config, queue: ScheddQueue, now: float, sweep_seconds: float
) -> list[str]:
    """Returns a sentence for each part that had to be left out."""
    limits, site, problems = config.limits, queue.site(), []
    alternate = " ".join(site.alternate_job_spool.splitlines())
    by_path = _roots_by_path(usage.survey, site.named_roots)
    spares = {path: limits.spare_on(root.volume()) for path, root in by_path.items()}
    room = {path: max(0, spare) for path, spare in spares.items() if spare is not None}
    missing = {path: -spare for path, spare in spares.items() if spare and spare < 0}
    try:
        shortage = waiting.find(usage, limits, by_path, missing, queue)
    except ScheddError as error:
        shortage = None
        problems.append(f"Cannot tell which jobs must wait for room, so none waits. {error}")
    (interval,) = queue.settings(["SCHEDD_INTERVAL"]).values()
    expires = math.ceil(now + _seconds_valid(config, sweep_seconds, interval))
    common = {"Written": str(int(now)), "Expires": str(expires)} | _for_volumes(room, alternate)

    def line(listed: Sequence[Allowance]) -> bytes:
        fields = common | _for_owners(listed, limits)
        fields |= _for_waiting(shortage, {each.name for each in listed}, limits.by, alternate)
        record = "; ".join(f"{name} = {text}" for name, text in fields.items())
        return f"JanitorLimits = [{record}]".encode(errors="surrogateescape")

    listed = _worth_listing(usage.allowances, limits)
    over = {each.name for each in listed if each.room == 0}
    while len(text := line(listed)) > _LONGEST_LINE:
        if not listed:
            raise JanitorError(
                "The limits are too long for the schedd to read. Make [limits.owners] shorter."
            )
        listed = listed[: len(listed) * 19 // 20]
    if left_out := over - {each.name for each in listed}:
        problems.append(
            f"{len(over):,} owners or groups are over their limit, which is more than the schedd "
            f"can read. It treats the smallest {len(left_out):,} as if they used nothing."
        )
    _store(usage.survey.main, text)
    return problems


def withdraw(main: Root) -> None:
    """Ends the limits at once. If the file were only deleted, the schedd would keep its figures."""
    path = f"{main.path}/{LIMITS_FILE}"
    if os.path.lexists(path) and not _first_line(path).startswith(_WITHDRAWN):
        _store(main, _WITHDRAWN)


def times_in(path: str) -> tuple[int, int]:
    """When a file's figures were written, and when they expire. (0, 0) if it has no whole line."""
    found = _LINE.match(_first_line(path))
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _first_line(path: str) -> bytes:
    """HTCondor's account can put anything under this name, such as a link or a pipe."""
    try:
        with open(fs.open_file(None, path), "rb") as stream:
            return stream.readline(_LONGEST_LINE + 1)
    except (OSError, LeaveAloneError):
        return b""


def _store(main: Root, line: bytes) -> None:
    content = line + _END_OF_AD
    try:
        with fs.Closing(main.open()) as spool:
            try:
                disk.replace_durably(spool, LIMITS_FILE, content + _EMPTY_LINES, 0o644)
            except OSError as error:
                old = fs.lstat(spool, LIMITS_FILE)
                if not (error.errno in (errno.ENOSPC, errno.EDQUOT) and old):
                    raise
                disk.overwrite(spool, LIMITS_FILE, content.ljust(old.st_size, b"\n"))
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


def _worth_listing(least_room_first: Sequence[Allowance], limits: Limits) -> list[Allowance]:
    """All who have no room or a limit of their own, and some of the others, in the same order."""
    with_files = [each for each in least_room_first if each.used and can_be_listed(each.name)]
    others = [each.name for each in with_files if each.room != 0 and each.name not in limits.owners]
    left_out = set(others[MOST_OWNERS_LISTED:])
    return [each for each in with_files if each.name not in left_out]


def _for_owners(listed: Sequence[Allowance], limits: Limits) -> dict[str, str]:
    exceptions = {name: size.bytes for name, size in limits.owners.items()}
    default = limits.owner.bytes if limits.owner else "undefined"
    return {
        "Name": counts_for(limits.by, "TARGET."),
        "Flag": quoted(limits.flag_for_a_name),
        "Used": _look_up("Name", {each.name: each.used for each in listed}, 0),
        "Exception": _look_up("Name", exceptions, -1),
        "Limit": f"Exception >= 0 ? Exception : {default}",
    }


def _for_volumes(room: Mapping[str, int], alternate_job_spool: str) -> dict[str, str]:
    if not (room and alternate_job_spool):
        return {"Spare": str(room[""])} if room else {}
    fullest = sorted(filter(None, room), key=room.__getitem__)[:MOST_OWNERS_LISTED]
    return {
        "Root": f"evalInEachContext({alternate_job_spool}, {{TARGET}})[0]",
        "SpareThere": _look_up("Root", {path: room[path] for path in fullest}, -1),
        "Spare": f"isString(Root) ? (SpareThere >= 0 ? SpareThere : undefined) : {room['']}",
    }


def _for_waiting(
    shortage: Shortage | None, listed: set[str], by: str, alternate_job_spool: str
) -> dict[str, str]:
    names = [name for name in shortage.names if name in listed] if shortage else []
    if not (shortage and (names or shortage.roots)):
        return {}
    return {
        "WaitIf": replace(shortage, names=names).test(by, alternate_job_spool),
        "Wait": str(shortage.seconds),
        "WaitInWords": quoted(duration_in_words(shortage.seconds)),
        "IsDiskShort": str(bool(shortage.roots)).lower(),
    }


def _roots_by_path(seen: Survey, named: Sequence[str]) -> dict[str, Root]:
    """By the path that ALTERNATE_JOB_SPOOL gives, also those without a job. SPOOL's key is ""."""
    found = {path: root for path, root in seen.alternates.items() if isinstance(root, Root)}
    for path in named:
        with contextlib.suppress(OSError, LeaveAloneError):
            found[path] = roots.alternate_root(path, seen.main)
    return {path: root for path, root in found.items() if can_be_listed(path)} | {"": seen.main}


def _look_up(key: str, values: Mapping[str, int], otherwise: int) -> str:
    """An expression for the value that belongs to `key`. No value may be less than `otherwise`.

    Each name is a string that is compared exactly. In a ClassAd record, names would be read without
    regard to letter case. A chain of conditions would be nested too deeply for HTCondor 25.
    """
    terms = [f"{key}=?={quoted(name)}?{value}:{otherwise}" for name, value in values.items()]
    return f"max({{{','.join([str(otherwise), *terms])}}})"
