"""Real jobs that keep and delete checkpoints in different ways, swept while they run."""

import os
import shutil
import signal
from types import SimpleNamespace

import pytest

from tests.support import habit_job
from tests.support.habit_job import HABITS, name_of
from tests.support.habits import DROP, SETTINGS, HabitJob, Sweeper, declared
from tests.support.janitor import Janitor
from tests.support.pool import Pool, wait_for

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.xdist_group("habits")]

STEPS, EVICTED_AT = 16, 7
# A job with a series waits before these, so that a sweep sees each moment at which it still has a
# restored checkpoint beside new ones.
STEPS_AFTER_RESTART = [EVICTED_AT + 1, EVICTED_AT + 2]
AT_EVICTION = "when_to_transfer_output = ON_EXIT_OR_EVICT"


@pytest.fixture(scope="module")
def pool():
    with Pool(SETTINGS) as pool:
        yield pool


def only_what_it_deleted(job, taken):
    assert taken - set(job.events("deleted")) == set(), job.name


def restored_but_not_declared(job):
    """What the job that keeps three and declares two can lose. No upload shows a restored file."""
    if job.name != f"series-three-{EVICTED_AT}" or EVICTED_AT not in job.events("step"):
        return set()
    newest_two = habit_job.has("numbered", job.events("step")[-1])
    return habit_job.has(job.habit, EVICTED_AT - 1) - newest_two


def neither_current_nor_cherished(job, taken):
    if job.habit != "hoarder":
        only_what_it_deleted(job, taken - restored_but_not_declared(job))
    if taken:
        assert name_of(job.habit, job.events("step")[-1]) not in taken, job.name


@pytest.fixture(scope="module")
def lived(pool, tmp_path_factory):
    """Every habit under each rule, with and without an eviction, beside an unswept twin."""

    def job(role, habit, lines, pause=None, **options):
        name = f"{role}-{habit}-{pause}"
        pauses = [pause] if pause else []
        if role == "series" and pause:
            pauses += STEPS_AFTER_RESTART
        if role.startswith("series"):
            pauses.append(STEPS - 1)
        return HabitJob(pool, name, habit, STEPS, lines, pauses, **options)

    both, cut = (None, EVICTED_AT), f"torn{EVICTED_AT}"
    twins = {habit: job("twin", habit, "", EVICTED_AT) for habit in HABITS}
    dropping = [job("drop", habit, DROP, pause) for habit in HABITS for pause in both]
    series = [job("series", h, declared(h), pause) for h in HABITS if HABITS[h] for pause in both]
    everything = f"{DROP}\n{declared('numbered')}"
    spooled = [job("spooled", "numbered", everything, pause, flags=["-spool"]) for pause in both]
    unjudged = job("drop-cut", "numbered", f"{DROP}\n{AT_EVICTION}", cut)
    restarted = [job for job in series if not job.name.endswith("None")]
    series.append(
        job("series-cut", "numbered", f"{everything}\n+JanitorKeep=1\n{AT_EVICTION}", cut)
    )
    jobs = [*twins.values(), *dropping, *series, *spooled, unjudged]

    def law(job, taken):
        (neither_current_nor_cherished if job in series else only_what_it_deleted)(job, taken)

    sweeper = Sweeper(Janitor(pool, tmp_path_factory.mktemp("habits")), jobs, law)
    evicted = [job for job in jobs if not job.name.endswith("None")]
    sweeper.evict(pool, evicted, EVICTED_AT)
    for step in STEPS_AFTER_RESTART:
        sweeper.until_paused(pool, restarted, step)
        for each in restarted:
            each.go(step)
    sweeper.two_steps_unswept(pool, series, STEPS - 1)
    sweeper.finish(pool)
    # On 25.14.1 condor_transfer_data fails for such jobs by itself: it joins two of their names.
    for each in spooled:
        shutil.copy(pool.job_dir(each.id) / f"{each.name}.result", pool.work)
    return SimpleNamespace(
        jobs=jobs, twins=twins, dropping=dropping, series=series, spared=[*spooled, unjudged]
    )


