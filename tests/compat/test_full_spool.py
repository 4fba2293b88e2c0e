"""The limits, the ceiling, the reserve and the reports of causes, which came with release 1.2.0."""

import time

import pytest

from tests.compat import recorder
from tests.compat.promises import assert_kept, checked_janitor, documents, keys_and_codes
from tests.compat.test_interface import metrics_of
from tests.support import limits, spools
from tests.support.full_volumes import pool_on, small_volume, stop_schedd
from tests.support.janitor import Janitor
from tests.support.limits import EVALUATE_OFTEN, MB, READ_OFTEN
from tests.support.pool import Pool, wait_for
from tests.support.reports import ADMINISTERED
from tests.support.spools import ago, write

pytestmark = pytest.mark.since("1.2.0")

LIMITS = """\
limits = {owner = "1GB", keep_free = "1MB", job = "10MB", by = "AcctGroup", owners.astro = "30MB"}
reserve.size = "1MB"
quarantine.min_free = "0%"
"""
IN_GROUP = "accounting_group = astro\n"
IDLE = "hold = false\nrequirements = false\n"
HELD = 5


def pool_with(fragment):
    return Pool(ADMINISTERED + fragment + READ_OFTEN + EVALUATE_OFTEN)


def fragment_of(janitor):
    janitor.configure(LIMITS)
    return janitor.run("fragment", "all").stdout


@pytest.fixture
def pool(tmp_path):
    with pool_with(fragment_of(checked_janitor(None, tmp_path))) as pool:
        yield pool


@pytest.fixture
def checked(checked):
    checked.configure(LIMITS)
    return checked


def job_held_by_the_ceiling(pool, janitor):
    job, directory = spools.vanilla_job(pool, IDLE + IN_GROUP)
    write(directory / "data", size=11 * MB)
    limits.publish(pool, janitor)
    wait_for(lambda: pool.ad(job)["JobStatus"] == HELD, "the ceiling's hold")
    return job


def test_an_old_fragment_enforces_todays_figures_and_passes_check(version, tmp_path):
    if recorder.COMMIT:
        recorder.save("fragment-all.conf", fragment_of(recorder.ReleasedJanitor(None, tmp_path)))
    with pool_with((recorder.FIXTURES / version / "fragment-all.conf").read_text()) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(LIMITS)
        job = job_held_by_the_ceiling(pool, janitor)
        assert [each["job"] for each in janitor.json("advise")["held_by_ceiling"]] == [job]
        refusal = limits.refusal(pool, 20 * MB, IN_GROUP)
        assert "astro already uses 11.0 MB, and the limit is 30.0 MB" in refusal
        statuses = {(each["name"], each["status"]) for each in janitor.json("check")["checks"]}
        assert {("limits", "ok"), ("ceiling", "ok"), ("reserve", "ok")} <= statuses
        assert (("fragment", "warning") in statuses) == (version == "1.2.0")


def test_an_old_reserve_is_used_and_an_old_limits_file_is_replaced(pool, janitor, release):
    janitor.configure(LIMITS)
    _, directory = spools.vanilla_job(pool, IN_GROUP)
    write(directory / "data", size=MB)
    release.did("reserve-and-limits", lambda old: old.json("--commit")["errors"])
    reserve, figures = pool.spool / "janitor-reserve", pool.spool / "janitor-limits"
    written, then = reserve.stat(), figures.read_text()
    write(directory / "data", size=2 * MB)
    found = metrics_of(janitor)
    assert found["gauge janitor_reserve_bytes{directory=PATH}"] == written.st_blocks * 512
    janitor.run("--commit")
    assert (str(MB) in then, str(2 * MB) in figures.read_text()) == (True, True)
    assert reserve.stat().st_mtime_ns == written.st_mtime_ns
    assert janitor.json("reserve", "release")["freed_bytes"] == written.st_blocks * 512
    assert not reserve.exists()


def test_the_attribute_janitor_hold_after(pool, checked):
    checked.configure(LIMITS, settle="1h", interval="1h")
    settling, directory, _ = spools.series_job(pool)
    write(directory / "step-1/state", when=ago(5), size=11 * MB)
    write(directory / "step-4/state", when=time.time())
    torn, directory, _ = spools.transfer_job(pool)
    write(directory / "state", when=ago(40), size=11 * MB)
    before = int(time.time())
    checked.run("--commit")
    assert before <= pool.ad(settling)["JanitorHoldAfter"] - 6 * spools.HOUR <= time.time()
    far_off = pool.ad(torn)["JanitorHoldAfter"]
    assert far_off > ago(-10_000)
    assert_kept("hold-after-attribute", [f"With an unfinished upload: {far_off}"])


