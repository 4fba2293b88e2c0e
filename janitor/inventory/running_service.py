"""Lets a command learn what the service really does, and has seen.

Its settings differ from the configuration file until a reload. The service keeps them in a file in
its own memory, which root can read through /proc. That works on a full disk, ends with the service,
and cannot be forged by another account.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from janitor.config import DEFAULT_FILE, Config
from janitor.core.text import first_few
from janitor.spool import fs, processes

_NAME = "janitor-service"
_UNSET = "nothing"


class RunningService(Struct, frozen=True):
    pid: int
    config_file: str
    settings: dict[str, str]  # By their keys, such as "policy.action".
    listens_on: tuple[str, int] | None  # None if it has no port open.
    lost_log_of: int = 0  # The process id of a schedd whose log it has seen being cut or replaced.

    def not_reloaded(self, config: Config) -> str:
        """Sentences about the settings that it does not share with `config`, or "" if none."""
        ours, theirs = settings(config), self.settings
        keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        old = first_few([f"{key} = {theirs.get(key, _UNSET)}" for key in keys], 10)
        return (
            f"The service has not read the changes in {self.config_file}, and still runs with "
            f"{old}. To apply them, reload it with systemctl, or run `kill -HUP {self.pid}`."
            if keys
            else ""
        )


class Announcement:
    """The service's side."""

    def __init__(self) -> None:
        self._fd = os.memfd_create(_NAME)

    def update(
        self, path: Path | None, config: Config, port: tuple[str, int] | None, lost_log_of: int
    ) -> None:
        service = RunningService(os.getpid(), _name(path), settings(config), port, lost_log_of)
        with fs.Closing(os.memfd_create(_NAME)) as new:
            os.write(new, json.dumps(msgspec.to_builtins(service)).encode())
            os.dup2(new, self._fd, inheritable=False)  # A reader never sees half of a change.


def find(path: Path | None) -> RunningService | None:
    """The service that uses this configuration file."""
    wanted = os.path.realpath(_name(path))
    return next((each for each in others() if os.path.realpath(each.config_file) == wanted), None)


def others() -> Iterator[RunningService]:
    """The services of this account, apart from this process."""
    for pid, _ in processes.named((b"janitor", b"python"), {os.getuid()}):
        with contextlib.suppress(OSError):
            # A service in a container can have other files of the same names.
            if pid != os.getpid() and os.path.samefile(f"/proc/{pid}/root", "/"):
                yield from _announced_by(pid)


def _announced_by(pid: int) -> Iterator[RunningService]:
    for descriptor, target in processes.open_files(pid):
        if target == f"/memfd:{_NAME}":
            with contextlib.suppress(OSError, ValueError):
                yield msgspec.convert(json.loads(Path(descriptor).read_bytes()), RunningService)


def _name(path: Path | None) -> str:
    return os.path.abspath(path or DEFAULT_FILE)


def settings(config: Config) -> dict[str, str]:
    return dict(_flattened("", msgspec.to_builtins(config, enc_hook=str)))


def _flattened(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flattened(f"{key}.{name}" if key else name, inner)
    elif value is not None:
        yield key, json.dumps(value)
