"""A refreshed inventory equals a new one, whether it is the service's own or a command's copy."""

import itertools
import os
import shutil
import sqlite3
import time

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from janitor import config, sweep
from janitor.condor import log_follower
from janitor.condor.messages import Site
from janitor.condor.without_schedd import FixedQueue
from janitor.config import Mode
from janitor.core import JobId, Series, Status
from janitor.core.control import Control
from janitor.inventory import changes, survey, walk
from janitor.inventory.database import Inventory
from janitor.inventory.query import Of
from janitor.inventory.rows import By, Sort
from janitor.quarantine import by_hand, contents
from janitor.spool.roots import Root
from tests.support import spools
from tests.support.jobs import changed, make_job
from tests.support.pool import DAEMON, job_dir, make_dir
from tests.support.spools import CORE, HOUR, beside, write

# The last two share a numbered directory with the first two.
IDS = [JobId(1, 0), JobId(1, 1), JobId(1, 2), JobId(2, 0), JobId(10_001, 0), JobId(10_001, 1)]
VOLUME = 10**8


class Queue(FixedQueue):
    """A stand-in for the schedd. test_kept_inventory.py follows a real schedd's log."""

    def __init__(self, site):
        super().__init__(site.spool, site.jobs.values())
        self._site, self.asked = Site(str(site.spool), queue_log=str(site.log)), site.asked

    def jobs(self, ids):
        self.asked.update(ids)
        return super().jobs(ids)


