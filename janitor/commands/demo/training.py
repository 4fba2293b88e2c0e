"""The spool of a made-up training job that keeps its best checkpoint and its latest two."""

import os
import time
from pathlib import Path

from janitor.core import Job, JobId, Status
from janitor.core.job import Checkpointing, Instructions, LatestRun
from janitor.core.units import HOUR

ID = JobId(2048, 0)
_VANILLA_UNIVERSE = 5
_EPOCHS, _BEST = 12, 5
_SIZE = 1_300_000_000


def _send(directory: Path, epoch: int, arrival: float) -> None:
    path = directory / f"epoch={epoch:02}-step={epoch * 500}.ckpt"
    with path.open("xb") as stream:
        os.ftruncate(stream.fileno(), _SIZE)
    os.utime(path, (arrival, arrival))


def build(directory: Path) -> Job:
    """Writes the job's checkpoints into `directory`, and returns the job as its ad would show it.

    Each file gets the time of the last upload that contained it.
    """
    kept = (_BEST, _EPOCHS - 1, _EPOCHS)
    *older, last_deleted = (epoch for epoch in range(1, _EPOCHS + 1) if epoch not in kept)
    for epoch in older:
        _send(directory, epoch, time.time() - (last_deleted - epoch) * HOUR)
    # A file's ctime must be before the next upload. A ctime cannot be set to the past, and the
    # clock that gives it can lag by some milliseconds, so the last two uploads happen now.
    time.sleep(0.2)
    _send(directory, last_deleted, time.time() - 0.1)
    # The times in an ad are whole seconds, so wait for the next second to begin.
    time.sleep(1.1 - time.time() % 1)
    latest = int(time.time())
    for epoch in kept:
        _send(directory, epoch, latest)
    return Job(
        ID,
        Status.HELD,
        "demo",
        _VANILLA_UNIVERSE,
        run=LatestRun(
            starts=1, started=latest - _EPOCHS * HOUR, upload_started=latest, upload_finished=latest
        ),
        checkpointing=Checkpointing(has_exit_code=True),
        instructions=Instructions(drop_deleted=True),
    )
