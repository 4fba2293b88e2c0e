"""Checks that the service can listen on its metrics port and write its metrics file."""

import errno
import http.client
import os
import socket
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from janitor.check.finding import Finding, failed, warning
from janitor.config import Address, Metrics
from janitor.errors import ExitCode

_SCRAPE_SECONDS = 3
_SCRAPE_BYTES = 2**22


def examine(metrics: Metrics) -> Iterator[Finding]:
    if metrics.listen.endpoint:
        yield _port(metrics.listen, *metrics.listen.endpoint)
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


def _port(address: Address, host: str, port: int) -> Finding:
    try:
        family, kind, _, _, where = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(where)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            detail = f"Cannot listen on {address}: {error.strerror}. Correct metrics.listen."
            return failed("metrics", detail)
        if not _janitor_answers(host, port):
            return warning(
                "metrics", f"Another program already listens on {address}. Change metrics.listen."
            )
        return Finding("metrics", f"janitor answers on {address}")
    return Finding("metrics", f"{address} is free for the service")


def _janitor_answers(host: str, port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(host, port, _SCRAPE_SECONDS)) as connection:
            connection.request("GET", "/metrics")
            return b"janitor_build_info" in connection.getresponse().read(_SCRAPE_BYTES)
    except (OSError, http.client.HTTPException):
        return False


def _textfile(path: Path) -> Finding:
    if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)):
        detail = f"Cannot write in {path.parent}. Create it, or correct metrics.textfile."
        return failed("metrics", detail)
    return Finding("metrics", f"{path} can be written")
