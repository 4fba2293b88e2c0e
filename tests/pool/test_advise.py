"""`janitor advise`: how much each option would free, and that its commands really free it."""

import os
import re
import time

import pytest

from janitor import rules
from tests.support import second_schedd, spools
from tests.support.full_volumes import fill_up, pool_on, used
from tests.support.janitor import Janitor
from tests.support.limits import fragment
from tests.support.pool import OWNER, Pool, wait_for
from tests.support.reports import apply, levers_of, shell
from tests.support.spools import CORE, ago, beside, write

MB = 10**6
CEILING = 'limits.job = "1GB"'
RULES = [rule.name for rule in rules.optional()]


def every_lever(pool, janitor):
    """1 MB in quarantine, and a long-held job with something for the sweep and for two rules."""
    spools.orphan_job(pool)
    job, directory = spools.vanilla_job(pool, '+JanitorSeries = "step-{n}"')
    for step in range(1, 6):
        write(directory / f"step-{step}", bytes(MB), ago(50 - step))
        if step == 3:
            janitor.run("--commit")
    for pid in (1, 2):
        write(directory / f"core.{pid}", CORE.ljust(3 * MB), ago(40 - pid))
    write(beside(directory, ".tmp") / "half", bytes(4 * MB), ago(30))
    pool.edit(job, EnteredCurrentStatus=int(time.time()) - 15 * 86400)
    return job


def test_advise_lists_its_options_in_order_and_counts_shared_bytes_once(pool, janitor):
    every_lever(pool, janitor)
    before = spools.snapshot(pool.spool / "janitor-quarantine")

    found = janitor.json("advise")

    levers = levers_of(found)
    assert list(levers) == [
        "quarantine",
        "sweep",
        *RULES,
        "history",
        "removed",
        "fetched",
        "completed",
        "held",
    ]
    assert {
        key: (lever["bytes"], lever["added_bytes"], lever["undo"])
        for key, lever in levers.items()
        if lever["bytes"]
    } == {
        "quarantine": (MB, MB, False),
        "sweep": (2 * MB, 2 * MB, True),
        "core-dumps": (3 * MB, 3 * MB, True),
        "dead-transfers": (4 * MB, 4 * MB, True),
        "orphans": (8, 8, True),
        "held": (14 * MB, 5 * MB, False),
    }
    assert (levers["deleted-by-job"]["undo"], levers["completed"]["undo"]) == (True, False)
    assert found["totals"]["bytes"] == 15 * MB + 8
    assert levers["held"]["owners"] == [{"owner": OWNER.pw_name, "bytes": 14 * MB}]
    assert levers_of(janitor.json("advise", "--held-for", "16d"))["held"]["jobs"] == 0
    assert spools.snapshot(pool.spool / "janitor-quarantine") == before

    enough = janitor.json("advise", "--free", "5MB")
    assert (list(levers_of(enough)), enough["enough"]) == (list(levers)[:4], True)
    brief = janitor.run("advise").stdout
    assert re.findall(r"^([\w-]+): [\d.]+ .?B", brief, re.MULTILINE) == ["quarantine"]
    assert "add `--option sweep`, or `--verbose`" in brief
    assert "condor_rm" in janitor.run("advise", "--option", "held").stdout
    assert janitor.json("advise", "--option", "held")["totals"]["bytes"] == 14 * MB
    assert "one of quarantine, sweep" in janitor.fails("advise", "--option", "all", code=2)
    shown = janitor.run("advise", "--free", "1GB", "--verbose").stdout
    assert "less than the 1.0 GB" in shown
    assert "[rules.core-dumps] in janitor's configuration, set:\n    enabled = true\n" in shown


def test_each_janitor_command_or_setting_that_is_advised_frees_the_stated_bytes(pool, janitor):
    every_lever(pool, janitor)
    keys = ""

    def in_spool():
        levels = [*pool.spool.glob("[0-9]*"), *pool.spool.glob("janitor-quarantine/*/files")]
        return sum(size for level in levels for _, size, *_ in spools.snapshot(level).values())

    left = in_spool()
    for lever in [lever for lever in janitor.json("advise")["levers"][:-3] if lever["bytes"]]:
        if lever["key"] in RULES:
            keys += lever["apply"] + "\n"
            janitor.configure(keys)
        else:
            shell(pool, janitor, lever["apply"])
        for command in lever["then"]:
            shell(pool, janitor, command)
        left -= lever["added_bytes"]
        assert in_spool() == left, lever["key"]
        assert {each["status"] for each in janitor.json("check")["checks"]} == {"ok"}
    assert left == 5 * MB


def test_only_the_option_orphans_purges_orphans(pool, janitor):
    def with_orphans():
        levers = janitor.json("advise")["levers"]
        purging = [each["key"] for each in levers if "--orphans" in str(each["then"])]
        return purging, [each["key"] for each in levers if each["bytes"]]

    spools.orphan_job(pool)
    assert with_orphans() == (["orphans"], ["orphans"])
    janitor.configure("rules.orphans.enabled = true")
    assert with_orphans() == (["orphans"], ["orphans"])
    janitor.run("--commit")
    janitor.configure()
    assert with_orphans() == (["orphans"], ["orphans"])


