"""Loopback ports that stay free until a server that a test starts has bound them.

A port that the kernel chose could be given to any other process in the meantime. So these lie
below the kernel's range, and each process of the tests has a block of its own.
"""

import itertools
import socket

FIRST, END, BLOCK = 20_000, 32_000, 200


def _bound(port):
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return None


def _own_ports():
    """To hold a block's first port is to own the block."""
    claim = next(filter(None, map(_bound, range(FIRST, END, BLOCK))))
    first = claim.getsockname()[1]
    with claim:
        for probe in filter(None, map(_bound, itertools.cycle(range(first + 1, first + BLOCK)))):
            with probe:
                port = probe.getsockname()[1]
            yield port


_PORTS = _own_ports()


def free_port():
    return next(_PORTS)
