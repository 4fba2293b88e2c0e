"""Checks that the service can listen on its metrics port and write its metrics file."""

import errno
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from janitor.commands.check.finding import Finding, failed, warning
from janitor.config import Address, Metrics
from janitor.core.errors import ExitCode
from janitor.inventory.running_service import RunningService


def examine(metrics: Metrics, service: RunningService | None) -> Iterator[Finding]:
    if metrics.listen.endpoint:
        yield _port(metrics.listen, *metrics.listen.endpoint, service)
    if metrics.textfile:
        yield from examine_name(metrics) or [_textfile(metrics.textfile)]


def examine_name(metrics: Metrics) -> list[Finding]:
    if not (path := metrics.textfile) or path.name.endswith(".prom"):
        return []
    detail = (
        f"node_exporter will not read {path}, because its name does not end in .prom. Correct "
        "metrics.textfile."
    )
    return [Finding("metrics", detail, ExitCode.USAGE)]


def _port(address: Address, host: str, port: int, service: RunningService | None) -> Finding:
    """An answer on the port would prove nothing, because any account can imitate janitor's."""
    if service and service.listens_on == (host, port):
        return Finding("metrics", f"janitor answers on {address}")
    try:
        family, kind, _, _, where = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(where)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            detail = f"Cannot listen on {address}: {error.strerror}. Correct metrics.listen."
            return failed("metrics", detail)
        if service or os.geteuid() == 0:
            detail = f"Another program already listens on {address}, so janitor cannot serve its "
            return warning("metrics", f"{detail}metrics. Stop it, or change metrics.listen.")
        detail = f"A program listens on {address}. Run this as root to see whether it is janitor."
        return warning("metrics", detail)
    return Finding("metrics", f"{address} is free for the service")


def _textfile(path: Path) -> Finding:
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        detail = f"Cannot write in {path.parent}. Create it, or correct metrics.textfile."
        return failed("metrics", detail)
    return Finding("metrics", f"{path} can be written")
