"""Telling `systemctl reload` whether the daemon has accepted its new configuration.

A signal has no answer. So `janitor reload` listens on a socket before it sends SIGHUP, and the
daemon sends the outcome there. The socket is in a directory that systemd makes for the service.
"""

import contextlib
import os
import secrets
import signal
import socket
from pathlib import Path

from janitor.core.errors import ConfigError, JanitorError
from janitor.core.text import printable

_SECONDS = 60
_ACCEPTED = b"accepted"


def ask(pid: int) -> None:
    if not (directory := os.environ.get("RUNTIME_DIRECTORY")):
        raise JanitorError(
            "This command is only for janitor's systemd unit. Use `systemctl reload janitor`."
        )
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind(f"{directory}/reload-{secrets.token_hex(4)}")
        channel.settimeout(_SECONDS)
        os.kill(pid, signal.SIGHUP)
        try:
            outcome = channel.recv(2**16)
        except TimeoutError:
            raise JanitorError(f"The service did not answer within {_SECONDS} seconds.") from None
    if outcome != _ACCEPTED:
        raise ConfigError(f"The old configuration stays in force. {os.fsdecode(outcome)}")


def answer(problem: str) -> None:
    """Nobody listens on the sockets of earlier reloads. They go when the service stops."""
    if not (directory := os.environ.get("RUNTIME_DIRECTORY")):
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as channel:
        for path in Path(directory).glob("reload-*"):
            with contextlib.suppress(OSError):
                channel.sendto(os.fsencode(printable(problem))[:4096] or _ACCEPTED, str(path))
