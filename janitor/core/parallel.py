"""Using a second CPU for read-only work on many jobs, by forking one helper process."""

import contextlib
import fcntl
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NoReturn, TypeVar

from janitor.core.control import Control

T = TypeVar("T")
R = TypeVar("R")

WORTH_A_FORK = 500  # With fewer items than this, forking takes longer than it saves.
# The two processes take turns at chunks of this many items. Jobs that are next to each other tend
# to be equally slow, so small chunks split the work evenly.
_CHUNK = 25
# Python writes to every object that it reads, so a helper soon has its own copy of all that it has
# touched. A new helper for each batch of this many items keeps those copies small.
_BATCH = 10_000
_PIPE_BYTES = 2**20  # A large pipe lets the helper work ahead while the parent is busy.


def map_in_order(
    work: Callable[[T], R], items: Sequence[T], control: Control, label: str
) -> Iterator[R]:
    """Yields work(item) for each item. Anything that `work` changes in the helper is lost."""
    for start in range(0, len(items), _BATCH):
        for done, result in enumerate(_map_batch(work, items[start : start + _BATCH], control)):
            control.show(label, start + done, len(items))
            yield result


def _map_batch(work: Callable[[T], R], items: Sequence[T], control: Control) -> Iterator[R]:
    chunks = [items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK)]
    with _helper(work, chunks[1::2] if _should_fork(len(items)) else []) as from_helper:
        for index, chunk in enumerate(chunks):
            results = _next_results(from_helper) if from_helper and index % 2 else None
            for offset, item in enumerate(chunk):
                control.proceed()
                yield results[offset] if results else work(item)


def _should_fork(count: int) -> bool:
    # Forking a process that has threads is unsafe. The service has threads, and is in no hurry.
    has_threads = threading.active_count() > 1
    return count >= WORTH_A_FORK and not has_threads and len(os.sched_getaffinity(0)) > 1


def _next_results(from_helper: BinaryIO) -> Any:
    """None if the helper has died. The parent then does the helper's chunks too."""
    try:
        return pickle.load(from_helper)
    except (EOFError, pickle.UnpicklingError):
        return None


@contextlib.contextmanager
def _helper(work: Callable[[T], R], chunks: list[Sequence[T]]) -> Iterator[BinaryIO | None]:
    """Starts a process that works on the chunks, and gives the pipe on which its results come.

    A forked process hashes strings as its parent does, so the fingerprints in its plans are valid.
    """
    if not chunks:
        yield None
        return
    reader, writer = os.pipe()
    with contextlib.suppress(OSError):
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    pid = None
    with contextlib.suppress(OSError):  # If the fork fails, the parent finds an empty pipe.
        pid = os.fork()
    if pid == 0:
        os.close(reader)
        _work_as_helper(work, chunks, writer)
    os.close(writer)
    try:
        with open(reader, "rb") as stream:
            yield stream
    finally:
        # If SIGCHLD is ignored, the kernel has already collected a helper that has ended.
        with contextlib.suppress(ChildProcessError):
            if pid and os.waitpid(pid, os.WNOHANG)[0] == 0:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _work_as_helper(work: Callable[[T], R], chunks: list[Sequence[T]], writer: int) -> NoReturn:
    try:
        with open(writer, "wb") as stream:
            for chunk in chunks:
                stream.write(pickle.dumps([work(item) for item in chunk]))
                stream.flush()
    finally:
        # A normal exit would run the parent's exit handlers, and flush its files a second time.
        os._exit(0)
