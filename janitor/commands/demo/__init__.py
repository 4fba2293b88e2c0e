"""`janitor demo`: runs the real dry run, commit and restore on two sample spools.

It does not need HTCondor.
"""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from janitor import sweep
from janitor.commands.demo import reported, training
from janitor.condor.queue import FixedQueue
from janitor.config import Config, Mode
from janitor.core import VM_UNIVERSE, Job, JobId, Status
from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.core.job import Checkpointing
from janitor.core.units import Duration
from janitor.inventory import survey
from janitor.quarantine import by_hand
from janitor.quarantine.restore import Restored
from janitor.rules.policy import Policy
from janitor.spool.roots import Place

JOB = Job(JobId(114, 0), Status.HELD, "demo", VM_UNIVERSE, checkpointing=Checkpointing("vmware"))


class Demo(Struct):
    """The results for one sample spool.

    `run` returns the Demo of the VMware spool, with that of the training job in `deleted_by_job`.
    """

    config: Config
    dry_run: sweep.Sweep
    commit: sweep.Sweep
    remaining: int  # The number of files in the job's directory after the commit.
    restored: Restored
    identical: bool  # After the restore, the job's directory is the same as before the commit.
    deleted_by_job: "Demo | None" = None

    @property
    def succeeded(self) -> bool:
        return self.identical and (self.deleted_by_job is None or self.deleted_by_job.identical)


def _snapshot(directory: Path) -> dict[str, tuple[int, ...]]:
    stats = {path.name: path.lstat() for path in directory.iterdir()}
    return {n: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_mode, s.st_uid) for n, s in stats.items()}


def run(control: Control) -> Demo:
    # The training job's last checkpoint is written while the demo runs. policy.settle is 0 so that
    # the sweep does not skip the job for having such a new file.
    training_demo = _run_case(control, training.ID, training.build, Policy(settle=Duration("0s")))
    return replace(
        _run_case(control, JOB.id, _build_reported, Policy()), deleted_by_job=training_demo
    )


def _build_reported(directory: Path) -> Job:
    reported.build(directory)
    return JOB


def _run_case(control: Control, job: JobId, build: Callable[[Path], Job], policy: Policy) -> Demo:
    with tempfile.TemporaryDirectory(prefix="janitor-demo-") as home:
        config = Config(state_dir=Path(home, "state"), policy=policy)
        spool = Path(home, "spool")
        spool.mkdir(0o755)
        main = survey.main_root(FixedQueue(spool, []))
        directory = Path(Place(main, job).path)
        directory.mkdir(0o700, parents=True)
        try:
            queue = FixedQueue(spool, [build(directory)])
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
        restored = by_hand.restore(config, main, control, job, None, None)
        return Demo(config, dry_run, commit, remaining, restored, _snapshot(directory) == before)
