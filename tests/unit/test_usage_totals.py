"""Adding up the spool by kind, without reading again what the sweep has already read."""

import os
import tempfile
from pathlib import Path

import pytest

from janitor import sweep
from janitor.condor.without_schedd import FixedQueue
from janitor.config import Config, Mode
from janitor.core import Amount, JobId, JobSelector, Kind, Series, Status
from janitor.core.control import Control
from janitor.inventory import outside_jobs, survey
from janitor.inventory.counting import Share
from janitor.inventory.database import Inventory
from janitor.inventory.item import Item
from janitor.inventory.kinds import Unclaimed
from janitor.inventory.query import Of
from janitor.inventory.rows import By
from janitor.inventory.survey import Scope
from janitor.inventory.walk import Walk
from tests.support.jobs import make_job
from tests.support.pool import DAEMON, job_dir, make_dir
from tests.support.spools import ago, beside, write

JOBS = [make_job(JobId(1, proc), Status.HELD, series=(Series(("step-{n}",)),)) for proc in range(3)]


@pytest.fixture
def queue(tmp_path):
    spool = make_dir(tmp_path / "spool", DAEMON)
    for job in JOBS:
        directory = job_dir(spool, str(job.id))
        for step in (1, 2, 3):
            write(directory / f"step-{step}/weights", bytes(100), ago(9 - step))
        write(beside(directory, ".tmp") / "half", bytes(10))
    return FixedQueue(spool, JOBS)


@pytest.fixture
def touched(monkeypatch):
    """The names given to the calls by which files are looked at."""
    names = []
    for call in ("open", "lstat", "stat"):

        def spy(name, *rest, real=getattr(os, call), **options):  # noqa: B008 - the unpatched one
            names.append(str(name))
            return real(name, *rest, **options)

        monkeypatch.setattr(os, call, spy)
    return names


def measured(queue, *jobs):
    scope = Scope([JobSelector(*job) for job in jobs])
    seen = survey.take(queue, survey.main_root(queue), Config(), Control(), scope)
    return Walk(seen, scope, Config()).refresh(Control())


def directory_of(queue, job):
    return job_dir(Path(queue.site().spool), str(job.id))


def test_a_hard_link_counts_once_and_for_the_same_job_whichever_jobs_are_asked_about(queue):
    first, second, third = (directory_of(queue, job) for job in JOBS)
    shared = write(third / "shared", bytes(7))
    for name in (second / "shared", second / "again", beside(third, ".tmp") / "link"):
        os.link(shared, name)
    os.link(
        write(first.parents[1] / "cluster1.ickpt.subproc0", bytes(50)), first.parents[2] / "exe-1"
    )
    expected = dict(zip((job.id for job in JOBS), (310, 317, 310), strict=True))

    whole = measured(queue)

    assert whole.inventory.job_sizes() == expected
    assert whole.inventory.total().amount.size == 937 + 50
    assert [row.amount.size for row in whole.inventory.paths(Of.CLUSTERS)] == [50]
    assert [result.plan.total for result in whole.results] == [300, 307, 300]
    for job, size in expected.items():
        assert measured(queue, job).inventory.job_sizes() == {job: size}


def test_each_job_is_listed_once_for_its_plan_and_its_sizes(queue, touched):
    measured(queue)
    assert touched.count("weights") == 9


def test_an_upload_in_progress_counts_for_the_spool_but_not_for_the_jobs_size(queue):
    arriving, swapping, _ = (directory_of(queue, job) for job in JOBS)
    os.utime(f"{arriving}.tmp/half")
    write(Path(f"{swapping}.swap/old"), bytes(5))
    found = measured(queue).inventory
    assert list(found.job_sizes().values()) == [300, 300, 310]
    assert found.total().amount.size == 935


def test_a_transfer_in_which_only_an_empty_directory_is_new_is_not_dead(queue):
    beside(directory_of(queue, JOBS[0]), ".tmp").joinpath("new").mkdir()
    dead = measured(queue).inventory.job_sizes(Kind.DEAD_TRANSFER)
    assert dead == {JOBS[1].id: 10, JOBS[2].id: 10}


@pytest.mark.parametrize("seconds", [2**63 - 1, -(2**63)])
def test_no_time_of_a_file_stops_the_walk(seconds):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home:  # tmpfs keeps any time.
        directory = job_dir(make_dir(Path(home, "spool"), DAEMON), str(JOBS[0].id))
        os.link(write(directory / "data", bytes(5)), directory / "again")
        os.utime(directory / "data", (seconds, seconds))
        assert measured(FixedQueue(Path(home, "spool"), JOBS)).inventory.total().amount.size == 5


def test_the_quarantine_is_measured_by_its_records(queue, touched, tmp_path):
    config = Config(state_dir=tmp_path / "state")
    assert sweep.run(config, queue, Control(), Mode.COMMIT).in_quarantine == 300
    files = [path for path in tmp_path.glob("spool/janitor-quarantine/**/*") if path.is_file()]
    on_disk = sum(path.stat().st_size for path in files)
    touched.clear()

    (row,) = measured(queue).inventory.paths(Of.NO_JOB)

    assert (row.kind, row.amount.size, row.amount.files) == ("quarantine", on_disk, len(files))
    assert touched.count("weights") == 6


def test_no_size_is_too_large_to_add_up_and_no_name_too_odd():
    inventory, owner = Inventory(), "caf\udce9'; --"
    for proc in range(3):
        huge = Share("other", Amount(size=2**64, files=2))
        inventory.add(Item(JobId(1, proc), owner, "held", 0, shares=[huge]))
    inventory.settle(())
    ((key, size),) = [(row.key, row.amount.size) for row in inventory.rows(By.OWNER)]
    assert (key, size) == (owner, 3 * 2**64)


@pytest.mark.parametrize(
    ("ad", "name", "kind"),
    [
        ({"inputs": ("core.1",)}, "CORE.1", Kind.INPUT),
        ({}, "core.1", Kind.OTHER),
        ({}, "_condor_stdout", Kind.LOG),
        ({}, "_condor_checkpoint_MANIFEST.0001", Kind.HTCONDOR),
        ({"in_spool": True}, "x", Kind.INPUT),
        ({"in_spool": True, "starts": 1}, "x", Kind.RESULT),
        ({"results": ("out",), "has_exit_code": True}, "out", Kind.UNCLAIMED),
        ({"results": ("out",), "inputs": ("out",), "ended": True}, "out", Kind.RESULT),
        ({}, "x", Kind.OTHER),
    ],
)
def test_a_file_that_no_rule_recognises_gets_its_kind_from_the_ad(ad, name, kind):
    assert Unclaimed(make_job(JobId(1, 0), Status.HELD, **ad)).kind_of(name) is kind


def test_the_limits_file_is_not_reported_as_a_strangers_file():
    assert outside_jobs.kind_of("janitor-limits") is Kind.HTCONDOR


def test_htcondors_own_files_get_their_kind_from_their_names():
    names = ["job_queue.log.3", "history.20260101T000000", "library.db-wal", "backup.tar"]
    assert list(map(outside_jobs.kind_of, names)) == [
        Kind.QUEUE_LOG,
        Kind.HISTORY,
        Kind.HTCONDOR,
        Kind.OTHER,
    ]
