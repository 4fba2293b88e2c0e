"""Querying a real schedd, and editing its job ads."""

import os
import signal
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from janitor import config
from janitor.condor.queue import ScheddQueue
from janitor.condor.worker.plain_values import values
from janitor.core import JobId, LiveClusters, Status
from janitor.core.control import Control
from janitor.core.errors import ScheddError
from tests.support.faults import children, frozen
from tests.support.pool import EXECUTE_NODE, Pool, wait_for
from tests.support.ports import free_port
from tests.support.spools import names, vm_job

pytestmark = pytest.mark.by_version

HELD = "executable = /bin/true\ntransfer_executable = false\nhold = true\n"
DOUBLING = "+A0 = 1\n" + "".join(f"+A{n + 1} = A{n} + A{n}\n" for n in range(40))


def submit(pool, extra="", count=1, base=HELD):
    return JobId(*map(int, pool.submit(base + extra, count).split(".")))


def queue_of(pool, settings="", selection="true", timeout="60s"):
    text = f'[schedd]\ncondor_config = "{pool.config}"\ntimeout = "{timeout}"\n{settings}'
    return closing(ScheddQueue(config.parse(text.encode()), Control(), selection))


def configure(pool, line):
    with (pool.home / "local.conf").open("a") as local:
        local.write(f"\n{line}\n")


@contextmanager
def no_worker_stuck(pool):
    schedd = pool.schedd_pid()
    try:
        yield
        wait_for(lambda: not children(schedd), "the schedd's workers to end", 30)
    finally:
        for worker in children(schedd):
            os.kill(worker, signal.SIGKILL)


def test_a_job_with_an_expensive_ad_is_reported_and_the_others_are_swept(pool, janitor):
    costly = submit(pool, DOUBLING + '+JanitorSeries = "step-{n}"\n+JanitorKeep = A40')
    pool.job_dir(str(costly))
    _, directory, stale = vm_job(pool)
    with no_worker_stuck(pool):
        assert janitor.job(str(costly), "--commit")["skipped"] == "bad-ad"
    assert not stale & names(directory)


def test_no_query_or_edit_makes_the_schedd_expand_an_expensive_ad(tmp_path):
    barring = ["Team", "Disk", "TransferOutput", "JanitorPointers"]
    informing = ["HoldReason", "JanitorSpoolBytes", "JanitorStatus", "JanitorSerie", "Colour"]
    alternate = f'ALTERNATE_JOB_SPOOL = Disk > 0 ? "{tmp_path}" : undefined'
    rules = "[publish]\nenabled = true\n[rules.core-dumps]\nconstraint = 'Team > 0'"
    with Pool(alternate) as pool, no_worker_stuck(pool):
        ids = {name: submit(pool, DOUBLING + '+JanitorSeries = "a{n}"') for name in barring}
        ids |= {name: submit(pool, DOUBLING) for name in informing}
        elsewhere = submit(pool, "+Disk = 1")
        for name, job in ids.items():
            pool.edit(str(job), **{name: "A40"})
        with queue_of(pool, rules, "Absent =?= undefined") as queue:
            assert queue.site().named_roots == (str(tmp_path),)
            assert set(queue.elsewhere()) == {elsewhere, ids["Disk"]}
            published = {ids["JanitorSpoolBytes"], ids["JanitorStatus"]}
            assert set(queue.with_published_attributes()) == published
            jobs = queue.jobs(ids.values())
            assert [name for name, job in ids.items() if jobs[job].barred] == barring
            assert queue.recheck(ids.values(), 60) == {job: jobs[job] for job in ids.values()}
            assert len(queue.live_clusters([job.cluster for job in ids.values()]).clusters) == len(
                ids
            )
            assert queue.misspelt(ids["JanitorSerie"]) == ("JanitorSerie",)
            queue.publish("JanitorSpoolBytes", dict.fromkeys(ids.values(), 1))
            assert {job.published.size for job in queue.recheck(ids.values(), 60).values()} == {1}


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        *((v, True) for v in ("1", "-2.5", "true", "undefined", '"A40 + x"', '{"a", 1}')),
        *((v, False) for v in ("A40", "true1", "E", '{"a", A40}', "[a = A40]", "time()")),
        (r'{"\"", A40, "\""}', False),
    ],
)
def test_the_constraint_for_plain_values_rejects_references_and_calls(pool, value, plain):
    job = submit(pool, f"+Value = {value}")
    test = f"ClusterId == {job.cluster} && {values(['value', 'absent'])}"
    assert bool(pool.tool("q", "-allusers", "-constraint", test, "-af", "ProcId")) is plain


