"""Each lever's printed lines, run on a real schedd, free what `janitor advise` said."""

import os

import pytest

from tests.support import second_schedd, spools
from tests.support.full_volumes import fill_up, pool_on, used
from tests.support.janitor import Janitor
from tests.support.limits import fragment
from tests.support.reports import apply, levers_of, shell
from tests.support.spools import CORE, ago, write

pytestmark = pytest.mark.root

MB = 10**6
CEILING = 'limits.job = "1GB"'


@pytest.fixture
def pool():
    with pool_on("size=200m", fragment(CEILING)) as pool:
        yield pool


@pytest.fixture
def janitor(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    janitor.configure(CEILING)
    return janitor


def warnings(janitor):
    return [each for each in janitor.json("check")["checks"] if each["status"] != "ok"]


def in_jobs(pool):
    files = (path for level in pool.spool.glob("[0-9]*") for path in level.rglob("*"))
    return sum(path.stat().st_blocks * 512 for path in files if path.is_file())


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
    assert ["is missing" in w["detail"] for w in warnings(janitor) if w not in before] == [True]

    size, lever = in_jobs(pool), levers["deleted-by-job"]
    janitor.configure(settings + lever["apply"])
    for command in lever["then"]:
        shell(pool, janitor, command)
    assert size - in_jobs(pool) == lever["allocated_bytes"] >= 2 * MB
    assert (warnings(janitor), spools.quarantined(pool.spool)) == (before, [])