class AccessPoint:
    """Real files on a volume that nobody else writes to, with a clock that can jump."""

    def __init__(self, home, patch):
        self.spool, self.log = make_dir(home / "spool", DAEMON), home / "job_queue.log"
        text = f'state_dir = "{home}/state"\n{spools.ALL_RULES}rules.core-dumps.age = "20m"'
        self.config = config.parse(text.encode())
        self.jobs, self.asked = {}, set()
        self.inventory = Inventory(is_kept=True)
        self.ahead = 10  # so that no directory has changed within the last tick
        self.numbers = itertools.count(10)
        patch.setattr(time, "time", lambda real=time.time_ns: real() / 1e9 + self.ahead)
        patch.setattr(Root, "volume", lambda root, real=Root.volume: self.volume(real(root)))
        patch.setattr(changes, "LISTED_EACH_TIME", 1)
        self.change("rewrite log", 0)
        for index in range(len(IDS) - 1):
            self.change("submit", index)

    def volume(self, real):
        files = (os.lstat(f"{d}/{name}") for d, _, names in os.walk(self.spool) for name in names)
        used = sum({status.st_ino: status.st_blocks * 512 for status in files}.values())
        return real._replace(size=VOLUME, used=used, free=VOLUME - used)

    def directory(self, index):
        return job_dir(self.spool, str(IDS[index]))

    def sweep(self, mode=Mode.DRY_RUN, inventory=None):
        done = sweep.run(
            self.config, Queue(self), Control(), mode, inventory=inventory or self.inventory
        )
        assert done.exit_code == 0
        return done

    def require_agreement(self, copy=None):
        new = report(self.sweep(inventory=Inventory()))
        if copy:
            assert report(self.sweep(inventory=copy)) == new
        assert report(self.sweep()) == new

    def copy(self):
        target = sqlite3.connect(":memory:")
        self.inventory.copy_to(target)
        return Inventory.copy_of(target)

    def append(self, line):
        with self.log.open("a") as log:
            log.write(f"105\n{line}\n106\n")

    def edit(self, job, **fields):
        if job in self.jobs:
            self.jobs[job] = changed(self.jobs[job], **fields)

    def change(self, what, index):
        """Makes a change that the very next refresh must see."""
        job, number = IDS[index], next(self.numbers)
        time.sleep(0.005)  # File times are as coarse as the kernel's tick.
        match what:
            case "submit":
                series = (Series(("s{n}",)),) if index < 3 else ()
                self.jobs[job] = make_job(job, Status.HELD, universe=5, series=series)
                self.append(f"101 {job} Job Machine")
                shutil.rmtree(self.directory(index))
                for step in range(1, 4):
                    when = time.time() - (9 - step) * HOUR
                    write(self.directory(index) / f"s{step}", when=when)
            case "leave" | "leave files":
                self.jobs.pop(job, None)
                self.append(f"102 {job}")
                for suffix in ("", ".tmp", ".swap") if what == "leave" else ():
                    shutil.rmtree(beside(self.directory(index), suffix), ignore_errors=True)
            case "run" | "end":
                status = Status.RUNNING if what == "run" else Status.COMPLETED
                self.edit(job, status=status, executing=what == "run")
                self.append(f"103 {job} JobStatus {status:d}")
            case "edit cluster":
                for each in (other for other in IDS if other.cluster == job.cluster):
                    self.edit(each, owner=f"owner{number}")
                self.append(f'103 0{job.cluster}.-1 Owner "owner{number}"')
            case "rewrite log" | "cut log" | "lose log":
                self.edit(job, owner=f"owner{number}")
                self.replace_log(what, number)
            case "commit":
                self.sweep(Mode.COMMIT)
            case "restore" if spools.quarantined(self.spool):
                self.restore()
            case int(seconds):
                self.ahead = max(10, self.ahead + seconds)
            case _:
                self.change_files(what, index, number)

    def restore(self):
        main = survey.main_root(Queue(self))
        job = contents.entries([main])[0].record.job
        for name in ("s1", "s2", "s3"):
            (self.directory(IDS.index(job)) / name).unlink(missing_ok=True)
        by_hand.restore(self.config, main, Control(), job, None, None)

    def replace_log(self, how, number):
        if how == "cut log" and self.log.exists():
            self.log.write_text("")
            return
        self.log.unlink(missing_ok=True)
        if how == "rewrite log":
            self.log.write_text(f"107 {number} CreationTimestamp 1\n")

    def change_files(self, what, index, number):
        directory, now, job = self.directory(index), time.time(), self.jobs.get(IDS[index])
        old = directory / "s3"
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
            case "forget":
                shutil.rmtree(self.spool / "janitor-quarantine/notes", ignore_errors=True)
            case "stray":
                write(directory.parent / f"stray{number}")
            case "executable":
                write(directory.parents[1] / f"cluster{IDS[index].cluster}.ickpt.subproc0")
            case "link" if old.exists():
                os.link(old, self.directory((index + number) % len(IDS)) / f"link{number}")
            case "unlink" if links := sorted(directory.glob("link*")):
                links[0].unlink()
            case "append" | "truncate" if old.exists() and job and job.running:
                self.in_place(what, index)
            case "append much" if old.exists():
                os.posix_fallocate(fd := os.open(old, os.O_RDWR), old.stat().st_size, VOLUME // 50)
                os.close(fd)

    def in_place(self, what, index):
        time.sleep(0.005)
        with (self.directory(index) / "s3").open("a" if what == "append" else "w") as file:
            file.write("more" if what == "append" else "")


def report(done):
    inventory = done.usage.inventory
    keys = [[By.OWNER], [By.STATE, By.KIND], [By.CLUSTER], [By.VOLUME], [By.JOB], list(By)]
    rows = [
        (row.key, row.amount, row.going)
        for by in keys
        for of in (Of.EVERYTHING, Of.JOBS)
        for row in inventory.rows(*by, of=of, sort=Sort.FILES)
    ]
    others = inventory.total(), inventory.hints(), inventory.sizes_for_limits()
    return done.plans, done.estimates, done.notices, done.usage.notices, rows, others


CHANGES = [
    *("submit", "leave", "leave files", "run", "run", "end", "edit cluster"),
    *("rewrite log", "rewrite log", "cut log", "lose log"),
    *("checkpoint", "future", "core", "out/core", "transfer", "swap", "stray", "executable"),
    *("link", "link", "unlink", "append", "truncate", "append much"),
    *("commit", "restore", "forget", 90, 400, 1300, -1000),
]
JOBS = st.integers(0, len(IDS) - 1)


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = AccessPoint(tmp_path, monkeypatch)
    site.sweep()
    site.asked.clear()
    return site


@pytest.fixture
def read(monkeypatch):
    ids = []

    def read_job(subject, *rest, real=walk.read_job, **options):
        ids.append(subject.place.id)
        return real(subject, *rest, **options)

    monkeypatch.setattr(walk, "read_job", read_job)
    return ids


@settings(max_examples=20, phases=[Phase.generate])  # Shrinking would take minutes.
@given(st.lists(st.tuples(st.sampled_from(CHANGES), JOBS), min_size=8, max_size=14))
def test_a_refreshed_inventory_equals_a_new_one(tmp_path_factory, history):
    with pytest.MonkeyPatch.context() as patch:
        site = AccessPoint(tmp_path_factory.mktemp("site"), patch)
        assert site.sweep().amount_going.files == 3
        for change in history:
            copy = site.copy()
            site.change(*change)
            site.require_agreement(copy)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.sampled_from(["append", "truncate"]), st.integers(0, 4)), min_size=1))
def test_small_changes_in_place_are_seen_once_each_job_has_had_its_turn(tmp_path_factory, history):
    with pytest.MonkeyPatch.context() as patch:
        site = AccessPoint(tmp_path_factory.mktemp("site"), patch)
        site.sweep()
        for change in history:
            site.in_place(*change)
        for _ in range(len(site.jobs) - 1):
            site.sweep()
        site.require_agreement()


def test_only_what_has_changed_is_asked_about_and_read(site, read):
    site.sweep()
    assert (site.asked, read) == (set(), [])
    site.change("core", 1)
    site.change("run", 2)
    site.append(f"103 {IDS[3]} ImageSize 5")
    site.sweep()
    assert (site.asked, read) == (set(IDS[1:4]), IDS[1:3])


def test_a_command_reads_again_only_the_jobs_that_have_a_plan(site, read):
    site.sweep(inventory=site.copy())
    assert (site.asked, read) == (set(IDS[:3]), IDS[:3])


