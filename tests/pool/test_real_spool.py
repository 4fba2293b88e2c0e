"""Reports on a spool that real jobs made, and that the advised commands free what they say."""

import subprocess
import time
from types import SimpleNamespace

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, OWNER, Pool, wait_for
from tests.support.reports import ADMINISTERED, apply, levers_of, shell

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("real-spool")]

MB, DAY = 10**6, 86400
SETTINGS = """\
PERIODIC_EXPR_INTERVAL = 1
PERIODIC_EXPR_TIMESLICE = 1
SYSTEM_PERIODIC_REMOVE = Doomed =?= "plain"
SYSTEM_PERIODIC_REMOVE_NAMES = Site
SYSTEM_PERIODIC_REMOVE_Site = Doomed =?= "named"
"""
PROGRAM = """\
#!/bin/sh
make() { head -c "$2" /dev/urandom > "$1"; }
case $1 in
analysis)
    make fit.root 3000000; mkdir plots; make plots/mass.png 1000000; make /dev/stdout 500000 ;;
training)
    step=$(($(cat step 2>/dev/null) + 1))
    [ $step -le 5 ] || exec sleep 600
    rm -f ckpt-*.pt; make ckpt-$step.pt 1000000; echo $step > step; sleep 1.1; exit 85 ;;
simulation)
    make restart.bin 2000000; touch "$2"; exec sleep 600 ;;
workflow)
    make flow.dag.dagman.out 700000; make summary.csv 300000 ;;
esac
"""
COMMON = """\
executable = program
should_transfer_files = YES
request_disk = 1024
request_memory = 32
log = jobs.log
"""
ANALYSIS = """\
arguments = analysis
transfer_input_files = events.dat, calibration/
transfer_output_files = fit.root, plots
output = analysis.out
"""
TRAINING = "arguments = training\ncheckpoint_exit_code = 85\n"


@pytest.fixture(scope="module")
def pool():
    with Pool(EXECUTE_NODE + ADMINISTERED + SETTINGS) as pool:
        yield pool


@pytest.fixture
def janitor(pool, tmp_path):
    return Janitor(pool, tmp_path)


def spooled(pool, description):
    text = f"{COMMON}{description}\nqueue\n"
    return pool.tool("submit", "-spool", "-terse", "-", as_owner=True, input=text).split()[0]


@pytest.fixture(scope="module")
def jobs(pool):
    spools.write(pool.work / "program", PROGRAM).chmod(0o755)
    spools.write(pool.work / "events.dat", bytes(2 * MB))
    spools.write(pool.work / "calibration/table", bytes(MB))
    spools.write(pool.work / "items", "".join(f"sample-{n:040}\n" for n in range(9000)))
    started = pool.work / "started"
    jobs = SimpleNamespace(
        fetched=spooled(pool, ANALYSIS),
        abandoned=spooled(pool, f"{ANALYSIS}copy_to_spool = true"),
        pinned=spooled(pool, f"{ANALYSIS}leave_in_queue = true"),
        waiting=spooled(pool, f"{ANALYSIS}requirements = false"),
        workflow=spooled(pool, "universe = scheduler\narguments = workflow"),
        undeclared=pool.submit(COMMON + TRAINING),
        declared=pool.submit(f'{COMMON}{TRAINING}+JanitorSeries = "ckpt-{{n}}.pt"'),
        evicted=pool.submit(
            f"{COMMON}arguments = simulation {started}\nwhen_to_transfer_output = ON_EXIT_OR_EVICT"
        ),
    )
    factory = "copy_to_spool = true\nmax_idle = 1\nrequirements = false\nqueue sample from items"
    pool.tool("submit", "-", as_owner=True, input=COMMON + factory)
    for job in (jobs.fetched, jobs.abandoned, jobs.pinned, jobs.workflow):
        wait_for(lambda job=job: pool.ad(job)["JobStatus"] == 4, f"the end of {job}")
    wait_for(started.exists, "the simulation")
    pool.tool("vacate_job", jobs.evicted)
    last = {jobs.undeclared: "ckpt-5.pt", jobs.declared: "ckpt-5.pt", jobs.evicted: "restart.bin"}
    for job, name in last.items():
        wait_for((pool.job_dir(job) / name).exists, f"{name} of {job}")
    for job in (jobs.undeclared, jobs.declared):
        pool.tool("hold", job)
        wait_for(lambda job=job: "ShadowBday" not in pool.ad(job), f"the end of {job}'s run")
    return jobs


def bytes_of_jobs(pool):
    """While the schedd may be removing some."""
    command = ["find", pool.spool, "-mindepth", "2", "-type", "f", "-printf", "%s\n"]
    return sum(map(int, subprocess.run(command, capture_output=True, check=False).stdout.split()))