def test_metrics_of_the_limits_and_their_values(pool, checked):
    job_held_by_the_ceiling(pool, checked)
    reserve = (pool.spool / "janitor-reserve").stat()
    found = metrics_of(checked)
    expected = {
        "gauge janitor_limits_configured{}": 1,
        "gauge janitor_limits_in_force{}": 1,
        "gauge janitor_limit_bytes{owner=astro}": 30 * MB,
        "gauge janitor_limit_used_bytes{owner=astro}": 11 * MB,
        "gauge janitor_ceiling_held_jobs{}": 1,
        "gauge janitor_ceiling_releasable_jobs{}": 0,
        "gauge janitor_reserve_bytes{directory=PATH}": reserve.st_blocks * 512,
        "gauge janitor_reserve_wanted_bytes{directory=PATH}": MB,
        "gauge janitor_standby{}": 0,
    }
    assert {series: found.get(series) for series in expected} == expected
    assert "gauge janitor_reserve_needed_bytes{directory=PATH}" in found
    assert_kept("metrics-of-limits", found)


def test_json_of_the_limits_the_audit_and_their_flags(pool, checked):
    job_held_by_the_ceiling(pool, checked)
    restored, deleted = (spools.vm_job(pool)[0] for _ in range(2))
    removed, directory = spools.vanilla_job(pool, "leave_in_queue = true")
    write(directory / "result")
    pool.tool("rm", removed)
    for name in ("history.20260101T000000", "backup.tar"):
        write(pool.spool / name, when=ago(1000), size=20 * MB)
    owner = "--owner OWNER"
    usage, audit = "usage --by AcctGroup,state --sort files", f"audit {restored}"
    note = f"usage {owner} --removal-date 2099-01-01T00:00:00Z"
    advise, listing = "advise --held-for 0s --notice 7d", f"quarantine list {restored}"
    delete = f"--commit --delete --job {deleted}"
    commands = [
        *(delete, "--commit", usage, note, advise, "check", "check --config-only"),
        *(listing, f"quarantine list {owner}", audit, f"quarantine restore {restored}"),
        *(f"audit {owner} --since 1d", f"audit {deleted}", "reserve release"),
    ]
    found = keys_and_codes(documents(checked, commands))
    assert {
        f"{delete}.action = delete",
        f"{usage}.sort = files",
        f"{usage}.rows[].key = astro,held",
        f"{usage}.limits[].room_bytes number",
        f"{usage}.reserves[].wanted_bytes number",
        f"{usage}.queue_log.bytes number",
        f"{usage}.paths[].path str",
        f"{note}.note[].steps[].command str",
        *(f"{advise}.levers[].key = {key}" for key in ("reserve", "history", "removed")),
        f"{advise}.levers[].notes[].command str",
        f"{advise}.held_by_ceiling[].job str",
        "check.checks[].name = ceiling",
        f"{listing}.entries[].names[].rule = vmware",
        f"{audit}.removals[].names[].expires str",
        f"audit {deleted}.removals[].names[].state = deleted",
        f"audit {owner} --since 1d.owners[].restored_bytes number",
        "reserve release.released[].path str",
        "reserve release.room_to_start[].missing_bytes number",
    } - found == set()
    assert_kept("json-of-limits", found)


@pytest.mark.root
def test_json_of_a_full_volume_and_a_damaged_queue_log(tmp_path):
    with (
        small_volume("size=4m") as log_volume,
        pool_on("size=50m", f"JOB_QUEUE_LOG = {log_volume}/job_queue.log", ["backups"]) as pool,
    ):
        write(spools.vanilla_job(pool)[1] / "data")
        write(pool.spool / "history.20260101T000000")
        write(pool.volume / "backups/large", bytes(48 * MB))
        stop_schedd(pool)
        with (log_volume / "job_queue.log").open("a") as log:
            log.write("105 \n103 1.0 Rem105 \n103 1.0 Later 42\n106 \n")
        found = keys_and_codes(documents(checked_janitor(pool, tmp_path), ["usage", "advise"]))
    assert {
        "usage.queue_log.own_volume.free_bytes number",
        "usage.filled_from_outside[].likely_causes[].path str",
        "usage.log_damage.lines[].text str",
        "advise.by_hand.repair[].command str",
    } - found == set()
    assert_kept("json-of-a-full-volume", found)
