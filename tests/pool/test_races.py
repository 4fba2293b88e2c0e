"""A job or its files change between the plan and the move, during the move, or just after it."""

import errno
import math
import os
import resource
import signal

import pytest
from inotify_simple import INotify
from msgspec.structs import replace

from janitor.core import Status
from janitor.core.control import Control
from janitor.core.job import Hold, LatestRun
from janitor.quarantine import commit as committing
from janitor.quarantine import disk
from janitor.rules.policy import Action
from tests.support import spools
from tests.support.faults import children, commit, real_queue
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, Pool, wait_for
from tests.support.spools import NEW, OLD, ago, names, quarantined, snapshot, vm_job, write

MOMENTS = ["planned", "prepared", "answered", "moving", "moved"]


def commit_with(janitor, monkeypatch, moment, event, control=None, deadline=math.inf):
    """A real commit, with `event` at one moment of it. Also returns the names as they moved.

    After the event, the schedd has only `deadline` seconds for an answer.
    """
    pending, renames = [event], []

    def reach(now):
        if now == moment and pending:
            pending.pop()()

    def rename(source, name, *rest, real=disk.rename_new):
        real(source, name, *rest)
        renames.append(name)
        reach("moving")

    def carry_out(*arguments, real=committing.carry_out):
        reach("planned")
        real(*arguments)

    with real_queue(janitor) as queue, monkeypatch.context() as patch:

        def recheck(ids, seconds, real=queue.recheck):
            reach("moved" if renames else "prepared")
            # janitor's own patience could run out on a busy machine.
            answer = real(ids, math.inf if pending else deadline)
            reach("answered")
            return answer

        patch.setattr(disk, "rename_new", rename)
        patch.setattr(committing, "carry_out", carry_out)
        patch.setattr(queue, "recheck", recheck)
        done = commit(janitor, queue, control)
    assert not pending
    return done, renames


@pytest.fixture(scope="module")
def running_pool():
    with Pool(EXECUTE_NODE) as pool:
        yield pool


@pytest.mark.slow
@pytest.mark.xdist_group("starts")
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_job_that_starts_at_any_step_of_a_commit_has_all_its_files_afterwards(
    running_pool, tmp_path, monkeypatch, moment
):
    pool = running_pool
    extra = (
        "executable = /bin/sleep\narguments = 600\nshould_transfer_files = YES\nrequest_disk = 1024"
    )
    job, directory, _ = spools.series_job(
        pool,
        f"{extra}\nhold = false\nrequirements = MY.MayRun\n+MayRun = false",
    )
    before = snapshot(directory)

    def start():
        pool.edit(job, MayRun="true")
        wait_for(lambda: pool.ad(job).get("JobCurrentStartExecutingDate"), "the job to run")

    janitor = Janitor(pool, tmp_path)
    done, _ = commit_with(janitor, monkeypatch, moment, start)

    expected = "rolled-back" if moment in ("moving", "moved") else "changed"
    assert done.plans[0].skip.cause == expected
    assert snapshot(directory) == before
    assert pool.ad(job)["JobStatus"] == 2
    assert list(pool.spool.glob("janitor-quarantine/*.*")) == []
    pool.clear()


def checkpoint(directory):
    """As HTCondor commits one: over the names that were to go, and over one that was to stay."""
    incoming = directory.with_name(directory.name + ".tmp")
    for name in (f"{OLD}_condor.vmx", f"{OLD.lower()}_condor.vmem", "vmware.log"):
        write(incoming / name, "fresh", ago(0)).rename(directory / name)


EVENTS = {
    "a checkpoint is committed": lambda pool, job, directory: checkpoint(directory),
    "a transfer begins": lambda pool, job, directory: write(
        directory.with_name(directory.name + ".tmp") / "x", when=ago(0)
    ),
    "a file that was to stay is emptied": lambda pool, job, directory: os.truncate(
        directory / f"{NEW.lower()}_condor.vmss", 0
    ),
    "a file that was to stay vanishes": lambda pool, job, directory: (
        directory / f"{NEW}_condor.vmx"
    ).unlink(),
    "the owner opts out": lambda pool, job, directory: pool.edit(job, JanitorSkip="true"),
    "a whole run passes": lambda pool, job, directory: pool.edit(job, NumShadowStarts="1"),
}


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("event", EVENTS)
def test_any_change_to_the_ad_or_the_files_cancels_a_delete(
    pool, janitor, monkeypatch, event, moment
):
    job, directory, stale = vm_job(pool)
    janitor.configure(action="delete")

    done, renames = commit_with(
        janitor, monkeypatch, moment, lambda: EVENTS[event](pool, job, directory)
    )

    assert (done.amount_going.files, done.exit_code) == (0, 0)
    assert stale <= names(directory)
    if event == "a checkpoint is committed":
        assert (directory / f"{OLD}_condor.vmx").read_text() == "fresh"
        assert (directory / f"{OLD.lower()}_condor.vmem").read_text() == "fresh"
    elif renames:
        assert renames[0] == renames[-1] == f"{OLD}_condor.vmx"
    seen_in_time = moment == "planned" or (moment == "prepared" and "emptied" not in event)
    assert not (renames and seen_in_time)


