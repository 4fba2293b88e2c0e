"""On a volume that is filling up, `janitor advise` names the cause and a remedy on one screen."""

import math
import os
import re
import shutil
import time
from contextlib import nullcontext
from functools import partial

import pytest

from janitor.commands.advise import hold_policy, result
from janitor.condor.queue import ScheddQueue
from tests.pool.test_every_report import on_a_terminal
from tests.pool.test_old_jobs import CONDITIONAL, STAYS, job_in, previewed, queued
from tests.support import past, spools
from tests.support.full_volumes import fill_up, pool_on, small_volume, stop_schedd
from tests.support.janitor import Janitor
from tests.support.limits import NEVER_RUNS
from tests.support.pool import OTHER_OWNER, OWNER, job_dir, wait_for
from tests.support.reports import apply, levers_of, shell
from tests.support.spools import CORE, ago, vanilla_job, write

pytestmark = [pytest.mark.root, pytest.mark.xdist_group("advise-in-trouble")]

MB, ME = 10**6, OWNER.pw_name


@pytest.fixture(scope="module")
def small_pool():
    settings = "EVENT_LOG = @VOLUME@/events/log\nPER_JOB_HISTORY_DIR = @VOLUME@/finished"
    with pool_on("size=100m", settings, ["events", "finished"]) as pool:
        yield pool


@pytest.fixture
def pool(small_pool):
    yield small_pool
    if queued(small_pool):
        small_pool.tool("qedit", "-constraint", "true", "LeaveJobInQueue", "false")
    small_pool.clear()
    for pattern in ("data", "events/log.*", "spool/janitor*", "spool/[0-9]*", "spool/library*"):
        for path in small_pool.volume.glob(pattern):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def screen(janitor, *flags):
    """The report's words, once it is known to fit."""
    lines = on_a_terminal(janitor, "advise", *flags)
    print("\n".join(lines))
    assert sum(math.ceil(len(line) / 80) or 1 for line in lines) <= 40
    return " ".join(" ".join(lines).split())


