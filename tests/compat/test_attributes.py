"""The job attributes that a release read, and the settings that it printed, have not changed."""

import re
import time

import pytest

from tests.compat.promises import assert_kept, checked_janitor, shape
from tests.compat.uploads import upload
from tests.support import spools
from tests.support.pool import new_second
from tests.support.spools import ago, write

DATE = re.compile(r"\d{4}-\d\d-\d\dT")


def verdicts(janitor):
    return {job["id"]: (job["skipped"], sorted(job["remove"])) for job in janitor.json()["jobs"]}


def test_series_and_skip_attributes(pool, checked):
    lines = [
        "",
        "+JanitorKeep = 3",
        '+JanitorPointers = "best"',
        "+JanitorSkip = true",
        '+JanitorKeep = "many"',
    ]
    jobs = {}
    for line in lines:
        job, directory, _ = spools.series_job(pool, line)
        write(directory / "best", "step-1")
        jobs[job] = line
    found = [
        f"A series with [{jobs[job]}]: skipped {skipped}, removes {removed}"
        for job, (skipped, removed) in verdicts(checked).items()
    ]
    assert len(found) == len(lines)
    assert_kept("series-attributes", found)


def jobs_that_deleted_a_file(pool, *lines):
    """Held jobs that sent step-1.pt to step-3.pt, each alone but for the job's list of files."""
    jobs = [spools.vanilla_job(pool, f"checkpoint_exit_code = 85\n{line}") for line in lines]

    def checkpoint(name):
        listing = f"./{name}\n./files.txt\n.\n"
        upload([directory for _, directory in jobs], {name: bytes(1000), "files.txt": listing})

    checkpoint("step-1.pt")
    checkpoint("step-2.pt")
    # The ad has whole seconds, and must show that the last upload began after the others.
    began = new_second()
    checkpoint("step-3.pt")
    dates = {"TransferOutStarted": began, "TransferOutFinished": int(time.time())}
    for job, _ in jobs:
        pool.edit(job, JobCurrentStartDate=int(ago(2)), **dates)
    return [job for job, _ in jobs]


LISTS = '+JanitorFileList = "files.txt"'
DROP_DELETED = ["+JanitorDropDeleted = true", "+JanitorDropDeleted = false", ""]
FILE_LIST = [LISTS, f"{LISTS}\n+JanitorDropDeleted = false", '+JanitorFileList = "never-sent.txt"']


@pytest.mark.parametrize(
    ("name", "cases"),
    [
        pytest.param("drop-deleted", DROP_DELETED, marks=pytest.mark.since("1.1.0")),
        pytest.param("file-list", FILE_LIST, marks=pytest.mark.since("1.2.0")),
    ],
)
def test_an_owners_choice_of_deleted_by_job_overrides_the_site(pool, checked, name, cases):
    jobs = dict(zip(jobs_that_deleted_a_file(pool, *cases), cases, strict=True))
    found = []
    for enabled in ("false", "true"):
        checked.configure(f"rules.deleted-by-job.enabled = {enabled}")
        taken = {job: names for job, (_, names) in verdicts(checked).items() if names}
        # A more careful rule may keep the checkpoint between these two.
        assert all("step-1.pt" in names and "step-3.pt" not in names for names in taken.values())
        found += [
            f"enabled = {enabled}, a job with {lines.splitlines()}: swept {job in taken}"
            for job, lines in jobs.items()
        ]
    assert_kept(f"{name}-attribute", found)


@pytest.mark.since("1.2.0")
def test_the_file_list_and_the_uploads_in_explain(pool, checked):
    (job,) = jobs_that_deleted_a_file(pool, LISTS)
    explained = checked.json("explain", job)
    assert explained["file_list"]["not_listed"] == ["step-1.pt", "step-2.pt"]
    assert len(explained["uploads"]) == 3
    parts = {f"uploads[{index}]": each for index, each in enumerate(explained["uploads"])}
    found = set()
    for path, part in (parts | {"file_list": explained["file_list"]}).items():
        found |= shape(part, path)
        found |= {f"{path}.{key} = {part[key]}" for key in part if not DATE.match(str(part[key]))}
    assert_kept("file-list-in-explain", found)


@pytest.mark.parametrize(
    ("fragment", "example"),
    [
        pytest.param(fragment, example, marks=pytest.mark.since(since), id=fragment)
        for since, fragment, example in [
            ("1.1.0", "submit", "JanitorDropDeleted = true"),
            ("1.1.0", "preen", "VALID_SPOOL_FILES = $(VALID_SPOOL_FILES) janitor-quarantine"),
            ("1.2.0", "ceiling --max 1GB", "SYSTEM_PERIODIC_HOLD_JanitorCeiling_REASON ="),
            ("1.2.0", "ceiling", "SYSTEM_PERIODIC_HOLD_JanitorCeiling_SUBCODE = 5264"),
            ("1.2.0", "all", "SCHEDD_CRON_JanitorLimits_ARGS = janitor-limits"),
        ]
    ],
)
def test_the_settings_in_a_config_fragment(tmp_path, fragment, example):
    """The wording of a message may change."""
    checked = checked_janitor(None, tmp_path)
    if fragment in ("ceiling", "all"):
        checked.configure('limits.owner = "1GB"\nlimits.job = "10MB"')
    text = checked.run("fragment", *fragment.split()).stdout.replace("\\\n", "")
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    found = {" ".join(re.sub("(_REASON =).*", r"\1", line).split()) for line in lines}
    assert example in found
    assert_kept("-".join(["fragment", *re.findall(r"\w+", fragment)]), found)
