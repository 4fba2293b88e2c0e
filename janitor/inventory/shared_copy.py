"""The service's copy of its inventory, from which root's commands start.

It lies under /run, which the spool cannot fill. Without it, a command is only slower.
"""

import contextlib
import glob
import os
import sqlite3
import zlib
from pathlib import Path

import msgspec

from janitor.config import Config
from janitor.inventory.database import Inventory
from janitor.quarantine import disk
from janitor.spool import fs

# systemd gives the service this directory. Each further service has one whose name begins alike.
_DIRECTORY = "/run/janitor"


def save(inventory: Inventory, config: Config) -> None:
    if not inventory.progress.valid_for:
        return
    directory, name = os.environ.get("RUNTIME_DIRECTORY", _DIRECTORY), name_for(config.state_dir)
    with contextlib.suppress(OSError, sqlite3.Error):
        os.makedirs(directory, 0o700, exist_ok=True)
        with (
            fs.Closing(fs.open_directory(None, directory)) as fd,
            disk.replacing(fd, name) as draft,
        ):
            os.close(disk.create(fd, draft))
            with contextlib.closing(sqlite3.connect(f"{directory}/{draft}")) as target:
                target.execute("PRAGMA journal_mode = OFF")
                inventory.copy_to(target)


def load(config: Config) -> Inventory:
    """An empty inventory, if there is no sound copy that only root can have written."""
    for path in (
        glob.glob(f"{_DIRECTORY}*/{name_for(config.state_dir)}") if os.geteuid() == 0 else ()
    ):
        with contextlib.suppress(OSError, TypeError, sqlite3.Error, msgspec.MsgspecError):
            statuses = map(os.lstat, (path, os.path.dirname(path)))
            if all(status.st_uid == 0 and not status.st_mode & 0o022 for status in statuses):
                with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as copy:
                    return Inventory.copy_of(copy)
    return Inventory()


def name_for(state_dir: Path) -> str:
    return f"inventory-{zlib.crc32(os.fsencode(os.path.realpath(state_dir))):08x}"