@pytest.mark.parametrize("moment", ["answered", "moving"])
def test_a_file_that_is_rewritten_during_the_move_is_put_back(pool, janitor, monkeypatch, moment):
    _, directory, _ = vm_job(pool)
    janitor.configure(action="delete")
    memory = directory / f"{OLD.lower()}_condor.vmem"
    commit_with(janitor, monkeypatch, moment, lambda: memory.write_text("fresh"))
    assert memory.read_text() == "fresh"


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_job_removed_during_a_commit_is_skipped_and_the_others_are_swept(
    pool, janitor, monkeypatch, moment
):
    job, directory, _ = vm_job(pool)
    other, _, _ = vm_job(pool)

    def remove():
        pool.tool("rm", job)
        wait_for(lambda: not directory.exists(), "HTCondor to remove the directory")

    done, _ = commit_with(janitor, monkeypatch, moment, remove)
    assert [str(plan.id) for plan in done.swept] == [other]
    assert done.exit_code == 0
    assert not directory.exists()


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("swapped", ["directory", "file"])
def test_a_symlink_swapped_in_during_a_commit_cancels_the_move_and_is_not_followed(
    pool, janitor, monkeypatch, tmp_path, swapped, moment
):
    _, directory, _ = vm_job(pool)
    victim = tmp_path / "victim"
    spools.two_generations(victim)
    before = snapshot(victim)
    janitor.configure(action="delete")
    path = directory if swapped == "directory" else directory / "isoOLD000.iso"

    def swap():
        if path.exists():
            path.rename(path.with_name("aside"))
        path.symlink_to(victim if swapped == "directory" else victim / path.name)

    done, _ = commit_with(janitor, monkeypatch, moment, swap)
    assert done.amount_going.files == 0
    assert path.is_symlink()
    assert snapshot(victim) == before


@pytest.mark.parametrize("moment", ["prepared", "moved"])
@pytest.mark.parametrize("fault", ["the schedd dies", "the schedd freezes", "the query crashes"])
def test_nothing_is_removed_if_the_schedd_stops_answering_during_a_commit(
    tmp_path, monkeypatch, fault, moment
):
    with Pool() as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(action="delete")
        _, directory, _ = vm_job(pool)
        before, schedd = snapshot(directory), pool.schedd_pid()

        def strike():
            if fault == "the query crashes":
                (query,) = [p for p in children(os.getpid()) if b"worker" in command_line(p)]
                os.kill(query, signal.SIGSEGV)
            elif fault == "the schedd freezes":
                os.kill(schedd, signal.SIGSTOP)
            else:
                pool.master.send_signal(signal.SIGSTOP)  # or it would start another at once
                os.kill(schedd, signal.SIGKILL)

        done, _ = commit_with(janitor, monkeypatch, moment, strike, deadline=2)
        if fault == "the schedd freezes":
            os.kill(schedd, signal.SIGCONT)
        elif fault == "the schedd dies":
            pool.master.send_signal(signal.SIGCONT)
            wait_for(lambda: pool.schedd_pid() != schedd, "a new schedd")
            pool.wait_for_schedd()

        assert (done.exit_code, done.ledger.rollbacks) == (1, moment == "moved")
        assert snapshot(directory) == before
        assert janitor.json("--commit")["totals"]["jobs"] == 1


def command_line(pid):
    with open(f"/proc/{pid}/cmdline", "rb") as stream:
        return stream.read()


def test_a_stop_request_ends_the_sweep_between_jobs(pool, janitor, monkeypatch):
    stale = vm_job(pool)[2]
    vm_job(pool)
    control = Control()
    done, _ = commit_with(
        janitor, monkeypatch, "moving", lambda: setattr(control, "stopping", True), control
    )
    assert done.exit_code == 130
    assert [plan.skip and plan.skip.cause for plan in done.plans] == [None, "stopped"]
    assert quarantined(pool.spool) == sorted(stale)


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_cancelled_sweep_deletes_nothing(pool, janitor, monkeypatch, moment):
    _, directory, _ = vm_job(pool)
    before = snapshot(directory)
    janitor.configure(action="delete")
    control = Control()

    def cancel():
        control.stopping = control.cancelled = True

    done, renames = commit_with(janitor, monkeypatch, moment, cancel, control)
    assert (done.exit_code, snapshot(directory)) == (130, before)
    assert bool(renames) == (moment in ("moving", "moved"))


