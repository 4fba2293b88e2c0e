"""The HTTP server for the metrics.

It limits the number of open connections, so that clients cannot use up the service's file
descriptors.
"""

import contextlib
import io
import socket
import threading
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, make_wsgi_app

from janitor.config import Address
from janitor.core.errors import JanitorError, describe

MAX_CONNECTIONS = 16
IDLE_SECONDS = 10


class _Handler(WSGIRequestHandler):
    """Handles a request without logging, so that bad requests do not fill the service's log."""

    timeout = IDLE_SECONDS

    def log_message(self, *_: Any) -> None:
        pass

    def get_stderr(self) -> io.StringIO:
        return io.StringIO()


class _Server(ThreadingMixIn, WSGIServer):
    """At MAX_CONNECTIONS, closes the oldest connection, so idle clients cannot block a scrape."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, host: str, port: int) -> None:
        self._connections: list[socket.socket] = []
        self._changed = threading.Condition()
        self.address_family, *_, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )[0]
        super().__init__((str(address[0]), port), _Handler)

    def get_request(self) -> tuple[socket.socket, Any]:
        with self._changed:
            while len(self._connections) >= MAX_CONNECTIONS:
                with contextlib.suppress(OSError):
                    self._connections[0].shutdown(socket.SHUT_RDWR)
                self._changed.wait()
        connection, client = super().get_request()
        with self._changed:
            self._connections.append(connection)
        return connection, client

    def close_request(self, request: Any) -> None:
        with self._changed:
            self._connections.remove(request)
            request.close()
            self._changed.notify()

    def handle_error(self, *_: Any) -> None:
        pass


def start(address: Address, registry: CollectorRegistry) -> WSGIServer | None:
    if address.endpoint is None:
        return None
    try:
        server = _Server(*address.endpoint)
    except (OSError, ValueError) as error:
        raise JanitorError(
            f"Cannot serve metrics on {address}: {describe(error)}. Stop the program that uses "
            "the port, or change metrics.listen."
        ) from error
    server.set_app(make_wsgi_app(registry))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def stop(server: WSGIServer | None) -> None:
    if server:
        server.shutdown()
        server.server_close()


class Port:
    """The server's port. Any account can take it first, which must not stop the sweeps."""

    def __init__(self, registry: CollectorRegistry, address: Address) -> None:
        self.address = address
        self.problem = ""  # Why the port is not open, although it should be.
        self._registry = registry
        self._server: WSGIServer | None = None
        self.try_again()

    def try_again(self) -> bool:
        try:
            self._server, self.problem = start(self.address, self._registry), ""
        except JanitorError as error:
            self._server, self.problem = None, str(error)
        return not self.problem

    def move_to(self, address: Address) -> None:
        """Raises if a new address cannot be used, and then goes back to the old one.

        The old server is closed first, because the new address may use the same port.
        """
        old = self.address
        if address.endpoint == old.endpoint:
            return
        stop(self._server)
        self.address = address
        if not self.try_again():
            problem, self.address = self.problem, old
            self.try_again()
            raise JanitorError(problem)
