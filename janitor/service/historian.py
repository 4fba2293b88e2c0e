"""Keeps the history for the service. No failure here stops anything else."""

import contextlib
import os
import threading
import time
from pathlib import Path

import structlog

from janitor.core import Source
from janitor.inventory.history import outlook, recording, store
from janitor.inventory.history.outlook import Outlook
from janitor.inventory.history.store import DamagedError, HistoryError
from janitor.inventory.history.trend import Room
from janitor.inventory.rows import Sort
from janitor.inventory.usage import Usage
from janitor.quarantine import disk
from janitor.spool import fs
from janitor.spool.roots import Volume

LOOK_SECONDS = 10

Reading = tuple[float, list[Volume]]


class Historian:
    """It also looks at the volumes between sweeps, so that reports know when a burst began."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._state_dir = Path()
        self._written: list[Volume] = []
        self._last_look: Reading = (0, [])
        self._problem = ""
        self._looking = threading.Thread(target=self._keep_looking, daemon=True)

    def after_sweep(self, usage: Usage, state_dir: Path) -> Outlook:
        with self._lock:
            self._state_dir = state_dir
            try:
                self._record(usage)
            except (HistoryError, OSError) as error:
                self._complain(str(error))
                return Outlook()
            self._problem = ""
            if self._looking.ident is None:
                self._looking.start()
        return outlook.find(usage, state_dir)

    def _record(self, usage: Usage) -> None:
        # Publishing can take long, so the sweep's own figures may be older than the last look.
        now, volumes = _read(usage.all_volumes)

        def write() -> None:
            if usage.survey.queue.source is Source.DISK:  # The owners' names are only guesses.
                recording.record_volumes(self._state_dir, [(now, volumes)])
            else:
                recording.record(self._state_dir, usage.inventory, volumes, now)

        try:
            write()
        except DamagedError as error:
            self._complain(str(error))
            self._set_aside()
            write()
        self._written, self._last_look = volumes, (now, volumes)

    def _set_aside(self) -> None:
        """The larger of two damaged files is kept, because it has more that could be saved."""
        with fs.Closing(fs.open_directory(None, str(self._state_dir.resolve()))) as directory:
            disk.remove_file(directory, f"{store.FILE}-journal")
            earlier = fs.lstat(directory, store.DAMAGED_FILE)
            if earlier and earlier.st_size >= os.lstat(store.FILE, dir_fd=directory).st_size:
                disk.remove_file(directory, store.FILE)
            else:
                disk.remove_file(directory, store.DAMAGED_FILE)
                disk.rename_new(directory, store.FILE, directory, store.DAMAGED_FILE)

    def _complain(self, problem: str) -> None:
        if problem != self._problem:
            structlog.get_logger().warning("history not recorded", detail=problem)
        self._problem = problem

    def _keep_looking(self) -> None:
        while True:
            time.sleep(LOOK_SECONDS)
            self.look()

    def look(self) -> None:
        """Writes only if a volume's use has moved. The next sweep reports any failure."""
        with self._lock, contextlib.suppress(HistoryError, OSError):
            before, self._last_look = self._last_look, _read(self._written)
            _, volumes = self._last_look
            if any(map(_has_moved, self._written, volumes)):
                recording.record_volumes(self._state_dir, [before, self._last_look])
                self._written = volumes


def _read(volumes: list[Volume]) -> Reading:
    return time.time(), [Volume.of(volume.root) for volume in volumes]


def _has_moved(before: Volume, now: Volume) -> bool:
    rooms = ((Room.of(before, sort), Room.of(now, sort)) for sort in Sort)
    return any(abs(new.used - old.used) >= max(new.least, new.free / 2000) for old, new in rooms)