def test_a_sparse_file_does_not_count_towards_the_target_of_advise_free(pool, janitor):
    spools.reported_job(pool)
    found = janitor.json("advise", "--free", "1GB")
    assert (found["totals"]["bytes"], found["enough"]) == (10_058_288_412, False)


@pytest.mark.by_version
def test_printed_commands_go_to_the_schedd_that_the_report_is_about(
    pool, janitor, tmp_path_factory
):
    with Pool() as second:
        ours, _ = spools.vanilla_job(pool)
        job, directory = spools.vanilla_job(second)
        write(directory / "data")
        further = Janitor(pool, tmp_path_factory.mktemp("further"))
        further.configure(condor_config=second.config)
        flags = "--config", further.config_file
        (item,) = janitor.json("usage", "--owner", OWNER.pw_name, *flags)["note"]

        shell(pool, janitor, item["steps"][-1]["command"])

        wait_for(lambda: not second.ad(job), "the job to leave", 30)
        ours = [ours, spools.vanilla_job(pool)[0]]
        job, _ = spools.vanilla_job(second)
        held = levers_of(janitor.json("advise", "--held-for", "0s", *flags))["held"]
        shell(pool, janitor, held["apply"])
        wait_for(lambda: not second.ad(job), "the advised job to leave", 30)
        assert [pool.ad(each)["JobStatus"] for each in ours] == [5, 5]
        assert str(further.config_file) in janitor.json("advise", *flags)["levers"][0]["apply"]


@pytest.mark.by_version
def test_printed_commands_reach_this_schedd_although_schedd_host_names_another(pool, janitor):
    job, _ = spools.vanilla_job(pool)
    janitor.env["_CONDOR_SCHEDD_HOST"] = "other@localhost"
    lever = levers_of(janitor.json("advise", "--held-for", "0s"))["held"]
    shell(pool, janitor, lever["apply"])
    wait_for(lambda: not pool.ad(job), "the job to leave", 30)


def warnings(janitor):
    return [each for each in janitor.json("check")["checks"] if each["status"] != "ok"]


def in_jobs(pool):
    files = (path for level in pool.spool.glob("[0-9]*") for path in level.rglob("*"))
    return sum(path.stat().st_blocks * 512 for path in files if path.is_file())


@pytest.mark.root
def test_the_history_lever_deletes_what_it_previews_oldest_first_and_sets_no_limit(tmp_path):
    # The second schedd keeps its history in the first one's spool.
    two = second_schedd.settings("@VOLUME@/two") + "TWO.HISTORY = @VOLUME@/spool/history.two\n"
    with pool_on("size=200m", f"MAX_HISTORY_ROTATIONS = 900\n{two}", ["two"]) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.env["_CONDOR_SCHEDD_DAEMON_HISTORY"] = str(pool.spool / "schedd_daemon_history")

        def copies(name, month, count, size=MB):
            names = (f"{name}.2026{month:02}{day + 1:02}T120000" for day in range(count))
            return [write(pool.spool / each, bytes(size)) for each in names]

        of_daemon = copies("schedd_daemon_history", 2, 3)
        old, large = copies("history", 1, 20), copies("history", 3, 1, 25 * MB)
        staying = [*copies("history.two", 1, 4), *copies("history", 4, 1), of_daemon[-1]]
        staying.append(write(pool.spool / "history", bytes(30 * MB)))
        assert "MAX_HISTORY_ROTATIONS limit its size" in " ".join(
            janitor.run("usage").stdout.split()
        )
        assert "history.two" not in str(janitor.json("advise")["by_hand"])

        for flags, going in (
            (["--free", "4MB"], old[:4]),
            ([], [*old[4:], *of_daemon[:2], *large]),
        ):
            lever = levers_of(janitor.json("advise", *flags))["history"]
            # A copy that appears after the report stays, whatever its name.
            staying.append(write(pool.spool / f"history.2027010{len(flags)}T120000", b""))
            size = used(pool.volume)
            assert set(shell(pool, janitor, lever["preview"]).split()) == set(map(str, going))
            assert "_LOG" not in lever["apply"]

            apply(pool, janitor, lever)

            assert abs(size - used(pool.volume) - lever["allocated_bytes"]) < 50_000
            assert not any(path.exists() for path in going)
            assert all(path.exists() for path in staying)
            staying.pop().unlink()


@pytest.mark.root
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


@pytest.fixture
def small_pool():
    with pool_on("size=200m", fragment(CEILING)) as pool:
        yield pool


@pytest.mark.root
def test_the_reserve_and_deleted_by_job_levers_free_their_prices(small_pool, tmp_path):
    pool, janitor = small_pool, Janitor(small_pool, tmp_path)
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
    assert ["is missing" in w["detail"] for w in warnings(janitor) if w not in before] == [True]

    size, lever = in_jobs(pool), levers["deleted-by-job"]
    janitor.configure(settings + lever["apply"])
    for command in lever["then"]:
        shell(pool, janitor, command)
    assert size - in_jobs(pool) == lever["allocated_bytes"] >= 2 * MB
    assert (warnings(janitor), spools.quarantined(pool.spool)) == (before, [])
