"""Starting the child process that uses HTCondor's bindings, and asking it with a time limit.

The bindings run in a separate process because their calls have no timeout, block all Python threads
while they wait, and can crash.
"""

import contextlib
import errno
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import msgspec

from janitor.condor.calls import LENGTH, Call, Reply, Request, decode, encode
from janitor.core.control import Control
from janitor.core.errors import (
    ConfigError,
    JanitorError,
    OutOfMemoryError,
    ScheddError,
    SiteError,
    StoppedError,
)
from janitor.core.text import printable
from janitor.core.units import human_duration

T = TypeVar("T")

# After janitor is told to stop, it still waits this many seconds for an answer, so that a move of
# files that is under way can finish properly.
STOP_GRACE = 2.0
_ERROR_CLASSES = {kind.__name__: kind for kind in (ConfigError, ScheddError, SiteError)}


class NoAnswerError(Exception):
    """The child died or ran out of time."""


class OutOfTimeError(NoAnswerError):
    pass


class Child:
    def __init__(self, control: Control, environment: Mapping[str, str] | None = None) -> None:
        self._environment = {**os.environ, **(environment or {})}
        self._control = control
        self._process: subprocess.Popen[bytes] | None = None
        self._unanswered: Request | None = None
        self._unsent = memoryview(b"")
        self._received = bytearray()

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            # -P stops Python from importing modules from the current directory, because root may
            # run janitor in a directory that a user controls. The new session keeps Ctrl-C from
            # reaching the child, so that the parent decides when the child ends.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "janitor.condor.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                env=self._environment,
                start_new_session=True,
            )
        return self._process

    def twin(self) -> "Child":
        """A second child with the same settings, so that two requests can be answered at once."""
        return Child(self._control, self._environment)

    @property
    def is_started(self) -> bool:
        return self._process is not None

    def close_if_ended(self) -> None:
        if self._process is not None and self._process.poll() is not None:
            self.close()

    def close(self) -> None:
        if self._process is not None:
            with self._process:
                self._process.kill()
            self._process = None
        self._unanswered, self._received = None, bytearray()

    def ask(self, call: Call[T], seconds: float) -> T:
        return self.send(call, seconds)()

    def send(self, call: Call[T], seconds: float) -> Callable[[], T]:
        """Lets the child begin its work. Returns a function that waits for the result."""
        if self._unanswered:
            self.close()  # The late answer would be mistaken for the answer to this request.
        with self._killed_on_failure():
            request = Request(call.function.__name__, call.arguments, seconds)
            self._unanswered, self._unsent = request, memoryview(encode(request))
            self._exchange_until(lambda: not self._unsent)
        return lambda: self._receive(call)

    def _receive(self, call: Call[T]) -> T:
        with self._killed_on_failure():
            self._exchange_until(lambda: _is_complete(self._received))
            reply = decode(self._received[LENGTH.size :], Reply)
            self._unanswered, self._received = None, bytearray()
            if not reply.failure_class:
                return call.result_from(reply)
        raise _ERROR_CLASSES.get(reply.failure_class, JanitorError)(printable(reply.failure))

    @contextlib.contextmanager
    def _killed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, msgspec.DecodeError | ValueError | RecursionError):
                raise NoAnswerError("janitor could not read the answer") from error
            raise

    def _exchange_until(self, is_done: Callable[[], bool]) -> None:
        process = self.start()
        assert process.stdin
        assert process.stdout
        assert self._unanswered
        seconds = self._unanswered.seconds
        os.set_blocking(process.stdin.fileno(), False)
        poll = select.poll()
        poll.register(process.stdout, select.POLLIN)
        deadline, grace = time.monotonic() + seconds, STOP_GRACE
        while not is_done():
            self._control.beat()
            if (before := time.monotonic()) > deadline:
                raise OutOfTimeError(f"no answer came within {human_duration(seconds)}")
            if self._unsent:
                with contextlib.suppress(BlockingIOError, BrokenPipeError):
                    self._unsent = self._unsent[os.write(process.stdin.fileno(), self._unsent) :]
            if not is_done() and poll.poll(1 if self._unsent else 100):
                if not (chunk := os.read(process.stdout.fileno(), 2**20)):
                    if process.wait() == errno.ENOMEM:
                        raise OutOfMemoryError
                    raise NoAnswerError(_describe_exit(process.wait(), self._received))
                self._received += chunk
            if self._control.stopping and (grace := grace - (time.monotonic() - before)) < 0:
                raise StoppedError


def _is_complete(received: bytearray) -> bool:
    if len(received) < LENGTH.size:
        return False
    (length,) = LENGTH.unpack_from(received)
    return bool(len(received) >= LENGTH.size + length)


def _describe_exit(code: int, output: bytearray) -> str:
    """Says how the child process ended, with the last line of any error message that it printed.

    Output that begins with a zero byte is the start of an answer, and not an error message.
    """
    how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    if -code in (signal.SIGKILL, signal.SIGABRT):
        how = f"{how}, perhaps for lack of memory"
    lines = output[-500:].decode(errors="replace").splitlines() if output[:1] != b"\0" else []
    return f"the query process ended ({how}{': ' + lines[-1] if lines else ''})"