def test_misspelt_and_indirectly_named_attributes_are_found_though_queries_list_few(pool):
    slip = submit(pool, '+JanitorSerie = "a{n}"\n+JanitorKepe = 1')
    rare = submit(pool, "+JanitorKepe = 1")
    catalog = submit(pool, '+_x_catalog_mine = "shared-1"')
    pool.edit(str(catalog), CommonInputCatalogs='"mine"')
    with queue_of(pool, selection='Ownr == "Nobody" || MY.JanitorKepe') as queue:
        jobs = queue.jobs([slip, rare, catalog])
        assert jobs[slip].instructions.misspelt == ("JanitorKepe", "JanitorSerie")
        assert queue.misspelt(rare) == ("JanitorKepe",)
        assert jobs[catalog].mentions("shared-1")
        assert queue.unknown_attributes == ["Ownr"]


def test_an_owner_cannot_pose_as_another_account_by_setting_os_user(pool):
    honest, forged = submit(pool), submit(pool, '+OsUser = "root"')
    with queue_of(pool) as queue:
        jobs = queue.jobs([honest, forged])
    assert jobs[forged].owner == jobs[honest].owner != ""


def test_the_query_for_live_clusters_finds_every_cluster_in_the_queue():
    with Pool() as pool, queue_of(pool, selection="ProcId > 0") as queue:
        born = queue.live_clusters([]).queue_created
        assert queue.live_clusters([5]) == LiveClusters(0, {}, born)
        gone, thinned = submit(pool).cluster, submit(pool, count=40).cluster
        idle = HELD.replace("hold = true", "max_materialize = 1")
        factory, last = submit(pool, count=5, base=idle).cluster, submit(pool).cluster
        wait_for(lambda: pool.ad(f"{factory}.0"), "the factory's first job")
        pool.tool("hold", str(factory))  # which pauses it
        pool.tool("rm", str(gone), f"{thinned}.0", f"{thinned}.32", f"{factory}.0")
        wait_for(lambda: len(pool.tool("q", "-allusers", "-af", "ProcId").split()) == 39, "that")
        owner = pool.ad(str(last))["Owner"]

        for taker in (queue, queue.from_log("down")):
            if taker is not queue:
                pool.stop()  # The log lags a schedd that runs.
            census = taker.live_clusters([gone, thinned, factory, 99])
            assert census.highest_cluster == last
            assert {
                cluster: (job.owner, job.status, job.matches.selected)
                for cluster, job in census.clusters.items()
            } == {thinned: (owner, Status.HELD, True), factory: (owner, Status.IDLE, False)}
            assert taker.live_clusters([gone]) == LiveClusters(gone, {}, born)
            assert taker.live_clusters([]).highest_cluster == 1


def test_a_queue_keeps_its_creation_date_until_its_log_is_lost():
    before = int(time.time())
    with Pool() as pool, queue_of(pool) as queue:
        log = pool.spool / "job_queue.log"

        def born_after_restart():
            schedd = pool.schedd_pid()
            os.kill(schedd, signal.SIGKILL)
            wait_for(lambda: pool.schedd_pid() != schedd, "a new schedd")
            pool.wait_for_schedd()
            queue.refresh()
            queue.site()
            return queue.live_clusters([]).queue_created

        submit(pool)
        born, header = queue.live_clusters([]).queue_created, log.read_text().splitlines()[0]
        assert 0 < born < before
        assert born_after_restart() == born
        assert log.read_text().splitlines()[0] != header  # It was compacted.
        log.unlink()
        assert queue.live_clusters([]).queue_created == 0
        assert before <= born_after_restart() <= time.time()


