"""A sweep that uses the cache gives the same result as a sweep without it."""

import itertools
import shutil
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from janitor import config, sweep
from janitor.condor.without_schedd import FixedQueue
from janitor.config import Mode
from janitor.core import JobId, Series, Status
from janitor.core.control import Control
from janitor.inventory import cache, survey
from janitor.inventory.rows import By
from janitor.quarantine import by_hand, contents
from tests.support import spools
from tests.support.jobs import changed, make_job
from tests.support.pool import DAEMON, job_dir, make_dir
from tests.support.spools import CORE, HOUR, beside, write

JOBS = [
    make_job(JobId(1, proc), Status.HELD, universe=5, series=(Series(("s{n}",)),))
    for proc in range(3)
]


class Site:
    """Real files, with a clock that can jump."""

    def __init__(self, home, patch):
        self.spool = make_dir(home / "spool", DAEMON)
        text = f'state_dir = "{home}/state"\n{spools.ALL_RULES}rules.core-dumps.age = "20m"'
        self.config = config.parse(text.encode())
        self.jobs = list(JOBS)
        self.cache = cache.Cache()
        self.ahead = 10  # so that no directory has changed within the last tick
        self.numbers = itertools.count(10)
        patch.setattr(time, "time", lambda real=time.time_ns: real() / 1e9 + self.ahead)
        for index in range(len(JOBS)):
            for step in range(1, 4):
                write(self.directory(index) / f"s{step}", when=time.time() - (9 - step) * HOUR)

    def directory(self, index):
        return job_dir(self.spool, str(JOBS[index].id))

    def sweep(self, mode=Mode.DRY_RUN, cached=True):
        queue, memory = FixedQueue(self.spool, self.jobs), self.cache if cached else None
        done = sweep.run(self.config, queue, Control(), mode, cache=memory)
        assert done.exit_code == 0
        return done

    def require_agreement(self):
        warm, cold = self.sweep(), self.sweep(cached=False)
        assert (warm.plans, warm.estimates) == (cold.plans, cold.estimates)
        assert warm.usage.inventory.rows(*By) == cold.usage.inventory.rows(*By)

    def change(self, what, index):
        directory, now, number = self.directory(index), time.time(), next(self.numbers)
        time.sleep(0.005)  # File times are as coarse as the kernel's tick.
        match what:
            case "checkpoint" | "future":
                write(directory / f"s{number}", when=now + (600 if what == "future" else -1))
            case "core" | "out/core":
                write(directory / f"{what}.{number}", CORE, now - 1)
            case "transfer":
                write(beside(directory, ".tmp") / "half", when=now - 3000)
            case "swap":
                swap = beside(directory, ".swap")
                swap.rmdir() if swap.exists() else swap.mkdir()
            case "run":
                self.jobs[index] = changed(self.jobs[index], status=Status.RUNNING, executing=True)
            case "end":
                self.jobs[index] = changed(self.jobs[index], status=Status.COMPLETED)
            case "grow" if self.jobs[index].running:
                write(directory / "s3", "x" * number, now - 7 * HOUR)
            case "commit":
                self.sweep(Mode.COMMIT)
            case "restore" if spools.quarantined(self.spool):
                main = survey.main_root(FixedQueue(self.spool, []))
                job = contents.entries([main])[0].record.job
                by_hand.restore(self.config, main, Control(), job, None, None)
            case "forget":
                shutil.rmtree(self.spool / "janitor-quarantine/notes", ignore_errors=True)
            case int(seconds):
                self.ahead = max(10, self.ahead + seconds)


CHANGES = [
    *("checkpoint", "future", "core", "core", "transfer", "swap", "run", "end", "grow"),
    *("out/core", "out/core", "commit", "restore", "forget", 90, 400, 1300, -1000),
]


@pytest.fixture
def site(tmp_path, monkeypatch):
    return Site(tmp_path, monkeypatch)


@pytest.fixture
def judged(monkeypatch):
    ids = []

    def read_job(subject, *rest, real=cache.read_job, **options):
        ids.append(subject.job.id.proc)
        return real(subject, *rest, **options)

    monkeypatch.setattr(cache, "read_job", read_job)
    return ids


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(CHANGES), st.integers(0, 1)), min_size=6, max_size=14))
def test_a_cached_sweep_and_an_uncached_one_agree(tmp_path_factory, history):
    with pytest.MonkeyPatch.context() as patch:
        site = Site(tmp_path_factory.mktemp("site"), patch)
        assert site.sweep().amount_going.files == len(JOBS)
        for change in history:
            site.change(*change)
            site.require_agreement()


def test_only_running_or_changed_jobs_are_read_again(site, judged, monkeypatch):
    monkeypatch.setattr(cache, "_next_listing", lambda _, now, __: now + HOUR)
    site.change("run", 0)
    site.sweep()
    site.change("core", 1)
    judged.clear()
    site.sweep()
    assert sorted(judged) == [0, 1]


def test_a_file_overwritten_in_place_is_seen_within_the_hour(site):
    site.sweep()
    for index in range(len(JOBS)):
        write(site.directory(index) / "s1", "x" * 6, spools.ago(8))
    site.ahead += HOUR - site.config.interval.seconds
    assert site.sweep().amount_going.size == 18


@pytest.mark.parametrize("name", ["out/part", "out/deeper/part"])
def test_the_next_sweep_sees_a_file_come_and_go_in_a_subdirectory(site, monkeypatch, name):
    monkeypatch.setattr(cache, "_next_listing", lambda _, now, __: now + HOUR)
    write(site.directory(0) / "out/deeper/first")

    def size():
        return sum(site.sweep().usage.inventory.job_sizes().values())

    before = size()
    added = write(site.directory(0) / name, bytes(5000))
    assert size() == before + 5000
    added.unlink()
    assert size() == before


def test_the_next_sweep_sees_a_file_shrink_if_the_jobs_size_is_published(site, monkeypatch):
    monkeypatch.setattr(cache, "_next_listing", lambda _, now, __: now + HOUR)
    site.jobs[0] = changed(site.jobs[0], size=5000)
    ballast = write(site.directory(0) / "ballast", bytes(5000))
    site.sweep()
    ballast.write_text("")
    site.require_agreement()


def test_a_commit_never_moves_files_by_a_cached_plan(site):
    assert site.sweep().plans[0].paths_going == ["s1"]
    for index in range(len(JOBS)):
        for name in ("s2", "s3"):
            write(site.directory(index) / name, "", spools.ago(6))
    assert [(plan.paths_going, plan.skip) for plan in site.sweep(Mode.COMMIT).plans] == [
        ([], None)
    ] * 3


def test_a_directory_that_changed_within_the_current_clock_tick_is_not_cached(site, judged):
    site.ahead = 0
    site.change("core", 1)
    site.sweep()
    site.sweep()
    assert judged.count(1) == 2


def test_a_transfer_that_waits_to_be_put_in_place_is_counted_at_every_sweep(site):
    transfer = spools.beside(site.directory(0), ".tmp")
    write(transfer / ".ccommit.con", b"")
    large = write(transfer / "checkpoint/large", size=5000)
    before = site.sweep().usage.inventory.total().amount.size
    large.unlink()
    assert site.sweep().usage.inventory.total().amount.size == before - 5000