def growing_cluster(pool, size, extra=""):
    cluster = pool.submit(NEVER_RUNS + extra, 2).partition(".")[0]
    for proc in range(2):
        write(pool.job_dir(f"{cluster}.{proc}") / "out", size=size // 2)
    return {f"{cluster}.0", f"{cluster}.1"}


def test_growth_holds_only_the_growing_clusters_and_the_release_undoes_it(pool, janitor):
    steady = pool.submit(NEVER_RUNS)
    write(pool.job_dir(steady) / "data", size=20 * MB)
    fast, other = (growing_cluster(pool, 6 * MB, f'+Project = "{name}"') for name in "ab")
    fragile = growing_cluster(pool, 6 * MB, "periodic_remove = JobStatus == 5")
    manager = growing_cluster(pool, 6 * MB, "universe = scheduler")
    pool.edit(max(manager)[:-2], Cmd='"/usr/bin/condor_dagman"')
    by_owner = min(other)
    pool.tool("hold", by_owner)
    past.swept(janitor.state_dir, pool.spool, 300, {(ME, steady): 20 * MB}, less_used=24 * MB)

    shown, found = screen(janitor), janitor.json("advise")

    assert "plenty of room" not in shown
    assert "That frees nothing" in shown
    assert (
        f"no hold for cluster {min(fragile)[:-2]}, because the jobs' own periodic_remove" in shown
    )
    assert f"no hold for cluster {min(manager)[:-2]}, because the nodes of a DAG" in shown
    growth = found["levers"][0]
    assert (growth["key"], growth["jobs"], growth["bytes"]) == ("growth", 3, 0)
    assert growth["apply"] in shown
    assert janitor.json("advise", "--owner", OTHER_OWNER.pw_name)["levers"][0]["jobs"] == 0
    narrowed = janitor.json("advise", "--constraint", 'Project == "a"')["levers"][0]
    for lever, held in ((narrowed, fast | {by_owner}), (growth, fast | other)):
        apply(pool, janitor, lever)
        assert queued(pool, "JobStatus == 5") == held
        assert "spool is filling up" in pool.ad(min(fast))["HoldReason"]
        assert janitor.json("advise")["held_by_ceiling"] == []
        shell(pool, janitor, lever["release"])
        assert queued(pool, "JobStatus == 5") == {by_owner}


@pytest.mark.by_version
@pytest.mark.parametrize(
    "test",
    [
        "true",
        "HoldReasonCode == 1",
        "(HoldReasonCode == 1 || time() - EnteredCurrentStatus > 30 * 86400)",
        "(JanitorSpoolBytes ?: 1) > 0",
    ],
)
def test_growth_first_exempts_its_holds_from_a_policy_that_removes_held_jobs(tmp_path, test):
    with pool_on("size=50m", f"SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && {test}") as pool:
        janitor, jobs = Janitor(pool, tmp_path), growing_cluster(pool, 10 * MB)
        past.swept(janitor.state_dir, pool.spool, 300, less_used=10 * MB)
        assert "SYSTEM_PERIODIC_REMOVE may delete held jobs" in screen(janitor)
        growth = janitor.json("advise")["levers"][0]
        apply(pool, janitor, growth | {"then": growth["then"][:1]})
        assert janitor.json("advise")["levers"][0]["apply_as"] == "command"

        shell(pool, janitor, growth["then"][1])

        pool.tool("hold", marker := pool.submit(NEVER_RUNS))
        wait_for(lambda: not pool.ad(marker), "the site's own rule")
        assert queued(pool, "JobStatus == 5") == jobs


@pytest.mark.parametrize("most_trials", [20, 0])
def test_growth_looks_at_each_job_that_a_policy_could_remove(tmp_path, monkeypatch, most_trials):
    monkeypatch.setattr(hold_policy, "_MOST_TRIALS", most_trials)
    with pool_on("size=50m", "SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && IsWornOut") as pool:
        own, worn = (growing_cluster(pool, 10 * MB, "+IsWornOut = Tries > 3") for _ in range(2))
        pool.edit(max(own), PeriodicRemove="JobStatus == 5")
        pool.edit(max(worn), Tries=5)
        janitor = Janitor(pool, tmp_path)
        past.swept(janitor.state_dir, pool.spool, 300, less_used=20 * MB)
        growth = janitor.json_here("advise")["levers"][0]
        assert f"no hold for cluster {min(own)[:-2]}, because the jobs' own" in growth["effect"]
        assert (growth["jobs"], growth["apply"].split()[0]) == (2, "SYSTEM_PERIODIC_REMOVE")


def test_a_growing_file_is_named_and_its_held_job_is_not_offered_for_removal(pool, janitor):
    jobs = growing_cluster(pool, 10 * MB)
    past.swept(janitor.state_dir, pool.spool, 300, less_used=10 * MB)
    assert f"Its largest file has 5.0 MB: {pool.job_dir(min(jobs))}/out" in screen(janitor)
    apply(pool, janitor, janitor.json("advise")["levers"][0])
    pool.edit(min(jobs), EnteredCurrentStatus=int(ago(30)))
    assert levers_of(janitor.json("advise"))["held"]["jobs"] == 0


@pytest.mark.by_version
def test_growth_from_new_jobs_input_is_stopped_by_refusing_that_owners_jobs(pool, janitor):
    write(pool.work / "reads", size=5 * MB)
    text = f"{NEVER_RUNS}\ntransfer_input_files = reads\nqueue\n"
    submit = partial(pool.tool, "submit", "-spool", "-", as_owner=True, input=text)
    submit(), submit()
    wait_for(lambda: len(queued(pool, "JobStatus == 1")) == 2, "the jobs to be released")
    past.swept(janitor.state_dir, pool.spool, 300, less_used=10 * MB)
    assert "condor_hold" not in screen(janitor)
    growth = janitor.json("advise")["levers"][0]
    is_offered = f"Ask {ME} to stop submitting" not in growth["effect"]

    if is_offered:
        apply(pool, janitor, growth)
    else:
        assert "condor_qusers" not in growth["apply"]
        pool.tool("qusers", "-disable", ME, "-reason", "The spool is filling up")
    try:
        with pytest.raises(RuntimeError, match="The spool is filling up"):
            submit()
        # The line is offered wherever a refusal does no harm to the next client, and only there.
        with nullcontext() if is_offered else pytest.raises(RuntimeError, match="failed"):
            pool.tool("qedit", "-constraint", "true", "Edited", "true")
    finally:
        shell(pool, janitor, growth["release"] if is_offered else f"condor_qusers -enable {ME}")
    submit()


def test_a_cluster_that_uses_up_the_inodes_is_named(tmp_path):
    with pool_on("size=50m,nr_inodes=5000") as pool:
        janitor, (steady, directory) = Janitor(pool, tmp_path), vanilla_job(pool)
        write(directory / "data", size=10 * MB)
        past.swept(janitor.state_dir, pool.spool, 300, {(ME, steady): 10 * MB})
        job = min(growing_cluster(pool, 0))
        for number in range(500):
            write(pool.job_dir(job) / f"{number}.lock", b"")
        shown = screen(janitor)
        assert re.search(rf"inodes a minute: the jobs of {ME} in cluster {job[:-2]} ", shown)
        assert "plenty of room" not in shown
        (root,) = janitor.json("usage")["roots"]
        assert root["full_at"] is not None
        assert root["growth_bytes_per_second"] < 1000


def test_the_edits_that_fill_the_queues_log_are_named(tmp_path):
    with pool_on("size=50m") as pool:
        janitor, (job, _) = Janitor(pool, tmp_path), vanilla_job(pool)
        past.swept(janitor.state_dir, pool.spool, 300)
        for number in range(20):
            pool.edit(job, Progress=f'"{number}{"x" * 100_000}"')
        assert f"the attribute Progress in cluster {job[:-2]} ({ME})" in screen(janitor)


def test_growth_that_is_no_jobs_is_named_although_something_else_is_larger(pool, janitor):
    write(pool.volume / "data/archive/old.tar", size=30 * MB, when=ago(50))
    time.sleep(0.1)
    past.swept(janitor.state_dir, pool.spool, 0)
    time.sleep(0.1)  # File times come from a coarser clock.
    log = write(pool.volume / "data/portal/debug.log", size=10 * MB, when=ago(50))
    shown = screen(janitor)
    assert re.search(rf"Changed in the last [^:]+: {log}: 10.0 MB", shown)
    assert f"It belongs to the account {ME}." in shown
    assert "janitor names no job to hold" in shown
    assert "condor_hold" not in shown
    assert "plenty of room" not in shown


def test_the_largest_cause_outside_is_named_and_links_count_once(pool, janitor):
    write(pool.volume / "events/log.1", size=25 * MB)
    dump = write(pool.volume / "data/alice/run/dump.h5", size=62 * MB)
    small = write(pool.volume / "data/bob/0", size=4 * MB)
    for number in range(1, 30):
        os.link(small, small.with_name(str(number)))

    assert f"The likely cause is {dump}." in screen(janitor)
    (outside,) = janitor.json("advise")["filled_from_outside"]
    assert [
        (each["setting"], each["allocated_bytes"] // MB) for each in outside["likely_causes"]
    ] == [
        (None, 62),
        ("EVENT_LOG", 25),
    ]


def test_the_librarians_database_is_named_with_its_setting(pool, janitor):
    write(pool.spool / "library.db", size=50 * MB)
    assert "LIBRARIAN_MAX_DATABASE_SIZE" in screen(janitor)


def test_a_reserve_that_the_schedd_does_not_need_hides_no_owner(pool, janitor):
    janitor.configure('reserve.size = "5MB"')
    janitor.run("--commit")
    write(vanilla_job(pool)[1] / "data", size=92 * MB)
    shown = screen(janitor)
    assert f"janitor usage --owner {ME}" in shown
    assert "--held-for 1h" in shown
    assert "reserve release" not in shown
    assert janitor.json("advise")["levers"][-1]["key"] == "reserve"


def test_fetched_jobs_are_offered_at_any_age_and_owners_rank_by_the_disk(pool, janitor):
    fetched, _ = (job_in(pool, "completed", 0.01, STAYS) for _ in range(2))
    in_doubt = job_in(pool, "completed", 0.01, STAYS)
    write(pool.job_dir(in_doubt) / "plots/1")
    for job in (fetched, in_doubt):
        pool.edit(job, StageOutFinish=int(time.time()))
    sparse = job_in(pool, "held", 15, size=1, account=OTHER_OWNER)
    write(pool.job_dir(sparse) / "data", size=900 * MB, sparse=True)
    job_in(pool, "held", 15)

    levers = levers_of(janitor.json("advise"))

    assert previewed(pool, janitor, levers["fetched"]) == {fetched}
    assert levers["completed"]["jobs"] == 0
    assert levers_of(janitor.json("advise", "--completed-for", "1d"))["fetched"]["jobs"] == 0
    assert [each["owner"] for each in levers["held"]["owners"]] == [ME, OTHER_OWNER.pw_name]
    assert "fetched: 1.0 MB of 1 job" in screen(janitor)


def test_a_clusters_files_count_only_if_all_its_jobs_go(pool, janitor):
    text = "executable = /bin/true\nrequirements = false\nqueue 2\n"
    first = pool.tool("submit", "-terse", "-spool", "-", as_owner=True, input=text).split()[0]
    cluster = first.partition(".")[0]
    wait_for(lambda: len(queued(pool, "JobStatus == 1")) == 2, "their input")
    write(pool.spool / cluster / f"cluster{cluster}.ickpt.subproc0", size=5 * MB)
    for proc, megabytes in ((0, 0), (1, 5)):
        pool.tool("hold", f"{cluster}.{proc}")
        pool.edit(f"{cluster}.{proc}", EnteredCurrentStatus=1000)
        assert levers_of(janitor.json("advise"))["held"]["bytes"] // MB == megabytes


def test_jobs_of_no_concern_cost_one_query_and_the_survey_need_not_have_the_old_ones(
    pool, janitor, monkeypatch
):
    asked, matching, measure = [], ScheddQueue.matching, result._measure

    def without_ads(*arguments):
        usage, *rest = measure(*arguments)
        usage.survey.jobs, usage.survey.clusters = {}, {}
        return usage, *rest

    monkeypatch.setattr(ScheddQueue, "matching", lambda q, c: asked.extend(c) or matching(q, c))
    monkeypatch.setattr(result, "_measure", without_ads)
    growing_cluster(pool, MB)
    job_in(pool, "held", 1)
    janitor.json_here("advise")
    assert len(asked) == 1
    job_in(pool, "held", 15)
    skipped = job_in(pool, "held", 15, "+JanitorSkip = true")
    found = janitor.json_here("advise")
    assert levers_of(found)["held"]["bytes"] == MB
    assert [(each["job"], each["bytes"]) for each in found["left_out"]] == [(skipped, MB)]


def test_everything_at_once_fits_one_screen_even_with_the_schedd_down(tmp_path):
    with pool_on("size=100m") as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure('reserve.size = "2MB"')
        spools.vm_job(pool)
        janitor.run("--commit")
        for make in (spools.series_job, spools.transfer_job, spools.orphan_job, spools.core_job):
            make(pool)
        for state, extra in (("held", CONDITIONAL), ("completed", STAYS), ("removed", STAYS)):
            job_in(pool, state, 15, extra)
        job_in(pool, "held", 15, "+JanitorSkip = true")
        _, directory = vanilla_job(pool, "checkpoint_exit_code = 85")
        for number in range(1, 7):
            write(directory / f"epoch_{number}.pt", CORE, ago(20 - number), size=MB)
            write(pool.spool / f"history.2026010{number}T000000", size=5 * MB)
        jobs = growing_cluster(pool, 50 * MB)
        assert "history: 20.0 MB" in screen(janitor)
        before = {"history.20260101T000000": 30 * MB}
        past.swept(janitor.state_dir, pool.spool, 300, before, less_used=59 * MB)
        assert "condor_hold" in screen(janitor)

        stop_schedd(pool)
        fill_up(pool.job_dir(min(jobs)) / "out")

        assert re.search("janitor reserve release.*condor_on -schedd", screen(janitor))
        assert "mv -n" in janitor.run("advise", "--verbose").stdout


def test_only_the_volume_that_needs_space_counts(tmp_path):
    with small_volume("size=20m") as second, small_volume("size=10m") as of_log:
        settings = f'ALTERNATE_JOB_SPOOL = Big ? "{second}" : undefined\n'
        with pool_on("size=100m", f"{settings}JOB_QUEUE_LOG = {of_log}/job_queue.log") as pool:
            janitor = Janitor(pool, tmp_path)
            job_in(pool, "held", 15, size=10 * MB)
            old, young = (job_in(pool, "held", days, "+Big = true", size=0) for days in (15, 1))
            write(job_dir(second, old) / "data", size=2 * MB)
            write(job_dir(second, young) / "data", size=17 * MB)

            found = janitor.json("advise", "--free", "5MB")

            assert (found["volume"], found["enough"]) == (str(second), False)
            assert previewed(pool, janitor, levers_of(found)["held"]) == {old}
            verdict = f"on the volume of {second}. That is 3.0 MB less than the 5.0 MB"
            assert verdict in screen(janitor, "--free", "5MB")
            assert janitor.json("advise", "--free", "5MB", "--volume", pool.spool)["enough"]
            assert str(second) in janitor.fails("advise", "--volume", "/proc", code=2)

            write(of_log / "other", size=10 * MB)
            found = janitor.json("advise", "--free", "1MB")
            assert (found["volume"], found["enough"]) == (str(of_log), False)
            assert levers_of(found)["quarantine"]["apply"] == "true"
            assert f"The likely cause is {of_log}/other." in screen(janitor)