def test_published_text_is_escaped_and_a_job_that_left_does_not_fail_the_other_edits(pool):
    texts = ['say "A40" or é', "ends in \\", '\\" + A40 + "', "two\nlines"]
    first = submit(pool, "+JanitorSpoolBytes = 0", len(texts))
    ids = [first._replace(proc=proc) for proc in range(len(texts))]
    left = [first._replace(proc=99), JobId(first.cluster + 99, 0)]
    with queue_of(pool) as queue:
        queue.publish("JanitorSpoolBytes", dict.fromkeys(ids + left, 2**40))
        queue.publish("JanitorStatus", dict(zip(ids, texts, strict=True)))
        jobs = queue.jobs(ids)
        assert {job.published.size for job in jobs.values()} == {2**40}
        assert [jobs[job].published.status for job in ids] == [*texts[:-1], "two\\nlines"]

        for name in ("JanitorSpoolBytes", "JanitorStatus"):
            queue.publish(name, {first: None})
        cleared = queue.jobs([first])[first]
        assert (cleared.published.size, cleared.published.status) == (None, None)
        with pytest.raises(ScheddError, match="refused to set ClusterId"):
            queue.publish("ClusterId", {first: 0})


def test_a_frozen_schedd_fails_every_call_within_its_deadline(pool):
    job = submit(pool)
    with queue_of(pool, timeout="1s") as queue, frozen(pool):
        for call in (
            lambda: queue.jobs([]),
            lambda: queue.live_clusters([1]),
            lambda: queue.publish("A", {job: 1}),
        ):
            with pytest.raises(ScheddError, match="within 1s"):
                call()


def test_a_reused_queue_object_notices_changed_ads_and_settings_and_survives_restarts(tmp_path):
    # On a fixed port, the restarted schedd has its old address but not its old sessions.
    with Pool(f"SCHEDD_ARGS = -p {free_port()}") as pool:
        plain = submit(pool, "+Period = 2")
        timed = submit(pool, "+JanitorSkip = time() % 2 == 0")

        with queue_of(pool, selection="time() % Period == 0") as queue:

            def sweep():
                queue.refresh()
                jobs = queue.jobs([plain, timed])
                return jobs[plain], jobs[timed]

            def follows_the_clock(is_even):
                jobs = sweep()
                return jobs[0].matches.selected == bool(jobs[1].barred) == is_even

            wait_for(lambda: follows_the_clock(True), "an even second")
            wait_for(lambda: follows_the_clock(False), "an odd second")

            pool.edit(str(plain), JanitorSkip="true")
            assert sweep()[0].barred
            configure(pool, f'ALTERNATE_JOB_SPOOL = "{tmp_path}"')
            assert sweep()[0].matches.alternate_root == str(tmp_path)

            queue.publish("JanitorSpoolBytes", {plain: 1})
            schedd = pool.schedd_pid()
            os.kill(schedd, signal.SIGKILL)
            wait_for(lambda: pool.schedd_pid() != schedd, "a new schedd")
            pool.wait_for_schedd()
            assert sweep()[0].barred
            queue.publish("JanitorSpoolBytes", {plain: 2})

            (child,) = _workers()
            os.kill(child, signal.SIGKILL)
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
            assert sweep()[0].barred


def _workers():
    for pid in children(os.getpid()):
        if b"janitor.condor.worker" in Path(f"/proc/{pid}/cmdline").read_bytes():
            yield pid


