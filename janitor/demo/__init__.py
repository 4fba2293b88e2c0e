"""Without HTCondor, a reported spool goes through the real plan, commit and restore."""

import os
import tempfile
from pathlib import Path

from msgspec import Struct

from janitor import custody, survey, sweep
from janitor.condor.queue import FixedQueue
from janitor.config import Config, Mode
from janitor.control import Control
from janitor.demo import reported
from janitor.errors import JanitorError
from janitor.model import VM_UNIVERSE, Job, JobId, Status
from janitor.quarantine.restore import Restored
from janitor.spool.roots import Place

JOB = Job(JobId(114, 0), Status.HELD, "demo", VM_UNIVERSE, vm_type="vmware")


class Demo(Struct):
    config: Config
    dry_run: sweep.Sweep
    commit: sweep.Sweep
    remaining: int  # files
    restored: Restored
    identical: bool


def _snapshot(directory: Path) -> dict[str, tuple[int, ...]]:
    stats = {path.name: path.lstat() for path in directory.iterdir()}
    return {n: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_mode, s.st_uid) for n, s in stats.items()}


def run(control: Control) -> Demo:
    with tempfile.TemporaryDirectory(prefix="janitor-demo-") as home:
        config = Config(state_dir=Path(home, "state"))
        spool = Path(home, "spool")
        spool.mkdir(0o755)
        queue = FixedQueue(spool, [JOB])
        main = survey.main_root(queue)
        directory = Path(Place(main, JOB.id).path)
        directory.mkdir(0o700, parents=True)
        try:
            reported.build(directory)
        except OSError as error:
            raise JanitorError(
                f"Cannot build the demo in {home}: {error.strerror}. "
                "Set TMPDIR to a file system that has sparse files."
            ) from error
        before = _snapshot(directory)

        dry_run, commit = (sweep.run(config, queue, control, mode) for mode in Mode)
        if failure := dry_run.failure or commit.failure:
            raise failure
        remaining = len(os.listdir(directory))
        restored = custody.restore(config, main, control, JOB.id, None, None)
        return Demo(config, dry_run, commit, remaining, restored, _snapshot(directory) == before)
