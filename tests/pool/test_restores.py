"""A restore loses no file, and shows none to another owner."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from janitor.quarantine.stage import Stage
from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, OTHER_OWNER, OWNER, VM_JOB, Pool, make_dir, wait_for
from tests.support.spools import ago, names, quarantined, write

WAITS_FOR_A_FILE = """\
executable = /bin/sh
transfer_executable = false
arguments = "-c 'until test -e {go}; do sleep 0.1; done'"
should_transfer_files = YES
+JanitorSeries = "step-{{n}}"
hold = true
"""


@pytest.fixture
def waiting(tmp_path):
    """A held job, whose step-1 and step-2 are in the quarantine. It runs until `go` exists."""
    with Pool(EXECUTE_NODE) as pool:
        janitor, go = Janitor(pool, tmp_path), pool.work / "go"
        job = pool.submit(WAITS_FOR_A_FILE.format(go=go))
        for step in range(1, 5):
            write(pool.job_dir(job) / f"step-{step}", f"step {step}", ago(9 - step))
        janitor.run("--commit")
        yield pool, janitor, job, go


def start(pool, job):
    pool.tool("release", job)
    wait_for(lambda: "JobCurrentStartExecutingDate" in pool.ad(job), "the job to run")


def end_and_rescue(pool, janitor, job, go):
    directory = pool.job_dir(job)
    assert (directory / "step-1").read_text() == "step 1"
    go.touch()
    wait_for(lambda: not directory.exists(), "the job to end")
    (removal,) = janitor.json("audit", job)["removals"]
    assert {each["state"] for each in removal["names"]} == {"quarantined"}
    janitor.run("quarantine", "restore", job, "--to", janitor.home / "out")
    assert [(janitor.home / f"out/step-{n}").read_text() for n in (1, 2)] == ["step 1", "step 2"]


@pytest.mark.by_version
def test_a_running_job_gets_copies_and_the_files_outlive_it(waiting):
    pool, janitor, job, go = waiting
    start(pool, job)
    janitor.configure(min_free="100%")
    assert "--to DIR" in janitor.fails("quarantine", "restore", job, code=1)
    assert names(pool.job_dir(job)) == {"step-3", "step-4"}
    janitor.configure()
    assert janitor.json("quarantine", "restore", job)["copied"]
    assert janitor.json("--commit")["totals"]["files"] == 0
    end_and_rescue(pool, janitor, job, go)


@pytest.mark.by_version
def test_the_quarantine_keeps_copies_if_the_job_starts_during_the_restore(waiting, monkeypatch):
    pool, janitor, job, go = waiting

    def give_back(*arguments, real=Stage.give_back):
        start(pool, job)
        return real(*arguments)

    monkeypatch.setattr(Stage, "give_back", give_back)
    done = janitor.json_here("quarantine", "restore", job)
    monkeypatch.undo()
    assert (done["copied"], done["errors"]) == (True, [])
    end_and_rescue(pool, janitor, job, go)


@pytest.mark.by_version
def test_a_removed_job_that_is_still_in_the_queue_gets_copies(pool, janitor):
    job, directory, stale = spools.series_job(pool, "+Stay = true\nleave_in_queue = Stay")
    janitor.run("--commit")
    pool.tool("rm", job)
    janitor.run("quarantine", "restore", job)
    assert stale <= names(directory)
    pool.tool("rm", "-forcex", job)
    assert set(quarantined(pool.spool)) == stale


def test_an_old_vmware_generation_goes_back_to_a_machine_that_has_run_only_if_it_is_held(
    pool, janitor
):
    job, directory, stale = spools.vm_job(pool)
    janitor.run("--commit")
    pool.edit(job, JobCurrentStartDate=int(ago(-1)))
    pool.tool("release", job)
    assert "is not held" in janitor.fails("quarantine", "restore", job, code=1)
    pool.tool("hold", job)
    janitor.run("quarantine", "restore", job)
    assert stale <= names(directory)


def can_read(account, path):
    as_account = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    done = subprocess.run(["cat", path], capture_output=True, check=False, **as_account)
    return done.returncode == 0


@pytest.mark.root
@pytest.mark.parametrize("exists", [False, True], ids=["new", "open"])
@pytest.mark.parametrize("volume", ["same", "other"])
def test_two_owners_who_get_files_in_one_directory_can_each_read_only_their_own(
    pool, janitor, exists, volume
):
    first, _, _ = spools.series_job(pool)
    description = f"{VM_JOB}hold = true\nqueue\n"
    second = pool.tool("submit", "-terse", "-", as_owner=OTHER_OWNER, input=description).split()[0]
    directory = pool.job_dir(second)
    spools.two_generations(directory)
    for path in (directory, spools.beside(directory, ".tmp"), *directory.iterdir()):
        os.chown(path, OTHER_OWNER.pw_uid, OTHER_OWNER.pw_gid)
    assert janitor.json("--commit")["totals"]["jobs"] == 2
    with tempfile.TemporaryDirectory(dir=pool.home if volume == "same" else "/dev/shm") as above:
        os.chmod(above, 0o755)
        to = Path(above) if exists else Path(above, "new/rescue")
        for job in (first, second):
            janitor.run("quarantine", "restore", job, "--to", to)
        files = to / "step-1/state", to / "isoOLD000.iso"
        assert [can_read(OWNER, path) for path in files] == [True, False]
        assert [can_read(OTHER_OWNER, path) for path in files] == [False, True]
    kept = pool.spool.glob("janitor-quarantine/*/files/*.iso")
    assert [path.stat().st_mode & 0o777 for path in kept] == ([0o644] if volume == "other" else [])


def test_a_new_directory_inside_the_owners_own_is_private_and_keeps_the_modes(pool, janitor):
    job, directory, _ = spools.series_job(pool)
    before = spools.snapshot(directory)
    janitor.run("--commit")
    home = make_dir(janitor.home / "home", OWNER)
    janitor.run("quarantine", "restore", job, "--to", home / "a/b")
    status = (home / "a/b").stat()
    assert (status.st_uid, status.st_mode & 0o777) == (OWNER.pw_uid, 0o700)
    assert spools.snapshot(home / "a/b").items() <= before.items()
    assert (home / "a/b/step-1").stat().st_mode == (directory / "step-4").stat().st_mode


@pytest.mark.parametrize("stem", [b"caf\xe9", b"tab\there", "\u202eback".encode(), b"50%25"])
def test_a_file_is_restored_by_each_form_of_its_name_that_janitor_prints(pool, janitor, stem):
    job, directory = spools.vanilla_job(pool, '+JanitorSeries = "*-{n}"')
    series = [f"{os.fsdecode(stem)}-{step}" for step in range(1, 8)]
    for hours, name in enumerate(reversed(series), start=2):
        write(directory / name, when=ago(hours))
    janitor.run("--commit")
    (entry,) = janitor.json("quarantine", "list", job)["entries"]
    printed = [
        janitor.run("quarantine", "list", job).stdout.split(),
        janitor.run("audit", job).stdout.split(),
        [each["name"] for each in entry["names"]],
        janitor.audit()[0]["names"],
    ]
    for step, words in enumerate(printed, start=1):
        name = next(word for word in words if word.endswith(f"-{step}"))
        janitor.run("quarantine", "restore", job, name)
        assert names(directory) == {*series[:step], *series[5:]}


def test_an_interrupted_restore_is_not_finished_into_a_job_that_runs_by_now(waiting):
    pool, janitor, job, go = waiting
    (held,) = pool.spool.glob("janitor-quarantine/*/held.json")
    held.rename(held.with_name("restoring.json"))
    start(pool, job)
    assert "run it again" in janitor.json("--commit")["notices"][0]
    janitor.run("quarantine", "restore", job)
    end_and_rescue(pool, janitor, job, go)