def test_the_queue_log_gives_the_same_jobs_as_the_schedd_but_cannot_confirm_a_move():
    with Pool() as pool:
        ids = [
            submit(pool, '+JanitorSeries = {"a{n}", "b{n}"}\noutput = back\\slash'),
            submit(pool, '+Team = Base + 1\n+Base = 1\n+JanitorStatus = "say \\"é\\""'),
        ]
        settings = "[policy]\nconstraint = 'Team == 2'"
        with queue_of(pool, settings, "Ownr || true") as queue:
            queue.publish("JanitorStatus", {ids[0]: 'a \\" and a last \\'})
            told = queue.jobs(ids)
            pool.stop()
            logged = queue.from_log("down")
            assert logged.jobs([*ids, JobId(99, 0)]) == told
            assert (logged.is_whole, logged.notices) == (True, ["down"])
            assert (logged.live, logged.unknown_attributes) == (None, ["Ownr"])

        log = pool.spool / "job_queue.log"
        with log.open("a") as stream:
            stream.write(f"garbage\n103 {ids[0]} JanitorKeep (((\n")
        with queue_of(pool, settings) as queue:
            logged = queue.from_log("down")
            jobs = logged.jobs(ids)
            assert (logged.is_whole, len(logged.notices)) == (False, 3)
            assert (jobs[ids[0]].barred.cause, jobs[ids[1]]) == ("bad-series", told[ids[1]])

        log.unlink()
        with queue_of(pool) as queue:
            logged = queue.from_log("down")
            assert (logged.jobs(ids), logged.is_whole, logged.source) == ({}, False, "disk")
            assert "job_queue.log" in logged.notices[1]


def test_a_job_counts_as_executing_only_once_its_current_run_executes():
    with Pool(EXECUTE_NODE) as pool, queue_of(pool) as queue:
        hook, go = pool.home / "hook", pool.home / "go"
        hook.write_text(f"#!/bin/sh\ncat >/dev/null\nuntil [ -e {go} ]; do sleep 0.1; done\n")
        hook.chmod(0o755)
        configure(pool, f"SHADOW_JOB_HOOK_KEYWORD = T\nT_HOOK_SHADOW_PREPARE_JOB = {hook}")
        small = "request_memory = 32\nrequest_disk = 1024\nshould_transfer_files = YES\n"
        job = submit(pool, small, base="executable = /bin/sleep\narguments = 600\n")

        def now(wanted, what):
            return wait_for(lambda: wanted(j := queue.recheck([job], 20)[job]) and j, what)

        for run in (1, 2):
            assert not now(lambda j, run=run: j.run.starts == run, "the shadow").run.executing
            go.touch()
            assert now(lambda j: j.run.executing, "execution").run.reconnected == 0
            go.unlink()
            if run == 1:
                pool.tool("vacate_job", str(job))

        ad = pool.ad(str(job))
        last_end = ad["JobLastStartDate"] + ad["LastRemoteWallClockTime"]
        assert ad["JobStartDate"] <= last_end <= ad["JobCurrentStartDate"]

        go.touch()
        shadow_born = wait_for(lambda: pool.ad(str(job)).get("ShadowBday"), "the shadow")
        wait_for(lambda: time.time() >= shadow_born + 1, "a second in which a new one is born")
        os.kill(pool.schedd_pid(), signal.SIGKILL)
        wait_for(lambda: "reconnect" in (pool.home / "log/ShadowLog").read_text().lower(), "that")
        assert now(lambda j: j.run.reconnected > j.run.started, "the reconnect").run.executing


def test_a_job_submitted_with_spool_is_known_to_work_in_its_spool_directory(pool):
    text = f"{HELD.replace('hold = true', '')}queue\n"
    job = pool.tool("submit", "-terse", "-spool", "-", as_owner=True, input=text).split()[0]
    spooled, ordinary = JobId(*map(int, job.split("."))), submit(pool)
    with queue_of(pool) as queue:
        jobs = queue.jobs([spooled, ordinary])
    assert (jobs[spooled].in_spool, jobs[ordinary].in_spool) == (True, False)
