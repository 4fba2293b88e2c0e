"""Starting the child process that uses HTCondor's bindings, and asking it with a time limit.

The bindings run in a separate process because their calls have no timeout, block all Python threads
while they wait, and can crash.
"""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping

import msgspec

from janitor.condor.messages import LENGTH, Answer, Request, decode, encode
from janitor.control import Control
from janitor.errors import ConfigError, JanitorError, ScheddError, SiteError, StoppedError
from janitor.units import human_duration

# After janitor is told to stop, it still waits this many seconds for an answer, so that a move of
# files that is under way can finish properly.
STOP_GRACE = 2.0
_ERROR_CLASSES = {kind.__name__: kind for kind in (ConfigError, ScheddError, SiteError)}


class NoAnswerError(Exception):
    """The child died or ran out of time."""


class Child:
    def __init__(self, control: Control, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment or {}
        self._control = control
        self._process: subprocess.Popen[bytes] | None = None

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
                env={**os.environ, **self._environment},
                start_new_session=True,
            )
        return self._process

    def close_if_ended(self) -> None:
        if self._process is not None and self._process.poll() is not None:
            self.close()

    def close(self) -> None:
        if self._process is not None:
            with self._process:
                self._process.kill()
            self._process = None

    def ask(self, request: Request) -> Answer:
        try:
            answer: Answer = decode(self._exchange(request), Answer)
        except BaseException as error:
            # Kill the child, or its late answer could be mistaken for the answer to the next
            # request.
            self.close()
            if isinstance(error, msgspec.DecodeError | ValueError):
                raise NoAnswerError("its answer was garbled") from error
            raise
        if answer.failure:
            raise _ERROR_CLASSES.get(answer.failure_class, JanitorError)(answer.failure)
        return answer

    def _exchange(self, request: Request) -> bytes:
        process = self.start()
        assert process.stdin
        assert process.stdout
        body = encode(request)
        unsent = memoryview(LENGTH.pack(len(body)) + body)
        received = bytearray()
        os.set_blocking(process.stdin.fileno(), False)
        poll = select.poll()
        poll.register(process.stdout, select.POLLIN)
        deadline, grace = time.monotonic() + request.seconds, STOP_GRACE
        while not _is_complete(received):
            self._control.beat()
            if (before := time.monotonic()) > deadline:
                raise NoAnswerError(f"no answer came within {human_duration(request.seconds)}")
            if unsent:
                with contextlib.suppress(BlockingIOError, BrokenPipeError):
                    unsent = unsent[os.write(process.stdin.fileno(), unsent) :]
            if poll.poll(1 if unsent else 100):
                if not (chunk := os.read(process.stdout.fileno(), 2**20)):
                    raise NoAnswerError(_describe_exit(process.wait(), received))
                received += chunk
            if self._control.stopping and (grace := grace - (time.monotonic() - before)) < 0:
                raise StoppedError
        return bytes(received[LENGTH.size :])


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
    lines = output[-500:].decode(errors="replace").splitlines() if output[:1] != b"\0" else []
    return f"the query process ended ({how}{': ' + lines[-1] if lines else ''})"
