"""The reserve, on real small volumes."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import pytest

from janitor.core.control import Control
from janitor.core.errors import JanitorError
from janitor.limits import reserve
from janitor.quarantine.session import locked
from tests.support import spools
from tests.support.faults import real_queue
from tests.support.janitor import Janitor
from tests.support.limits import (
    MB,
    NEVER_RUNS,
    ext4,
    fill,
    findings,
    fragment,
    free,
    refusal,
    wait_for_figures,
    written_in_schedd,
)
from tests.support.pool import BACKED_OFF, ME, OTHER_OWNER, OWNER, Pool, new_second, wait_for
from tests.support.reports import ADMINISTERED, levers_of, rows_of, shell

pytestmark = pytest.mark.root

TEN = '[reserve]\nsize = "10MB"\n'


@pytest.fixture
def volume(pool, janitor):
    """janitor takes this for SPOOL. The schedd and its log are elsewhere, and have no reserve.

    So `check` fails, because it finds no log.
    """
    with ext4(100 * MB) as point:
        janitor.env |= {
            "_CONDOR_SPOOL": str(point / "spool"),
            "_CONDOR_SCHEDD_ADDRESS_FILE": str(pool.spool / ".schedd_address"),
        }
        janitor.configure(TEN)
        yield point


def on_disk(volume):
    path = volume / "spool/janitor-reserve"
    return path.stat().st_blocks * 512 // MB if path.exists() else None


def test_the_service_keeps_a_reserve_of_real_blocks_and_follows_its_configuration(volume, janitor):
    before = free(volume)
    assert "is missing" in findings(janitor, "reserve", code=1)[0]
    janitor.configure(TEN, interval="1s")
    with janitor.serve() as daemon:
        daemon.wait_for("sweep")
        assert (on_disk(volume), (before - free(volume)) // MB) == (10, 10)
        assert daemon.metrics()[f"reserve_bytes{{{volume}/spool}}"] // MB == 10
        assert findings(janitor, "reserve", code=1)[0].startswith("ok")
        assert rows_of(janitor.json("usage", "--by", "kind"))["reserve"] == 10 * MB
        assert f"A reserve of 10.0 MB is set aside in {volume}/spool" in janitor.run("usage").stdout

        for toml, size in ((TEN.replace("10", "15"), 15), (TEN.replace("10", "4"), 4), ("", None)):
            janitor.configure(toml, interval="1s")
            daemon.process.send_signal(signal.SIGHUP)
            wait_for(lambda s=size: on_disk(volume) == s, f"a reserve of {size} MB")


def test_a_commit_by_hand_with_another_configuration_leaves_the_reserve(volume, janitor):
    janitor.run("--commit")
    for toml in ("", TEN.replace("10", "4")):
        janitor.configure(toml)
        janitor.run("--commit")
        assert on_disk(volume) == 10


def test_a_released_reserve_is_made_again_only_with_plenty_of_room(volume, janitor):
    janitor.run("--commit")
    ballast = volume / "neighbour/ballast"
    fill(ballast)
    advice = janitor.json("advise")
    assert advice["levers"][0]["key"] == "reserve"

    done = janitor.json("reserve", "release")

    assert done["freed_bytes"] == levers_of(advice)["reserve"]["allocated_bytes"]
    assert done["room_to_start"][0]["room_bytes"] == free(volume) >= 10 * MB
    assert advice["room_to_start"][0]["room_bytes"] == pytest.approx(free(volume), abs=20_000)
    for more, size in ((0, None), (10 * MB, None), (10 * MB, 10)):
        os.truncate(ballast, ballast.stat().st_size - more)
        janitor.run("--commit")
        assert on_disk(volume) == size
    assert free(volume) > 15 * MB


def test_what_root_has_taken_of_its_own_share_is_reported_as_missing(volume, janitor):
    janitor.configure('reserve.size = "2MB"')
    janitor.run("--commit")
    ballast = volume / "neighbour/ballast"
    fill(ballast, ME)

    (foretold,) = janitor.json("advise")["room_to_start"]
    said = " ".join(janitor.run("reserve", "release").stdout.split())

    assert (foretold["room_bytes"], free(volume)) == (0, 0)
    assert f"{volume}/spool has 0 B free" in said
    assert (
        f"{foretold['missing_bytes'] / MB:.1f} MB is still missing. The file system keeps" in said
    )
    os.truncate(ballast, ballast.stat().st_size - foretold["missing_bytes"])
    assert free(volume) == pytest.approx(foretold["needed_bytes"], abs=20_000)


def test_release_frees_the_space_beside_a_stuck_service_that_has_the_file_open(volume, janitor):
    janitor.configure(TEN, mode="commit")
    with janitor.serve() as daemon:
        daemon.wait_for("sweep")
        daemon.process.send_signal(signal.SIGSTOP)
        with (volume / "spool/janitor-reserve").open("rb"), locked(janitor.state_dir):
            fill(volume / "neighbour/ballast")
            janitor.run("reserve", "release")
            assert (on_disk(volume), free(volume) // MB) == (None, 10)
    assert "There is no reserve" in janitor.run("reserve", "release").stdout


@pytest.mark.parametrize("kind", ["file", "link", "hard link", "directory", "pipe"])
def test_something_else_under_the_reserves_name_is_never_changed(volume, janitor, kind):
    janitor.run("--commit")
    path, other = volume / "spool/janitor-reserve", volume / "neighbour/data"
    path.rename(other)
    {
        "file": lambda: path.write_text("somebody's data"),
        "link": lambda: path.symlink_to(other),
        "hard link": lambda: path.hardlink_to(other),
        "directory": lambda: spools.write(path / "data"),
        "pipe": lambda: os.mkfifo(path),
    }[kind]()
    before = spools.snapshot(volume)

    assert "Cannot release" in janitor.fails("reserve", "release", code=1)
    assert "Cannot keep the reserve" in " ".join(janitor.json("--commit")["notices"])

    assert "Cannot use" in findings(janitor, "reserve", code=1)[0]
    assert spools.snapshot(volume) == before


def test_a_copy_of_the_reserve_without_its_blocks_is_filled_again(volume, janitor):
    janitor.run("--commit")
    for size in (200, 10 * MB):
        os.truncate(volume / "spool/janitor-reserve", size)
    assert "uses only 4.1 kB of 10.0 MB" in findings(janitor, "reserve", code=1)[0]
    janitor.run("--commit")
    assert on_disk(volume) == 10


@pytest.mark.parametrize("neighbour_takes", [65 * MB, 76 * MB])
def test_making_the_reserve_stops_when_a_neighbour_fills_the_volume_meanwhile(
    volume, janitor, monkeypatch, neighbour_takes
):
    """The neighbour writes just after janitor has looked at the free space."""
    allocate, leave = os.posix_fallocate, 78 * MB - neighbour_takes

    def after_the_neighbour(*arguments):
        with contextlib.suppress(FileExistsError), (volume / "neighbour/data").open("xb") as data:
            allocate(data.fileno(), 0, os.statvfs(volume).f_bfree * 4096 - 2 * MB - leave)
        allocate(*arguments)

    monkeypatch.setattr(reserve, "_STEP", 4 * MB)
    monkeypatch.setattr(os, "posix_fallocate", after_the_neighbour)
    with real_queue(janitor) as queue, contextlib.suppress(JanitorError):
        reserve.keep_up(janitor.config, queue.site(), Control(), may_give_back=True)
    assert on_disk(volume) == (4 if leave > 4 * MB else 0)


@pytest.mark.by_version
def test_the_queues_own_volume_has_a_reserve_with_which_the_schedd_starts_again(tmp_path):
    with (
        ext4(60 * MB) as volume,
        Pool(f"JOB_QUEUE_LOG = {volume}/spool/queue.log\n{ADMINISTERED}{BACKED_OFF}") as pool,
    ):
        janitor = Janitor(pool, tmp_path)
        job = pool.submit(f'{NEVER_RUNS}+Padding = "$(Process){"x" * 2000}"', count=1000)
        janitor.configure('reserve.size = "1MB"', min_free="0%")
        small = [said for said in findings(janitor, "reserve") if "too small" in said]
        assert [f"{volume}/spool" in said for said in small] == [True]
        janitor.configure('reserve.size = "5MB"', min_free="0%")
        janitor.run("--commit")
        assert [said[:2] for said in findings(janitor, "reserve")] == ["ok", "ok"]
        fill_until_the_schedd_dies(pool, job, volume)
        janitor.run("--commit", code=1)

        advice = janitor.json("advise")
        shell(pool, janitor, f"{advice['levers'][0]['apply']} && {advice['start']}")

        assert [each["missing_bytes"] for each in advice["room_to_start"]] == [0, 0]
        pool.wait_for_schedd()
        assert len(pool.tool("q", "-allusers", "-af", "ProcId").split()) == 1000
        assert [*pool.spool.glob("janitor-reserve*"), *volume.glob("*/janitor-reserve*")] == []


def fill_until_the_schedd_dies(pool, job, volume):
    schedd = Path(f"/proc/{pool.schedd_pid()}")

    def is_dead():
        fill(volume / "neighbour/ballast")
        with contextlib.suppress(RuntimeError):
            pool.edit(job, Remark=f'"{time.time()}{"x" * 9000}"')
        return not schedd.exists()

    wait_for(is_dead, "the schedd's death", 60)
    fill(volume / "neighbour/ballast")


@pytest.mark.long
@pytest.mark.by_version
def test_limits_and_the_reserve_carry_a_small_spool_through_a_full_volume(tmp_path):
    toml = f'{TEN}[limits]\nowner = "20MB"\nkeep_free = "15%"\n'
    with ext4(200 * MB) as volume:
        pool = Pool(f"SPOOL = {volume}/spool\n{ADMINISTERED}{BACKED_OFF}{fragment(toml)}")
        pool.spool = volume / "spool"
        janitor = Janitor(pool, tmp_path)
        janitor.configure(toml)
        with pool, janitor.serve():
            wait_for(lambda: written_in_schedd(pool), "the first figures")
            said = wait_for(lambda: refusal(pool, 4 * MB) or time.sleep(2), "a refusal")
            assert f"{OWNER.pw_name} already uses" in said
            assert refusal(pool, 4 * MB, account=OTHER_OWNER) == ""
            jobs, files = queued(pool), spools.files_of_jobs(pool)

            fill_until_the_schedd_dies(pool, "1.0", volume)

            advice = janitor.run("advise").stdout
            commands = re.findall(
                r"^    (?:\w+_CONFIG=\S+ )*((?:janitor|condor_).*)", advice, re.MULTILINE
            )
            assert commands == ["janitor reserve release", "condor_on -schedd"]
            assert "That is enough." in " ".join(advice.split())
            restarted = new_second()
            for command in commands:
                shell(pool, janitor, command)
            pool.wait_for_schedd()
            assert (queued(pool), spools.files_of_jobs(pool)) == (jobs, files)

            wait_for_figures(pool, restarted)
            assert "must keep some space free" in refusal(pool, MB, account=OTHER_OWNER)
            assert on_disk(volume) is None

            (volume / "neighbour/ballast").unlink()

            wait_for(lambda: not refusal(pool, MB, account=OTHER_OWNER) or time.sleep(2), "room")
            wait_for(lambda: on_disk(volume) == 10, "a new reserve")
            assert refusal(pool, 4 * MB)


def queued(pool):
    return pool.tool("q", "-allusers", "-af:j", "Owner", "QDate")
