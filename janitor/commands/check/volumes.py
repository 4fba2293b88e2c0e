"""Checks that the spool is writable, and that each volume has room. It needs no schedd."""

import contextlib
import os
from collections.abc import Iterator

from janitor.commands.check.finding import Finding, failed, warning
from janitor.condor.messages import Site
from janitor.core.errors import OWN_PROJECT, LeaveAloneError, describe
from janitor.core.reasons import Cause
from janitor.core.units import human_size
from janitor.inventory.layout import Layout, present
from janitor.inventory.survey import Survey
from janitor.quarantine import contents, store
from janitor.spool import fs, projects, roots
from janitor.spool.directory import JobDirectory
from janitor.spool.roots import NEARLY_FULL_PERCENT, Root, Volume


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
        detail = (
            f"Cannot write to {root.path}, so janitor could not remove any files there. Check how "
            "it is mounted."
        )
        yield failed("spool", f"{detail} {Cause.NO_PERMISSION.remedy}")
    try:
        yield from room("spool", root.volume())
        for entry in contents.entries([root]):
            if entry.damage:
                detail = (
                    f"{entry.path}: {entry.damage}. Restore its files, or delete them with "
                    "`janitor quarantine purge --damaged`."
                )
                yield warning("quarantine", detail)
    except (OSError, LeaveAloneError) as error:
        yield failed("spool", f"Cannot use {root.path}: {describe(error)}.")


def room(name: str, volume: Volume) -> Iterator[Finding]:
    path, free = volume.root, f"{human_size(volume.free)} free of {human_size(volume.size)}"
    if volume.percent_full >= NEARLY_FULL_PERCENT:
        detail = f"{path} is {volume.percent_full}% full, with {free}. Run `janitor advise`."
        yield warning(name, detail)
    else:
        yield Finding(name, f"{path} has {free}")
    if volume.percent_of_inodes >= NEARLY_FULL_PERCENT:
        left = f"{volume.free_inodes:,} of {volume.inodes:,} are free"
        used = f"{volume.percent_of_inodes}% of its inodes"
        yield warning(name, f"{path} has used {used}; {left}. Run `janitor usage`.")


def examine_projects(seen: Survey) -> Iterator[Finding]:
    for layout in seen.layouts:
        if example := next(_in_other_projects(seen, layout), None):
            yield warning(
                "quarantine", f"{example} is in a quota project of its own. {OWN_PROJECT}."
            )


def _in_other_projects(seen: Survey, layout: Layout) -> Iterator[str]:
    """The job directories from which no file could move into the root's quarantine."""
    with contextlib.suppress(OSError, LeaveAloneError):
        with fs.Closing(layout.root.open()) as top:
            admitted = projects.only_project_admitted(top)
        for place, _, _ in present(seen.inventory, [layout]) if admitted is not None else ():
            with contextlib.suppress(OSError, LeaveAloneError), JobDirectory(place) as directory:
                if projects.project_of(directory.fd) != admitted:
                    yield place.path
