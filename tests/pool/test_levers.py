"""Each lever's printed lines, run on a real schedd, free what `janitor advise` said."""

import json
import os
import re
import time
from datetime import datetime

import pytest

from tests.support import spools
from tests.support.full_volumes import fill_up, pool_on, used
from tests.support.janitor import Janitor
from tests.support.limits import NEVER_RUNS, fragment
from tests.support.pool import OTHER_OWNER, OWNER, wait_for
from tests.support.reports import levers_of, shell
from tests.support.spools import CORE, ago, write

pytestmark = pytest.mark.root

MB, DAY = 10**6, 86400
CEILING = 'limits.job = "1GB"'
STAYS = "leave_in_queue = true"
# The site's own rule is under a key that beats the plain one.
SITE_RULE = "SCHEDD.SYSTEM_PERIODIC_REMOVE_NAMES = Site\nSYSTEM_PERIODIC_REMOVE_Site = Marker\n"


@pytest.fixture
def pool():
    with pool_on("size=200m", fragment(CEILING) + SITE_RULE) as pool:
        yield pool


@pytest.fixture
def janitor(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    janitor.configure(CEILING)
    return janitor


def job_in(pool, state, days, extra="", size=2 * MB, account=OWNER, flags=()):
    text = f"{NEVER_RUNS}{extra}\nqueue\n"
    job = pool.tool("submit", "-terse", *flags, "-", as_owner=account, input=text).split()[0]
    wait_for(lambda: pool.ad(job)["JobStatus"] == 1, "the job to be idle")
    if size:
        write(pool.job_dir(job) / "data", bytes(size))
    if state == "completed":
        pool.edit(job, CompletionDate=int(time.time()), JobStatus=4)
    else:
        pool.tool({"held": "hold", "removed": "rm"}[state], job)
    pool.edit(job, EnteredCurrentStatus=int(time.time() - days * DAY))
    return job


def queued(pool):
    return set(pool.tool("q", "-allusers", "-af:j", "Cmd").split()[::2])


def after_periodic_rules(pool):
    """A job that only the site's own rule removes shows that all jobs were tested since."""
    for _ in range(2):
        marker = pool.submit(f"{NEVER_RUNS}+Marker = true")
        wait_for(lambda job=marker: not pool.ad(job), "the site's own rule")
    return queued(pool)


def apply(pool, janitor, lever):
    if re.match(r"[\w.]+ = ", lever["apply"]):
        with (pool.home / "local.conf").open("a") as configuration:
            configuration.write(f"\n{lever['apply']}\n")
    else:
        shell(pool, janitor, lever["apply"])
    for command in lever["then"]:
        shell(pool, janitor, command)


def warnings(janitor):
    return [each for each in janitor.json("check")["checks"] if each["status"] != "ok"]


def in_jobs(pool):
    files = (path for level in pool.spool.glob("[0-9]*") for path in level.rglob("*"))
    return sum(path.stat().st_blocks * 512 for path in files if path.is_file())


def old_jobs(pool):
    """For each lever, the jobs that it should take."""
    return {
        "removed": {job_in(pool, "removed", 0, STAYS, account=a) for a in (OWNER, OTHER_OWNER)},
        "completed": {
            job_in(pool, "completed", 8, STAYS, account=OTHER_OWNER),
            job_in(pool, "completed", 8, flags=["-spool"]),
        },
        "held": {
            job_in(pool, "held", 15),
            job_in(pool, "held", 15, STAYS),
            job_in(pool, "held", 15, "leave_in_queue = JobStatus == 4 && true || JobStatus == 3"),
            job_in(pool, "held", 15, size=0, account=OTHER_OWNER),
        },
    }


def test_each_removal_lever_frees_its_price_also_from_jobs_that_stay_in_the_queue(pool, janitor):
    taken = old_jobs(pool)
    young = {job_in(pool, "held", 13, STAYS), job_in(pool, "completed", 6, STAYS)}
    routed = job_in(pool, "completed", 8, f'{STAYS}\n+Managed = "External"')
    before, left = warnings(janitor), queued(pool)
    levers = levers_of(janitor.json("advise"))
    assert list(levers)[-4:] == ["history", "removed", "completed", "held"]
    assert f"leaves out 1 job, such as {routed}" in levers["completed"]["effect"]
    assert "forcex" not in str(levers)

    for key, jobs in taken.items():
        lever, size = levers[key], in_jobs(pool)
        assert re.search("deletes? (their|the jobs') files at once", lever["effect"])
        apply(pool, janitor, lever)
        left -= jobs
        wait_for(lambda left=left: queued(pool) == left, f"the {key} jobs to leave")
        assert size - in_jobs(pool) == lever["allocated_bytes"] >= 4 * MB
        assert warnings(janitor) == before

    assert after_periodic_rules(pool) == {*young, routed}
    assert [pool.ad(job)["LeaveJobInQueue"] for job in young] == [True, True]


def test_lines_with_notice_free_nothing_before_the_date_and_only_todays_jobs_after(pool, janitor):
    taken = old_jobs(pool)
    released = job_in(pool, "held", 15, STAYS)
    before, in_old_jobs = warnings(janitor), in_jobs(pool)
    # This job is too young today, but will be old enough by the date.
    spared = job_in(pool, "held", 14 - 30 / DAY, size=0)
    undated, postdated = job_in(pool, "held", 15, size=0), job_in(pool, "removed", -9, STAYS, 0)
    pool.edit(undated, EnteredCurrentStatus=0)
    factory = pool.submit(f"{NEVER_RUNS}hold = true\nmax_materialize = 1", count=3).split(".")[0]
    wait_for(lambda: pool.ad(f"{factory}.0"), "the first job of the factory")
    pool.edit(f"{factory}.0", EnteredCurrentStatus=int(time.time()) - 15 * DAY)
    everyone, size = queued(pool), in_jobs(pool)

    week = levers_of(janitor.json("advise", "--notice", "7d"))
    for key in taken:
        apply(pool, janitor, week[key])
    assert (after_periodic_rules(pool), in_jobs(pool)) == (everyone, size)
    assert warnings(janitor) == before

    notes = {note["owner"]: note["command"] for note in week["held"]["notes"]}
    assert notes.keys() == {OWNER.pw_name, OTHER_OWNER.pw_name}
    date = datetime.fromisoformat(notes[OWNER.pw_name].split()[-1]).timestamp()
    assert abs(date - time.time() - 7 * DAY) < 600
    assert (
        f"janitor usage --owner {OWNER.pw_name} " in janitor.run("advise", "--notice", "7d").stdout
    )
    note = " ".join(shell(pool, janitor, notes[OWNER.pw_name]).split())
    assert f"will be removed on {time.strftime('%Y-%m-%d %H:%M', time.localtime(date))}" in note
    assert f"Job {released}, held" in note
    assert "will be removed on" in shell(pool, janitor, notes[OTHER_OWNER.pw_name])

    # The same lines, with their date moved into the past, show what happens in a week.
    pool.tool("release", released)
    pool.tool("rm", released)
    late = job_in(pool, "removed", 0, STAYS, size=0)
    wait_for(lambda: time.time() - pool.ad(spared)["EnteredCurrentStatus"] > 14 * DAY, "its age")
    for key in taken:
        moved = json.loads(json.dumps(week[key]).replace(str(int(date)), str(int(date) - 7 * DAY)))
        apply(pool, janitor, moved)
    staying = {spared, released, late, undated, postdated, f"{factory}.0"}
    wait_for(lambda: queued(pool) == staying, "the listed jobs to leave")
    assert after_periodic_rules(pool) == staying
    price = sum(week[key]["allocated_bytes"] for key in taken)
    assert price == in_old_jobs  # It included the job that was then released.


def test_the_history_lever_frees_its_price_and_sets_the_bound(tmp_path):
    with pool_on("size=200m", "MAX_HISTORY_ROTATIONS = 900\nMAX_HISTORY_LOG = 20000") as pool:
        janitor = Janitor(pool, tmp_path)
        for day in range(1, 29):
            write(pool.spool / f"history.202601{day:02}T120000", bytes(MB))
        shown, lever = janitor.run("advise").stdout, levers_of(janitor.json("advise"))["history"]
        assert "MAX_HISTORY_ROTATIONS = 2" in shown
        assert "MAX_HISTORY_ROTATIONS limit its size" in " ".join(
            janitor.run("usage").stdout.split()
        )
        before, size = warnings(janitor), used(pool.volume)
        cut_off = int(lever["preview"].rpartition("@")[2])
        wait_for(lambda: time.time() > cut_off + 0.1, "a later second")
        later = write(pool.spool / "history.20260201T120000", b"")

        apply(pool, janitor, lever)

        assert lever["bytes"] == 26 * MB
        assert abs(size - used(pool.volume) - lever["allocated_bytes"]) < 50_000
        assert later.exists()
        assert warnings(janitor) == before
        pool.submit(f"{NEVER_RUNS}hold = true", count=30)
        pool.clear()
        wait_for(lambda: not list(pool.spool.glob("history.202601*")), "HTCondor to keep the bound")


@pytest.mark.parametrize("key", ["sweep", "core-dumps"])
def test_on_a_full_volume_a_sweeps_lever_deletes_and_frees_its_price(tmp_path, key):
    # With its log elsewhere, the schedd outlives the full volume.
    with pool_on("size=50m", "JOB_QUEUE_LOG = @HOME@/spool/job_queue.log") as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(max_jobs_per_sweep=2)
        for _ in range(3):
            if key == "sweep":
                write(spools.vm_job(pool)[1] / "vmold000_condor.vmem", bytes(3 * MB), ago(30))
            else:
                write(spools.core_job(pool)[1] / "core.1", CORE.ljust(3 * MB), ago(39))
        spools.orphan_job(pool)
        assert levers_of(janitor.json("advise"))[key]["undo"]
        fill_up(pool.volume / "filler")
        size, levers = in_jobs(pool), levers_of(janitor.json("advise"))
        lever = levers[key]
        assert not lever["undo"]
        assert "too full for the quarantine, so the sweep deletes" in lever["effect"]
        assert "--delete" not in str(levers["orphans"])
        assert (levers["orphans"]["bytes"], levers["orphans"]["needs_room_bytes"]) == (0, 8)

        if key == "sweep":
            shell(pool, janitor, lever["apply"])
        else:
            janitor.configure(lever["apply"], max_jobs_per_sweep=2)
        for command in lever["then"]:
            shell(pool, janitor, command)

        assert size - in_jobs(pool) == lever["allocated_bytes"] >= 9 * MB
        assert spools.quarantined(pool.spool) == []


def test_the_reserve_and_deleted_by_job_levers_free_their_prices(pool, janitor):
    settings = f'{CEILING}\nreserve.size = "8MB"\n'
    janitor.configure(settings)
    janitor.run("--commit")
    job, directory = spools.vanilla_job(pool, "checkpoint_exit_code = 85")
    spools.uploads_without_old_steps(pool, job, directory, MB)
    before, levers = warnings(janitor), levers_of(janitor.json("advise"))

    size = used(pool.volume)
    apply(pool, janitor, levers["reserve"])
    assert abs(size - used(pool.volume) - levers["reserve"]["allocated_bytes"]) < 50_000
    assert warnings(janitor) == before
    os.utime(janitor.state_dir / "reserve-released", (ago(25), ago(25)))
    assert "is missing" in warnings(janitor)[0]["detail"]

    size, lever = in_jobs(pool), levers["deleted-by-job"]
    janitor.configure(settings + lever["apply"])
    for command in lever["then"]:
        shell(pool, janitor, command)
    assert size - in_jobs(pool) == lever["allocated_bytes"] >= 2 * MB
    assert (warnings(janitor), spools.quarantined(pool.spool)) == (before, [])
