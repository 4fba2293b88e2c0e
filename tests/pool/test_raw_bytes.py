"""Real ads that hold bytes which are not UTF-8, such as a name in Latin-1."""

import json
import os
import time

import pytest

from tests.support import spools
from tests.support.reports import levers_of
from tests.support.spools import ago, names, write

pytestmark = pytest.mark.by_version

RESULT = os.fsdecode(b"r\xe9sultat")
PUBLISH = '[publish]\nenabled = true\nmin_size = "10kB"'


def latin_job(pool, stem=RESULT, **attributes):
    """Of its five numbered files, the series would take three."""
    job, directory = spools.vanilla_job(pool, '+JanitorSeries = "*-{n}"')
    for step in range(1, 6):
        write(directory / f"{stem}-{step}", when=ago(10 - step))
    pool.edit(job, **attributes)
    return job, directory


@pytest.mark.parametrize(
    ("attribute", "value"),
    [
        ("Out", f'"{RESULT}-1"'),
        ("TransferInput", f'"a, /data/{RESULT}-1"'),
        ("Out", f'strcat("{RESULT}", "-1")'),
    ],
    ids=["plain", "list", "expression"],
)
def test_a_job_with_latin_1_in_its_ad_is_swept_and_the_file_that_it_names_stays(
    pool, janitor, attribute, value
):
    job, directory = latin_job(pool, **{attribute: value})
    assert janitor.job(job, "--commit")["skipped"] is None
    assert names(directory) == {f"{RESULT}-{step}" for step in (1, 4, 5)}


def test_a_name_in_shift_jis_is_protected_though_it_contains_a_backslash(pool, janitor):
    stem = os.fsdecode(b"\x95\x5c")
    job, directory = latin_job(pool, stem, TransferInput=f'"{stem}-1"')
    janitor.run("--commit", "--job", job)
    assert names(directory) == {f"{stem}-{step}" for step in (1, 4, 5)}


@pytest.mark.parametrize("stem", [RESULT, "résultat"], ids=["latin-1", "utf-8"])
def test_a_name_is_protected_on_a_host_whose_locale_is_not_utf_8(pool, janitor, stem):
    job, directory = latin_job(pool, stem, Out=f'"{stem}-1"', JanitorPointers=f'"{stem}"')
    write(directory / stem, os.fsencode(f"{stem}-2"), ago(9))
    janitor.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    janitor.run("--commit", "--json", "--job", job)
    assert names(directory) == {stem} | {f"{stem}-{step}" for step in (1, 2, 4, 5)}


def test_a_job_with_latin_1_in_its_ad_does_not_stop_the_search_for_orphans(pool, janitor):
    job, _ = latin_job(pool, Out=f'"{RESULT}"')
    orphan = f"{job.partition('.')[0]}.1"
    write(pool.job_dir(orphan) / "state", when=ago(100))
    janitor.configure("rules.orphans.enabled = true")
    assert janitor.job(orphan, "--commit")["remove"]


def test_the_queue_log_and_saved_ads_with_latin_1_give_the_same_plan_as_the_schedd(
    pool, janitor, tmp_path
):
    job, _ = latin_job(pool, Out=f'"{RESULT}-1"', HoldReason=f'"{RESULT}"')
    live = janitor.json("explain", job)["generations"]
    assert [found["verdict"] for found in live].count("remove") == 2
    for style in ("-long", "-json"):
        text = pool.tool("q", "-allusers", style, errors="surrogateescape")
        (tmp_path / "ads").write_bytes(os.fsencode(text))
        saved = janitor.job(job, "--spool", pool.spool, "--ads", tmp_path / "ads")
        assert saved["generations"] == live
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "nowhere")
    logged = janitor.json("explain", job)
    assert (logged["source"], logged["generations"]) == ("queue-log", live)


def test_a_job_with_latin_1_in_its_ad_has_its_size_published_and_counts_in_advise(pool, janitor):
    job, directory = spools.vanilla_job(pool)
    long_ago = int(time.time()) - 30 * 24 * spools.HOUR
    pool.edit(job, HoldReason=f'"{RESULT}"', EnteredCurrentStatus=long_ago)
    janitor.configure(PUBLISH)
    for size in (100_000, 100_000, 20_000):
        write(directory / "data", size=size)
        janitor.run("--commit")
        assert json.loads(pool.tool("q", job, "-af", "JanitorSpoolBytes")) == size
    pool.edit(job, Flushed="true")  # The schedd writes its log out with this one.
    log = (pool.spool / "job_queue.log").read_bytes()  # It has earlier tests' jobs too.
    assert log.count(f" {job} JanitorSpoolBytes 100000".encode()) == 1
    held = levers_of(janitor.json("advise"))["held"]
    assert (held["jobs"], held["bytes"]) == (1, 20_000)