def test_usage_assigns_a_known_kind_to_nine_tenths_of_a_real_spool(janitor, jobs):
    found = janitor.json("usage", "--by", "job,kind")

    sizes = {tuple(row["keys"].values()): row["bytes"] for row in found["rows"]}
    unexplained = sum(size for (_, kind), size in sizes.items() if kind == "other")
    assert unexplained <= found["totals"]["bytes"] / 10
    in_megabytes = {key: round(size / MB, 1) for key, size in sizes.items() if size > MB / 10}
    assert {
        (jobs.fetched, "input"): 3,
        (jobs.fetched, "result"): 4,
        (jobs.fetched, "log"): 0.5,
        (jobs.waiting, "input"): 3,
        (jobs.workflow, "log"): 0.7,
        (jobs.workflow, "result"): 0.3,
        (jobs.undeclared, "unclaimed-checkpoint"): 5,
        (jobs.declared, "superseded"): 3,
        (jobs.declared, "current-checkpoint"): 2,
        (jobs.evicted, "unclaimed-checkpoint"): 2,
        ("(cluster 9)", "input"): 0.4,
    }.items() <= in_megabytes.items()
    assert {row["owner"] for row in found["rows"]} == {OWNER.pw_name, "(htcondor)"}


def test_explain_shows_which_upload_brought_each_file(janitor, jobs):
    found = janitor.json("explain", jobs.undeclared)
    uploads = [[name for name in u["names"] if name[:4] == "ckpt"] for u in found["uploads"]]
    assert [names for names in uploads if names] == [[f"ckpt-{n}.pt"] for n in (5, 4, 3, 2, 1)]
    (price,) = found["rules_off"]
    assert (price["rule"], price["bytes"] // MB) in [("deleted-by-job", n) for n in (2, 3)]
    assert "cannot be used for this job: it has no" in janitor.run("explain", jobs.evicted).stdout


def test_an_owner_is_told_to_fetch_results_before_removing_a_job_and_the_commands_work(
    pool, janitor, jobs
):
    (item,) = janitor.json("usage", "--owner", OWNER.pw_name, "--job", jobs.fetched)["note"]
    copy, fetch, remove = item["steps"]
    assert f"    {fetch['command']}\n" in janitor.run("usage", "--owner", OWNER.pw_name).stdout
    directory = pool.job_dir(jobs.fetched)
    assert "subdirectories (plots)" in copy["purpose"]
    assert str(directory) in copy["purpose"]

    shell(pool, janitor, fetch["command"], user=OWNER.pw_uid)
    assert (pool.work / "fit.root").stat().st_size == 3 * MB
    # HTCondor 25 lets a job go by itself once it is fetched.
    shell(pool, janitor, f"{remove['command']} || true", user=OWNER.pw_uid)

    wait_for(lambda: not directory.parent.parent.exists(), "the job to leave")


def test_the_advised_removals_free_the_stated_bytes_and_no_more(pool, janitor, jobs):
    spooling, directory = spools.vanilla_job(pool)
    spools.write(directory / "input", bytes(1000))
    pool.edit(spooling, HoldReasonCode=16)
    long_ago = int(time.time()) - 15 * DAY
    for job in (jobs.abandoned, jobs.pinned, jobs.waiting, jobs.declared, spooling):
        pool.edit(job, EnteredCurrentStatus=long_ago)
    pool.edit(jobs.undeclared, EnteredCurrentStatus=long_ago + 2 * DAY)
    levers = levers_of(janitor.json("advise"))
    assert (levers["completed"]["jobs"], levers["held"]["jobs"]) == (2, 1)
    assert levers["held"]["bytes"] - levers["held"]["added_bytes"] == levers["sweep"]["bytes"] > 0

    previewed = shell(pool, janitor, levers["held"]["preview"] + " -af:j Owner")
    assert previewed.split() == [jobs.declared, OWNER.pw_name]

    left = bytes_of_jobs(pool) - levers["held"]["bytes"]
    apply(pool, janitor, levers["held"])
    wait_for(lambda: not pool.ad(jobs.declared), "the removal of the held job")
    wait_for(lambda: bytes_of_jobs(pool) == left, "the space that was promised", 30)

    left -= levers["completed"]["bytes"]
    apply(pool, janitor, levers["completed"])
    wait_for(lambda: not pool.ad(jobs.pinned), "the completed jobs to leave")
    wait_for(lambda: bytes_of_jobs(pool) == left, "the space that was promised", 30)

    stayed = (spooling, jobs.undeclared, jobs.workflow, jobs.waiting)
    assert [pool.ad(job)["JobStatus"] for job in stayed] == [5, 5, 4, 1]
    for job, rule in ((jobs.waiting, '"plain"'), (jobs.undeclared, '"named"')):
        pool.edit(job, Doomed=rule)
        wait_for(lambda job=job: not pool.ad(job), "the site's own rule")
