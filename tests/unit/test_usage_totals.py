"""Adding up the spool by kind, without reading again what the sweep has already read."""

import os
from pathlib import Path

import pytest

from janitor import sweep
from janitor.condor.queue import FixedQueue
from janitor.config import Config, Mode
from janitor.core import JobId, Kind, Series, Status
from janitor.core.control import Control
from janitor.inventory import By, Meter, outside_jobs, survey
from janitor.inventory.kinds import Unclaimed
from janitor.inventory.survey import Scope
from janitor.inventory.walk import Depth, walk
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


def results_of(seen):
    return list(walk(Scope().subjects(seen), Config(), Control(), Depth.SIZES))


def total(seen, results):
    meter = Meter(seen, Control())
    for result in results:
        meter.add(result)
    return meter.finish(Scope())


def test_adding_up_reads_no_job_again_and_its_hard_links_count_once(queue, touched):
    seen = survey.take(queue, survey.main_root(queue))
    first, second, _ = (place.path for place in seen.places)
    with open(f"{first}/shared", "wb") as shared:
        shared.write(bytes(7))
    os.link(f"{first}/shared", f"{second}/shared")
    results = results_of(seen)
    assert any("subproc0" in name for name in touched)
    touched.clear()

    once, again = (total(seen, results) for _ in range(2))

    assert [name for name in touched if "subproc0" in name] == []
    assert (once.shares, once.job_bytes) == (again.shares, again.job_bytes)
    assert sorted(once.job_bytes.values()) == [310, 310, 317]


def test_an_upload_in_progress_counts_for_the_spool_but_not_for_the_jobs_size(queue):
    seen = survey.take(queue, survey.main_root(queue))
    arriving, swapping, dead = sorted(seen.places, key=lambda place: place.id)
    os.utime(f"{arriving.path}.tmp/half")
    write(Path(f"{swapping.path}.swap/old"), bytes(5))
    seen = survey.take(queue, seen.main)
    found = total(seen, results_of(seen))
    assert found.job_bytes == {arriving.id: 300, swapping.id: 300, dead.id: 310}
    assert sum(share.size for share in found.shares) == 935


def test_the_quarantine_is_measured_by_its_records(queue, touched, tmp_path):
    config = Config(state_dir=tmp_path / "state")
    assert sweep.run(config, queue, Control(), Mode.COMMIT).quarantined == 300
    files = [path for path in tmp_path.glob("spool/janitor-quarantine/**/*") if path.is_file()]
    on_disk = sum(path.stat().st_size for path in files)
    seen = survey.take(queue, survey.main_root(queue))
    touched.clear()

    (row,) = total(seen, []).rows(By.KIND)[:1]

    assert (row.key, row.size, row.files) == ("quarantine", on_disk, len(files))
    assert "weights" not in touched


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
