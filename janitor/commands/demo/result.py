"""Runs the demo, which does not need HTCondor."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from janitor import sweep
from janitor.commands.demo import reported, training
from janitor.commands.quarantine.restoring import Restoration
from janitor.commands.shared.output.result import Result, Spread, TextOnly
from janitor.commands.sweep.result import Swept
from janitor.condor.without_schedd import FixedQueue
from janitor.config import Config, Mode
from janitor.core import VM_UNIVERSE, Job, JobId, Status
from janitor.core.control import Control
from janitor.core.errors import ExitCode, JanitorError
from janitor.core.job import Checkpointing
from janitor.core.units import Duration
from janitor.inventory import survey
from janitor.quarantine import by_hand
from janitor.rules.policy import Policy
from janitor.spool.roots import Place

JOB = Job(JobId(114, 0), Status.HELD, "demo", VM_UNIVERSE, checkpointing=Checkpointing("vmware"))


class Case(Result, frozen=True):
    """What happened to one sample spool."""

    dry_run: Spread[Swept]
    commit: Swept
    restore: Restoration
    identical: bool  # After the restore, the job's directory is the same as before the commit.
    remaining: TextOnly[int]  # The number of files in the job's directory after the commit.


class Demo(Result, frozen=True):
    vmware: Spread[Case]
    deleted_by_job: Case


def _snapshot(directory: Path) -> dict[str, tuple[int, ...]]:
    stats = {path.name: path.lstat() for path in directory.iterdir()}
    return {n: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_mode, s.st_uid) for n, s in stats.items()}


def run(control: Control) -> Demo:
    # The training job's last checkpoint is written while the demo runs. policy.settle is 0 so that
    # the sweep does not skip the job for having such a new file.
    first = _run_case(control, training.ID, training.build, Policy(settle=Duration("0s")))
    second = _run_case(control, JOB.id, _build_reported, Policy())
    code = ExitCode.DONE if first.identical and second.identical else ExitCode.FAILED
    return Demo(second, first, exit_code=code)


def _build_reported(directory: Path) -> Job:
    reported.build(directory)
    return JOB


def _run_case(control: Control, job: JobId, build: Callable[[Path], Job], policy: Policy) -> Case:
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
        return Case(
            Swept.of(dry_run, config),
            Swept.of(commit, config),
            Restoration.of(restored, job, at_home=True),
            _snapshot(directory) == before,
            remaining,
        )