def test_every_swept_job_ends_with_the_same_result_as_an_unswept_copy(lived):
    for job in lived.jobs:
        assert job.result == lived.twins[job.habit].result, job.name
        assert "lost" not in job.result.values(), job.name
        assert job.events("step") == list(range(1, STEPS + 1)), job.name
    assert not any(twin.taken for twin in lived.twins.values())


def deleted_in_the_run_that_wrote_them(job):
    """No upload can show that a job deleted a name that it got back at a restart."""
    was_evicted = EVICTED_AT in job.events("waiting")
    restored = habit_job.has(job.habit, EVICTED_AT - 1) if was_evicted else set()
    return set(job.events("deleted")) - restored


def test_deleted_by_job_takes_nearly_all_that_a_run_wrote_and_deleted(lived):
    """On a busy machine a shadow can date an upload late, and the rule then keeps a few."""
    deleted = {job: deleted_in_the_run_that_wrote_them(job) for job in lived.dropping}
    missed = {job.name: names - job.taken for job, names in deleted.items() if names - job.taken}
    total = sum(map(len, deleted.values()))
    print(f"Of {total} names from {len(deleted)} jobs, deleted-by-job missed {missed or 'none'}")
    assert total > 100
    # The last checkpoint that each job deleted stays.
    assert sum(len(names) - 1 for names in missed.values()) <= total / 20, missed


def test_every_series_loses_old_checkpoints_but_none_that_a_deleting_job_still_has(lived):
    for job in lived.series:
        # A job that deletes nothing sends all of a run again, so only its earlier runs can go.
        latest = EVICTED_AT - 1 if job.habit == "hoarder" else STEPS - 5
        if job.name != "series-hoarder-None":
            assert name_of(job.habit, latest) in job.taken, job.name
        assert not job.taken & habit_job.has(job.habit, STEPS) or job.habit == "hoarder", job.name


def test_spooled_jobs_and_jobs_that_upload_at_eviction_lose_nothing_to_deleted_by_job(lived):
    assert [job.taken for job in lived.spared] == [set()] * 3


def test_no_rule_is_misled_by_an_edited_file_list_output_remaps_or_a_reconnect(pool, tmp_path):
    def job(name, habit, lines=DROP):
        return HabitJob(pool, name, habit, 12, lines, [3, 6, 8, 11])

    pool.clear()
    remaps = 'transfer_output_remaps = "step-2.ckpt = best.ckpt; step-3.ckpt = third.ckpt"'
    edited = [job("narrowed", "directories"), job("listed", "best")]
    series = job("declared", "best", declared("best"))
    jobs = [*edited, job("remapped", "best", f"{DROP}\n{remaps}"), series]
    janitor = Janitor(pool, tmp_path)
    sweeper = Sweeper(janitor, jobs, only_what_it_deleted)
    sweeper.until_waiting(jobs, 3)
    for each in jobs:
        if each in edited:
            pool.edit(each.id, TransferCheckpoint='"habit_job.py"')
        each.go(3)
    sweeper.two_steps_unswept(pool, jobs, 6)
    sweeper.until_paused(pool, jobs, 8)
    assert all(name_of(each.habit, 4) in each.taken for each in jobs)

    # Its shadows end with the schedd, and the next one takes the running jobs up again.
    os.kill(pool.schedd_pid(), signal.SIGQUIT)
    log = pool.home / "log/ShadowLog"
    wait_for(lambda: log.read_text().count("Reconnect SUCCESS") == len(jobs), "the reconnects")
    for each in jobs:
        each.go(8)
    sweeper.two_steps_unswept(pool, jobs, 11)
    assert "HTCondor reconnected to the job" in janitor.run("explain", edited[1].id).stdout
    sweeper.finish(pool)

    assert [each for each in jobs if name_of(each.habit, 9) in each.taken] == [series]
    for each in jobs:
        assert each.events("step") == list(range(1, 13)), each.name
        assert "lost" not in each.result.values(), each.name
