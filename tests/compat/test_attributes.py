"""The job attributes that a release read or wrote mean today what they meant then."""

import re
import time

import pytest

from tests.compat.releases import RELEASES, released_janitor, releases_from
from tests.support import spools
from tests.support.pool import wait_for
from tests.support.spools import ago, write

PUBLISH = '[publish]\nenabled = true\nmin_size = "10kB"'


def verdicts(janitor):
    return {job["id"]: (job["skipped"], sorted(job["remove"])) for job in janitor.json()["jobs"]}


@pytest.mark.parametrize("version", RELEASES)
def test_series_and_skip_attributes_give_the_same_plan_as_in_each_release(version, pool, janitor):
    cases = {
        "": (None, ["step-1", "step-2"]),
        "+JanitorKeep = 3": (None, ["step-1"]),
        '+JanitorPointers = "best"': (None, ["step-2"]),
        "+JanitorSkip = true": ("opted-out", []),
        '+JanitorKeep = "many"': ("bad-series", []),
    }
    expected = {}
    for line, verdict in cases.items():
        job, directory, _ = spools.series_job(pool, line)
        write(directory / "best", "step-1")
        expected[job] = verdict
    assert verdicts(released_janitor(version, pool, janitor.home)) == expected
    assert verdicts(janitor) == expected


def jobs_that_deleted_a_file(pool, *lines):
    """Held jobs whose latest checkpoint came with `new` and without `old`."""
    jobs = [spools.vanilla_job(pool, f"checkpoint_exit_code = 85\n{line}") for line in lines]
    for _, directory in jobs:
        write(directory / "old", when=ago(1))
    # No ctime can be set, so the upload must really begin after those files were written.
    upload = int(time.time()) + 1
    wait_for(lambda: time.time() > upload + 0.1, "the next second")
    for job, directory in jobs:
        write(directory / "new", when=upload)
        dates = {"TransferOutStarted": upload, "TransferOutFinished": upload}
        pool.edit(job, JobCurrentStartDate=str(int(ago(2))), **{k: str(dates[k]) for k in dates})
    return [job for job, _ in jobs]


@pytest.mark.parametrize("version", releases_from("1.1.0"))
def test_janitor_drop_deleted_overrides_the_site(version, pool, janitor):
    asks, refuses, silent = jobs_that_deleted_a_file(
        pool, "+JanitorDropDeleted = true", "+JanitorDropDeleted = false", ""
    )
    old = released_janitor(version, pool, janitor.home)
    for enabled, swept in (("false", [asks]), ("true", [asks, silent])):
        janitor.configure(f"rules.deleted-by-job.enabled = {enabled}")
        for each in (old, janitor):
            taken = {job: names for job, (_, names) in verdicts(each).items() if names}
            assert refuses not in taken
            assert taken == {job: ["old"] for job in swept}


def settings_in(janitor, fragment):
    """Each statement. Of the ceiling's lines only the names count, as those were corrected."""
    text = janitor.run("fragment", *fragment.split()).stdout.replace("\\\n", "")
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    the_rest = r"(JanitorCeiling\w* =|JanitorSpoolBytes JanitorStatus).*"
    return {" ".join(re.sub(the_rest, r"\1", line).split()) for line in lines}


@pytest.mark.parametrize("version", releases_from("1.1.0"))
@pytest.mark.parametrize(
    ("fragment", "example"),
    [
        ("submit", "JanitorDropDeleted = true"),
        ("ceiling --max 1GB", "SYSTEM_PERIODIC_HOLD_JanitorCeiling_REASON ="),
        ("preen", "VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) janitor-quarantine"),
    ],
)
def test_a_config_fragment_still_has_every_setting_that_a_release_printed(
    version, pool, janitor, fragment, example
):
    then = settings_in(released_janitor(version, pool, janitor.home), fragment)
    assert example in then
    assert then - settings_in(janitor, fragment) == set()


def published(pool, job):
    ad = pool.ad(job)
    return {name: ad[name] for name in ad if name.startswith("Janitor") and name != "JanitorSeries"}


@pytest.mark.parametrize("version", releases_from("1.1.0"))
@pytest.mark.parametrize(("action", "word"), [("quarantine", "quarantined"), ("delete", "deleted")])
def test_job_ads_get_the_same_size_and_status_as_in_each_release(
    version, pool, janitor, action, word
):
    old = released_janitor(version, pool, janitor.home)
    janitor.configure(PUBLISH, action=action)
    written = {}
    for each in (old, janitor):
        job, directory, _ = spools.series_job(pool)
        write(directory / "input", size=123_456)
        each.run("--commit")
        written[job] = published(pool, job)
    (first, then), (_, now) = written.items()
    assert then.keys() == {"JanitorSpoolBytes", "JanitorStatus"} <= now.keys()
    assert then["JanitorSpoolBytes"] == now["JanitorSpoolBytes"] == 123_480
    # The ad is the only record of a deletion, so today's sweep must understand the old status.
    for ad in (then, now, published(pool, first)):
        assert ad["JanitorStatus"].startswith(f"janitor {word} step-1 ")
