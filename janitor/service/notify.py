"""Tells systemd the state of the service. In this protocol, each message is one datagram."""

import os
import socket

import structlog


class Notifier:
    def __init__(self) -> None:
        # The variables are removed from the environment, so that child processes cannot send
        # messages to systemd in the name of the service.
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        self.watchdog_seconds = int(microseconds) / 1e6 if microseconds.isdecimal() else None

    def send(self, assignment: str) -> None:
        if not self._address:
            return
        address = "\0" + self._address[1:] if self._address.startswith("@") else self._address
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(1)
                channel.sendto(assignment.encode(), address)
        except OSError as error:
            structlog.get_logger().warning("cannot notify systemd", error=str(error))
