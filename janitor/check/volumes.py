"""Checks that the spool's volumes are writable and have free space. It needs no schedd."""

import contextlib
import os
from collections.abc import Iterator

from janitor import custody
from janitor.check.finding import Finding, failed, warning
from janitor.condor.messages import Site
from janitor.errors import LeaveAloneError, describe
from janitor.quarantine import store
from janitor.reasons import Cause
from janitor.spool import roots
from janitor.spool.roots import Root
from janitor.units import human_size

NEARLY_FULL = 0.9


def configured_roots(site: Site) -> list[Root]:
    """SPOOL, followed by the alternate roots that can be found without asking the schedd."""
    main = roots.main_root(site.spool)
    found = store.known_roots(main)
    for path in site.named_roots:
        with contextlib.suppress(OSError, LeaveAloneError):
            found.append(roots.alternate_root(path, main))
    return list({root.path: root for root in found}.values())


def examine(root: Root) -> Iterator[Finding]:
    if not os.access(root.path, os.W_OK):
        detail = f"Cannot write to {root.path}, so a commit would fail. See how it is mounted."
        yield failed("spool", f"{detail} {Cause.NO_PERMISSION.remedy}")
    try:
        yield from _room(root)
        for holding in custody.held([root]):
            if holding.damage:
                detail = f"{holding.path}: {holding.damage}. Restore it, or purge with --damaged."
                yield warning("quarantine", detail)
    except (OSError, LeaveAloneError) as error:
        yield failed("spool", f"Cannot use {root.path}: {describe(error)}.")


def _room(root: Root) -> Iterator[Finding]:
    volume = root.volume()
    room = f"{human_size(volume.free)} free of {human_size(volume.size)}"
    if full := _nearly_full(volume.free, volume.size):
        yield warning("spool", f"{root.path} is {full} full, with {room}. Run `janitor advise`.")
    else:
        yield Finding("spool", f"{root.path} has {room}")
    if full := _nearly_full(volume.free_inodes, volume.inodes):
        left = f"{volume.free_inodes:,} of {volume.inodes:,} are free"
        detail = f"{root.path} has used {full} of its inodes; {left}. Run `janitor usage`."
        yield warning("spool", detail)


def _nearly_full(free: int, total: int) -> str:
    """The percentage in use, such as "93%", if it is at least NEARLY_FULL. Otherwise "".

    Some file systems report a total of 0, and those never count as full.
    """
    used = total - free
    return f"{100 * used // total}%" if total and used >= NEARLY_FULL * total else ""
