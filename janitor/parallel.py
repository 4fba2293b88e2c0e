"""Sharing read-only work on many jobs with one forked helper."""

import contextlib
import os
import pickle
import signal
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from janitor.control import Control

T = TypeVar("T")
R = TypeVar("R")

WORTH_A_FORK = 500  # items
_STRETCH = 25  # Neighbours cost about the same, so the two take turns.


def map_items(work: Callable[[T], R], items: Sequence[T], control: Control, label: str) -> list[R]:
    """The results, in no fixed order. Whatever `work` changes in the helper is lost."""
    # Forking is unsafe beside threads, so the daemon, which is in no hurry, works alone.
    alone = threading.active_count() > 1 or len(os.sched_getaffinity(0)) < 2
    if alone or len(items) < WORTH_A_FORK:
        return _work_alone(work, items, control, label)
    ours, theirs = (
        [item for index, item in enumerate(items) if index // _STRETCH % 2 == turn]
        for turn in (0, 1)
    )
    reader, writer = os.pipe()
    try:
        helper = os.fork()
    except OSError:
        os.close(reader)
        os.close(writer)
        return _work_alone(work, items, control, label)
    if helper == 0:
        os.close(reader)
        _help(work, theirs, writer)
    os.close(writer)
    try:
        with open(reader, "rb") as stream:
            results: list[R] = []
            for item in ours:
                control.proceed()
                control.show(label, min(2 * len(results), len(items)), len(items))
                results.append(work(item))
            # A fork shares our hash seed, so fingerprints stay comparable.
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                while len(results) < len(items):
                    results += pickle.load(stream)
            # What a dead helper left undone.
            return results + _work_alone(work, theirs[len(results) - len(ours) :], control, label)
    finally:
        # Where SIGCHLD is ignored, the helper is gone without being waited for.
        with contextlib.suppress(ChildProcessError):
            if os.waitpid(helper, os.WNOHANG)[0] == 0:
                os.kill(helper, signal.SIGKILL)
                os.waitpid(helper, 0)


def _work_alone(
    work: Callable[[T], R], items: Sequence[T], control: Control, label: str
) -> list[R]:
    return [work(item) for item in control.track(items, label)]


def _help(work: Callable[[T], R], items: list[T], writer: int) -> NoReturn:
    try:
        # Pickled in small parts, which keeps this process small.
        parts = [
            pickle.dumps([work(item) for item in items[start : start + _STRETCH]])
            for start in range(0, len(items), _STRETCH)
        ]
        with open(writer, "wb") as stream:
            stream.writelines(parts)
    finally:
        os._exit(0)  # The parent's locks, files and exit handlers are not ours to close.
