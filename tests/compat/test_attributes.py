"""The job attributes that a release read or wrote mean today what they meant then."""

import re
import time

import pytest

from tests.compat.releases import RELEASES, released_janitor, releases_from
from tests.compat.uploads import upload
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
    """Held jobs that sent step-1.pt to step-3.pt, each alone but for the job's list of files."""
    jobs = [spools.vanilla_job(pool, f"checkpoint_exit_code = 85\n{line}") for line in lines]

    def checkpoint(name):
        listing = f"./{name}\n./files.txt\n.\n"
        upload([directory for _, directory in jobs], {name: bytes(1000), "files.txt": listing})

    checkpoint("step-1.pt")
    checkpoint("step-2.pt")
    # The ad has whole seconds, and must show that the last upload began after the others.
    began = int(time.time()) + 1
    wait_for(lambda: time.time() > began, "the next second")
    checkpoint("step-3.pt")
    dates = {"TransferOutStarted": began, "TransferOutFinished": int(time.time())}
    for job, _ in jobs:
        pool.edit(job, JobCurrentStartDate=int(ago(2)), **dates)
    return [job for job, _ in jobs]


LISTS = '+JanitorFileList = "files.txt"'
# For each job's lines: whether it is swept if the site has the rule off, and if it has it on.
DROP_DELETED = {
    "+JanitorDropDeleted = true": (True, True),
    "+JanitorDropDeleted = false": (False, False),
    "": (False, True),
}
FILE_LIST = {
    LISTS: (True, True),
    f"{LISTS}\n+JanitorDropDeleted = false": (False, False),
    '+JanitorFileList = "never-sent.txt"': (False, False),
}


@pytest.mark.parametrize(
    ("version", "cases"),
    [
        *(pytest.param(v, DROP_DELETED, id=f"{v}-drop-deleted") for v in releases_from("1.1.0")),
        *(pytest.param(v, FILE_LIST, id=f"{v}-file-list") for v in releases_from("1.2.0")),
    ],
)
def test_an_owners_choice_of_deleted_by_job_overrides_the_site(version, pool, janitor, cases):
    jobs = dict(zip(jobs_that_deleted_a_file(pool, *cases), cases.values(), strict=True))
    old = released_janitor(version, pool, janitor.home)
    for enabled in (False, True):
        janitor.configure(f"rules.deleted-by-job.enabled = {str(enabled).lower()}")
        for each in (old, janitor):
            taken = {job: names for job, (_, names) in verdicts(each).items() if names}
            assert taken.keys() == {job for job, swept in jobs.items() if swept[enabled]}
            # A more careful rule may keep the checkpoint between these two.
            assert all("step-1.pt" in n and "step-3.pt" not in n for n in taken.values())


@pytest.mark.parametrize("version", releases_from("1.2.0"))
def test_explain_gives_the_same_file_list_and_uploads_as_in_each_release(version, pool, janitor):
    (job,) = jobs_that_deleted_a_file(pool, LISTS)
    old = released_janitor(version, pool, janitor.home)
    then, now = (each.json("explain", job) for each in (old, janitor))
    assert then["file_list"]["listed"] == ["step-3.pt"]
    assert then["file_list"]["not_listed"] == ["step-1.pt", "step-2.pt"]
    assert then["file_list"].items() <= now["file_list"].items()
    assert len(then["uploads"]) == 3
    for old_upload, new_upload in zip(then["uploads"], now["uploads"], strict=True):
        assert old_upload.items() <= new_upload.items()


def settings_in(janitor, fragment, version):
    """Each statement, without a message's wording or what was corrected after that release."""
    text = janitor.run("fragment", *fragment.split()).stdout.replace("\\\n", "")
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    corrected = "|JanitorCeiling =|JanitorSpoolBytes JanitorStatus" if version == "1.1.0" else ""
    return {" ".join(re.sub(f"(_REASON ={corrected}).*", r"\1", line).split()) for line in lines}


FRAGMENTS = [
    ("1.1.0", "submit", "JanitorDropDeleted = true"),
    ("1.1.0", "ceiling --max 1GB", "SYSTEM_PERIODIC_HOLD_JanitorCeiling_REASON ="),
    ("1.1.0", "preen", "VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) janitor-quarantine"),
    ("1.2.0", "ceiling", "SYSTEM_PERIODIC_HOLD_JanitorCeiling_SUBCODE = 5264"),
    ("1.2.0", "all", "SCHEDD_CRON_JanitorLimits_ARGS = janitor-limits"),
]


@pytest.mark.parametrize(
    ("version", "fragment", "example"),
    [(version, *case) for first, *case in FRAGMENTS for version in releases_from(first)],
)
def test_a_config_fragment_still_has_every_setting_that_a_release_printed(
    version, pool, janitor, fragment, example
):
    old = released_janitor(version, pool, janitor.home)
    if version in releases_from("1.2.0"):
        janitor.configure('limits.owner = "1GB"\nlimits.job = "10MB"')
    then = settings_in(old, fragment, version)
    assert example in then
    assert then - settings_in(janitor, fragment, version) == set()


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