def test_a_small_spool_is_always_exact(site, monkeypatch):
    monkeypatch.setattr(changes, "LISTED_EACH_TIME", len(site.jobs))
    copy = site.copy()
    for index in range(5):
        site.in_place("append", index)
    site.edit(IDS[4], status=Status.IDLE)  # The schedd has not written this to its log yet.
    site.require_agreement(copy)


def test_every_job_is_listed_and_asked_about_within_the_hour(site):
    for index in range(5):
        site.in_place("append", index)
    site.edit(IDS[4], status=Status.IDLE)
    site.ahead += HOUR - site.config.interval.seconds
    site.require_agreement()


def test_a_job_whose_ad_depends_on_the_time_is_asked_about_at_every_sweep(site):
    site.change("submit", 5)
    site.edit(IDS[5], may_change=True)
    site.sweep()
    site.edit(IDS[5], status=Status.IDLE)
    site.require_agreement()


def test_a_line_that_is_half_written_is_read_when_it_is_whole(site):
    site.edit(IDS[4], status=Status.IDLE)
    for half in ("103 100", "01.0 JobStatus 1\n"):
        site.sweep()
        with site.log.open("a") as log:
            log.write(half)
    site.require_agreement()


def test_after_very_many_changes_all_jobs_are_asked_about(site, monkeypatch):
    monkeypatch.setattr(log_follower, "MOST_BYTES", 10)
    site.append("103 0.0 NextClusterNum 9")
    site.sweep()
    assert site.asked == site.jobs.keys()


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_a_line_that_is_half_written_is_read_again(tmp_path, monkeypatch, block):
    monkeypatch.setattr(log_follower, "_BLOCK", block)
    log, lines = tmp_path / "log", b"103 1.0 Out 1\n103 2.0 Outer 1\n102 3.0\n104 04.-1 OUT\n"
    for cut in range(len(lines)):
        log.write_bytes(header := b"107 1 CreationTimestamp 1700000000\n")
        position, named = log_follower.read(str(log), None).position, set()
        for written in (lines[:cut], lines):
            log.write_bytes(header + written)
            position, new = log_follower.read(str(log), position, "out")
            named |= new
        assert named - {(2, 0)} == {(1, 0), (3, 0), (4, -1)}
        assert (2, 0) not in named or lines[:cut].endswith(b"2.0 Out")


def test_a_copy_from_another_configuration_is_ignored(site, read):
    copy = site.copy()
    site.config = site.config.deleting()
    site.sweep(inventory=copy)
    assert read == IDS[:5]


def test_after_a_refresh_that_was_cut_short_the_next_one_misses_nothing(site, monkeypatch):
    site.change("end", 4)
    with monkeypatch.context() as patch:
        patch.setattr(Queue, "jobs", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            site.sweep()
    site.require_agreement()


@pytest.mark.parametrize("name", ["out/part", "out/deeper/part"])
def test_the_next_sweep_sees_a_file_come_and_go_in_a_subdirectory(site, name):
    write(site.directory(4) / "out/deeper/first")
    site.sweep()
    added = write(site.directory(4) / name, bytes(5000))
    site.require_agreement()
    added.unlink()
    site.require_agreement()


def test_the_next_sweep_sees_a_file_shrink_if_the_jobs_size_is_published(site):
    site.change("submit", 4)
    site.edit(IDS[4], size=5000)
    site.sweep()
    site.in_place("truncate", 4)
    site.require_agreement()


def test_a_commit_never_moves_files_by_a_stored_plan(site):
    assert site.sweep().plans[0].paths_going == ["s1"]
    for index in range(3):
        for name in ("s2", "s3"):
            write(site.directory(index) / name, "", spools.ago(6))
    plans = site.sweep(Mode.COMMIT).plans
    assert [(plan.paths_going, plan.skip) for plan in plans] == [([], None)] * 3


def test_a_directory_that_changed_within_the_current_clock_tick_is_read_again(site, read):
    site.ahead = 0
    site.change("core", 1)
    site.sweep()
    site.sweep()
    assert read.count(IDS[1]) == 2


def test_a_transfer_that_waits_to_be_put_in_place_is_counted_at_every_sweep(site):
    transfer = spools.beside(site.directory(0), ".tmp")
    write(transfer / ".ccommit.con", b"")
    large = write(transfer / "checkpoint/large", size=5000)
    site.sweep()
    large.unlink()
    site.require_agreement()


def test_a_numbered_directory_that_becomes_a_link_is_not_followed(site):
    (site.spool / "1").rename(site.spool / "moved")
    (site.spool / "1").symlink_to("moved")
    site.require_agreement()
    assert not site.sweep().plans


def test_a_huge_sparse_file_leaves_no_rounding_error_behind(site):
    huge = write(site.directory(4) / "huge", size=2**43)
    site.require_agreement()
    huge.unlink()
    site.require_agreement()
    assert replace(site.sweep().usage.inventory.total().amount, allocated=0).size == 60