@pytest.mark.parametrize("action", ["quarantine", "delete"])
@pytest.mark.parametrize(
    "make_job",
    [vm_job, spools.series_job, spools.core_job, spools.transfer_job, spools.orphan_job],
)
def test_opening_a_jobs_directory_cancels_the_move_for_every_rule_and_action(
    pool, janitor, monkeypatch, make_job, action
):
    job, _, _ = make_job(pool)
    janitor.configure(spools.ALL_RULES, action=action)
    directory = pool.job_dir(job)
    done, renames = commit_with(janitor, monkeypatch, "answered", lambda: os.listdir(directory))
    assert (renames, done.exit_code) == ([], 0)
    assert "opened its directory" in done.plans[0].skip.detail
    assert janitor.json("--commit")["totals"]["jobs"] == 1


def test_the_file_that_a_starting_job_may_have_listed_is_put_back_first(pool, janitor, monkeypatch):
    """The names have two fates, and so two entries. The start comes with the very last rename."""
    _, directory, stale = spools.series_job(pool, steps=9)
    before, renames = snapshot(directory), []

    def applied_to(_, group):
        return Action.QUARANTINE if group.name == "step-1" else Action.DELETE

    def rename(source, name, *rest, real=disk.rename_new):
        if len(renames) == len(stale) - 1:
            os.listdir(directory)
        real(source, name, *rest)
        renames.append(name)

    monkeypatch.setattr(Action, "applied_to", applied_to)
    monkeypatch.setattr(disk, "rename_new", rename)
    janitor.run_here("--commit")
    assert snapshot(directory) == before
    assert renames[len(stale) - 1] == renames[len(stale)] == "step-1"
    assert {name for line in janitor.audit() for name in line["names"]} == stale


def test_a_job_whose_directory_cannot_be_watched_is_left_alone(pool, janitor, monkeypatch):
    """The real limit is shared by every process of the account, so it is not used up here."""
    _, directory, stale = vm_job(pool)

    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(INotify, "add_watch", refuse)
    (plan,) = janitor.json_here("--commit", code=3)["jobs"]
    assert "job starts: fs.inotify.max_user_watches is used up" in plan["detail"]
    assert stale <= names(directory)
    assert list(pool.spool.glob("janitor-quarantine/*.*")) == []


@pytest.mark.parametrize("held", [True, False])
def test_a_job_that_starts_during_a_move_is_polled_and_reported_if_it_gets_held(
    pool, janitor, monkeypatch, held
):
    job, _, _ = vm_job(pool)
    monkeypatch.setattr(committing, "HOLD_CHECK_PAUSES", (0,) * 6)
    starting = {"status": Status.RUNNING, "run": LatestRun(starts=1)}
    end = {"run": LatestRun(starts=1, executing=True)}
    if held:
        end = {"status": Status.HELD, "hold": Hold(reason="no such file")}
    changes = [{}, starting, starting, starting, starting | end]
    with real_queue(janitor) as queue:

        def recheck(ids, seconds, real=queue.recheck):
            change = changes.pop(0)
            return {key: replace(found, **change) for key, found in real(ids, seconds).items()}

        monkeypatch.setattr(queue, "recheck", recheck)
        notices = "".join(commit(janitor, queue).notices)
    assert not changes
    assert (f"condor_release {job}" in notices, "no such file" in notices) == (held, held)


@pytest.mark.parametrize(("may_raise_limit", "questions"), [(True, 2), (False, 4)])
def test_many_jobs_share_two_schedd_queries_per_batch_within_the_open_file_limit(
    pool, janitor, monkeypatch, may_raise_limit, questions
):
    if not may_raise_limit:
        monkeypatch.setattr(committing, "WANTED_DESCRIPTOR_LIMIT", 0)
    first = pool.submit('executable = /bin/true\nhold = true\n+JanitorSeries = "s-{n}"', 120)
    for proc in range(120):
        for step in (1, 2, 3):
            write(pool.job_dir(f"{first[:-2]}.{proc}") / f"s-{step}", when=ago(5 - step))
    limits, asked = resource.getrlimit(resource.RLIMIT_NOFILE), []
    with real_queue(janitor) as queue:

        def recheck(ids, seconds, real=queue.recheck):
            asked.append(len(ids))
            return real(ids, seconds)

        monkeypatch.setattr(queue, "recheck", recheck)
        room = len(os.listdir("/proc/self/fd")) + 470
        resource.setrlimit(resource.RLIMIT_NOFILE, (room, limits[1]))
        try:
            done = commit(janitor, queue)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (len(done.swept), len(asked)) == (120, questions)


def test_a_batch_of_moves_has_a_limit_on_its_number_of_files(pool, janitor, monkeypatch):
    monkeypatch.setattr(committing, "FILES_PER_BATCH", 30)
    for _ in range(5):
        spools.series_job(pool)  # of 8 files each
    asked = []
    with real_queue(janitor) as queue:

        def recheck(ids, seconds, real=queue.recheck):
            asked.append(len(ids))
            return real(ids, seconds)

        monkeypatch.setattr(queue, "recheck", recheck)
        assert len(commit(janitor, queue).swept) == 5
    assert asked == [3, 3, 2, 2]
