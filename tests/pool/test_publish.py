"""What janitor writes into real ads, and what HTCondor then does about it."""

import contextlib
import os
import re
import time

import pytest

from janitor.core.limits import CEILING_SUBCODE
from janitor.sweep import publish
from janitor.sweep.publish import sizes
from tests.support.faults import WITHOUT_PRIVILEGE, frozen
from tests.support.janitor import Janitor, samples
from tests.support.pool import EXECUTE_NODE, Pool, wait_for
from tests.support.spools import ago, series_job, vanilla_job, write

ON = '[publish]\nenabled = true\nmin_size = "10kB"'
ATTRIBUTES = ("JanitorSpoolBytes", "JanitorStatus")
CLEAR = (
    "-constraint",
    "JanitorSpoolBytes =!= undefined || JanitorStatus =!= undefined",
    "JanitorSpoolBytes=undefined",
    "JanitorStatus=undefined",
)
IDLE = "hold = false\nrequirements = false"


def published(pool, job):
    ad = pool.ad(job)
    return tuple(ad.get(name) for name in ATTRIBUTES)


def edits_of_a_commit(janitor):
    """How many edits it made, and how many it left for a later sweep."""
    path = janitor.state_dir / "metrics.prom"
    before = samples(path.read_text())["published_edits_total"] if path.exists() else 0
    janitor.run_here("--commit")
    after = samples(path.read_text())
    return after["published_edits_total"] - before, after["deferred_edits"]


def logged_edits(pool, job):
    pool.edit(job, Flushed=str(time.time_ns()))  # The schedd writes its log out with this one.
    log = (pool.spool / "job_queue.log").read_text(errors="replace")
    return re.findall(r"^103 \S+ Janitor(?:SpoolBytes|Status) .*", log, re.MULTILINE)


@pytest.mark.by_version
def test_ads_are_edited_only_by_a_commit_with_publishing_on_and_only_after_a_change(pool, janitor):
    big, directory, _ = series_job(pool)
    write(directory / "input", size=123_456)
    small, _ = vanilla_job(pool)
    janitor.configure(ON)
    janitor.run("--dry-run")
    janitor.configure()
    janitor.run("--commit")
    assert published(pool, big) == (None, None)

    janitor.configure(ON)
    janitor.run("--commit")
    size, status = published(pool, big)
    rows = janitor.json("usage", "--by", "job")["rows"]
    assert [size] == [row["bytes"] for row in rows if row["key"] == big]
    (entry,) = janitor.json("quarantine", "list")["entries"]
    assert status.startswith("janitor quarantined step-1 and 1 more (24 B)")
    assert f"until {entry['expires'][:16].replace('T', ' ')} UTC" in status
    assert published(pool, small) == (None, None)

    before = logged_edits(pool, big)
    assert len(before) >= 2
    janitor.run("--commit", env=janitor.env | {"TZ": "Asia/Tokyo"})
    assert logged_edits(pool, big) == before

    janitor.run("quarantine", "purge", "--all", "--commit")
    janitor.run("--commit")
    assert published(pool, big) == (size, None)


def test_a_size_is_written_again_when_it_changes_by_a_tenth_or_falls_while_held(pool, janitor):
    janitor.configure(ON)
    cases = [
        (IDLE, 109_000, 100_000),
        (IDLE, 111_000, 111_000),
        (IDLE, 91_000, 100_000),
        (IDLE, 89_000, 89_000),
        (IDLE, 9_999, None),
        ("", 99_999, 99_999),
        ("", 109_000, 100_000),
    ]
    jobs = [vanilla_job(pool, state) for state, _, _ in cases]
    for _, directory in jobs:
        write(directory / "data", size=100_000)
    assert edits_of_a_commit(janitor) == (len(cases), 0)
    for (_, directory), (_, size, _) in zip(jobs, cases, strict=True):
        write(directory / "data", size=size)
    janitor.run("--commit")
    assert [published(pool, job)[0] for job, _ in jobs] == [case[2] for case in cases]
    assert edits_of_a_commit(janitor) == (0, 0)


def test_a_size_or_status_that_an_owner_forged_at_submission_is_corrected(pool, janitor):
    janitor.configure(ON)
    forged = '+JanitorStatus = "janitor deleted it (1 B) at 2001-01-01 00:00 UTC."\n'
    jobs = []
    for value in ("1", "-5", '"many"', "time()", "1e5", "999999999999"):
        job, directory = vanilla_job(pool, f"{forged}+JanitorSpoolBytes = {value}")
        write(directory / "data", size=100_000)
        jobs.append(job)
    held = "executable = /bin/true\ntransfer_executable = false\nhold = true"
    no_directory = pool.submit(f"{held}\n+JanitorStatus = 7\n+JanitorSpoolBytes = 99999", 2)
    janitor.run("--commit")
    assert {published(pool, job) for job in jobs} == {(100_000, None)}
    assert published(pool, no_directory) == published(pool, no_directory[:-1] + "1") == (None, None)
    assert edits_of_a_commit(janitor) == (0, 0)


def test_a_mistake_in_a_series_declaration_is_shown_in_the_ad_until_it_is_fixed(pool, janitor):
    janitor.configure(ON)
    declarations = {
        '+JanitorSeries = "stpe-{n}"': "stpe-{n}",
        '+JanitorSeries = "step"': "{n}",
        '+JanitorSereis = "step-{n}"': "JanitorSereis",
    }
    jobs = [vanilla_job(pool, declaration) for declaration in declarations]
    for _, directory in jobs:
        write(directory / "step-1")
    janitor.run("--commit")
    for (job, _), named in zip(jobs, declarations.values(), strict=True):
        assert named in published(pool, job)[1]
    assert edits_of_a_commit(janitor) == (0, 0)
    pool.edit(jobs[0][0], JanitorSeries='"step-{n}"')
    janitor.run("--commit")
    assert published(pool, jobs[0][0]) == (None, None)


def test_a_dry_run_service_publishes_sizes_but_reports_no_removal(pool, janitor):
    job, directory, _ = series_job(pool)
    write(directory / "input", size=99_952)
    janitor.configure(ON, action="delete")
    with janitor.serve():
        wait_for(lambda: published(pool, job)[1], "the status, which is written last")
    assert published(pool, job)[0] == 100_000
    before = logged_edits(pool, job)
    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
    assert logged_edits(pool, job) == before
    assert published(pool, job)[1].startswith("janitor could remove old checkpoints, but at this")


def test_a_deletion_is_recorded_in_the_ad_and_later_sweeps_keep_the_record(pool, janitor):
    job, directory, _ = series_job(pool)
    write(directory / "input", size=100_000)
    other, _ = vanilla_job(pool, "+JanitorSpoolBytes = 1")
    janitor.configure(ON, action="delete")
    janitor.run("--commit", "--job", job)
    size, status = published(pool, job)
    assert size == 100_024
    assert status.startswith("janitor deleted step-1 and 1 more (24 B) at ")
    assert published(pool, other)[0] == 1
    janitor.run("--commit")
    assert published(pool, job) == (size, status)


def test_an_upload_in_progress_does_not_add_to_the_published_size(pool, janitor):
    job, directory = vanilla_job(pool)
    write(directory / "model", size=600_000)
    write(directory.with_name(f"{directory.name}.tmp") / "model", when=ago(0), size=600_000)
    janitor.configure(ON)
    janitor.run("--commit")
    assert published(pool, job)[0] == 600_000


def test_a_size_that_could_not_be_measured_is_not_lowered(pool, janitor):
    job, directory = vanilla_job(pool)
    write(directory / "data", size=100_000)
    janitor.configure(ON)
    janitor.run("--commit")
    directory.chmod(0)
    janitor.run("--commit", prefix=WITHOUT_PRIVILEGE, code=None)
    directory.chmod(0o700)
    assert published(pool, job)[0] == 100_000


def test_one_sweep_makes_a_limited_number_of_ad_edits_with_the_largest_jobs_first(
    pool, janitor, monkeypatch
):
    janitor.configure(ON)
    monkeypatch.setattr(sizes, "MAX_EXACT", 1)
    monkeypatch.setattr(publish, "MAX_TRANSACTIONS", 2)
    monkeypatch.setattr(publish, "MAX_EDITS", 3)
    jobs = []
    for size in (91_234, 55_900, 55_800, 55_700, 20_000):
        job, directory = vanilla_job(pool)
        write(directory / "data", size=size)
        jobs.append(job)
    assert edits_of_a_commit(janitor) == (3, 2)
    assert [published(pool, job)[0] for job in jobs] == [91_234, 55_000, 55_000, None, None]
    monkeypatch.setattr(publish, "MAX_TRANSACTIONS", 1)
    assert edits_of_a_commit(janitor) == (1, 1)
    assert edits_of_a_commit(janitor) == (1, 0)
    assert edits_of_a_commit(janitor) == (0, 0)


def test_a_rounded_size_stays_on_its_own_side_of_the_ceiling(pool, janitor, monkeypatch):
    janitor.configure('limits.job = "55500B"')
    monkeypatch.setattr(sizes, "MAX_EXACT", 0)
    jobs = [vanilla_job(pool) for _ in range(2)]
    for (_, directory), size in zip(jobs, (55_501, 55_500), strict=True):
        write(directory / "data", size=size)
    janitor.run_here("--commit")
    assert [published(pool, job)[0] for job, _ in jobs] == [55_501, None]


def test_a_failed_ad_edit_does_not_fail_the_sweep(pool, janitor, monkeypatch):
    job, _, _ = series_job(pool)
    janitor.configure(ON, timeout="3s")

    def publish_to_a_frozen_schedd(*arguments, real=publish.publish):
        with frozen(pool):
            return real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(publish, "publish", publish_to_a_frozen_schedd)
        (notice,) = janitor.json_here("--commit")["notices"]
    janitor.configure(ON)
    assert notice.startswith("Cannot publish sizes and statuses")
    assert samples((janitor.state_dir / "metrics.prom").read_text())["published_edits_total"] == 0
    janitor.run("--commit")
    assert published(pool, job)[1].startswith("janitor quarantined")


GROWS = """\
#!/bin/sh
test -e grown && exec sleep 600
touch grown
head -c 3000000 /dev/zero > ballast
exit 85
"""
RUNS = "should_transfer_files = YES\nrequest_disk = 8192\nrequest_memory = 32\n"
SITE = """\
PERIODIC_EXPR_INTERVAL = 1
PERIODIC_EXPR_TIMESLICE = 1
PROTECTED_JOB_ATTRS = Quota
SYSTEM_PERIODIC_HOLD_NAMES = Site
SYSTEM_PERIODIC_HOLD_Site = Project =?= "closed"
SYSTEM_PERIODIC_HOLD = Project =?= "banned"
EXTENDED_SUBMIT_COMMANDS @=end
  Project = "string"
@end
"""


@pytest.fixture(scope="module")
def enforcing(tmp_path_factory):
    """A site with holds and submit commands of its own, and then janitor's fragments."""
    printer = Janitor(None, tmp_path_factory.mktemp("fragments"))
    ceiling = printer.run("fragment", "ceiling", "--max", "2MB")
    assert "enabled = true" in ceiling.stderr
    fragments = ceiling.stdout + printer.run("fragment", "submit").stdout
    with Pool(EXECUTE_NODE + SITE + fragments) as pool:
        janitor = Janitor(pool, tmp_path_factory.mktemp("janitor"))
        janitor.configure(ON)
        yield pool, janitor


def wait_for_status(pool, job, status):
    wait_for(lambda: pool.ad(job)["JobStatus"] == status, f"job {job} to have status {status}")


@pytest.mark.slow
@pytest.mark.xdist_group("ceiling")
def test_a_job_that_outgrows_the_ceiling_is_held_and_runs_again_once_it_is_below(enforcing):
    pool, janitor = enforcing
    write(pool.work / "grows", GROWS).chmod(0o755)
    job = pool.submit(f"executable = grows\ncheckpoint_exit_code = 85\nlog = grows.log\n{RUNS}")
    directory = pool.job_dir(job)
    wait_for((directory / "grown").exists, "a checkpoint")
    wait_for((directory / "ballast").exists, "a checkpoint")
    assert pool.ad(job)["JobStatus"] == 2
    assert not list(directory.glob(".update.ad*")), "the next run could fail to receive this file"

    # If a slow shadow misses an edit, the next sweep makes it again.
    wait_for(lambda: janitor.run("--commit") and pool.ad(job)["JobStatus"] == 5, "the hold")
    reason = pool.ad(job)["HoldReason"]
    assert pool.ad(job)["HoldReasonSubCode"] == CEILING_SUBCODE
    assert re.match(r"This job takes 30\d\d kB in the spool, and the limit is 2.0 MB", reason)
    assert f"condor_release {job}" in reason

    (directory / "ballast").unlink()
    janitor.run("--commit")
    pool.tool("release", job, as_owner=True)
    events = pool.work / "grows.log"
    wait_for(lambda: "Job executing" in events.read_text().partition("released")[2], "a new run")
    # Once the site's own expression has held this one, the ceiling has been evaluated again too.
    other, _ = vanilla_job(pool, f'{IDLE}\n+Project = "closed"')
    wait_for_status(pool, other, 5)
    assert pool.ad(job)["JobStatus"] == 2


@pytest.mark.slow
@pytest.mark.xdist_group("ceiling")
def test_janitors_config_fragments_keep_the_sites_own_holds_and_submit_commands(enforcing):
    pool, _ = enforcing
    commands = "JanitorSeries = a-{n}\nJanitorKeep = 3\nJanitorPointers = best, last\n"
    commands += "JanitorSkip = false\nJanitorDropDeleted = true\nJanitorFileList = files.txt"
    for project in ("closed", "banned"):
        job, _ = vanilla_job(pool, f"{IDLE}\nProject = {project}\n{commands}")
        wait_for_status(pool, job, 5)
    assert {name: value for name, value in pool.ad(job).items() if "Janitor" in name} == {
        "JanitorSeries": "a-{n}",
        "JanitorKeep": 3,
        "JanitorPointers": "best, last",
        "JanitorSkip": False,
        "JanitorDropDeleted": True,
        "JanitorFileList": "files.txt",
    }


@pytest.mark.slow
@pytest.mark.root
@pytest.mark.xdist_group("ceiling")
def test_an_owner_cannot_edit_what_is_published_and_an_admin_can_clear_it(enforcing):
    pool, janitor = enforcing
    job, directory, _ = series_job(pool)
    write(directory / "input", size=100_000)
    janitor.run("--commit")
    before = published(pool, job)
    assert all(before)
    for name in (*ATTRIBUTES, "Quota"):
        with contextlib.suppress(RuntimeError):
            pool.tool("qedit", job, name, "1", as_owner=True)
    assert (*published(pool, job), pool.ad(job).get("Quota")) == (*before, None)
    pool.tool("qedit", *CLEAR)
    assert published(pool, job) == (None, None)


@pytest.mark.slow
@pytest.mark.xdist_group("ceiling")
def test_an_odd_file_name_is_escaped_in_the_ad_and_the_job_still_runs(enforcing):
    pool, janitor = enforcing
    stem = os.fsdecode(b'$$(Nothing)" || true \\" \xff\xc3\xa9')
    job = pool.submit(
        "executable = /bin/sleep\narguments = 600\ntransfer_executable = false\n"
        f"hold = true\nJanitorSeries = *-{{n}}\n{RUNS}"
    )
    directory = pool.job_dir(job)
    for name, hours in ((f"{stem}-1", 5), ("a-2", 4), ("a-3", 3)):
        write(directory / name, when=ago(hours))
    janitor.run("--commit")
    assert '$ $(Nothing)" || true \\" \\xffé-1 (4 B)' in pool.tool("q", job, "-af", ATTRIBUTES[1])
    assert edits_of_a_commit(janitor) == (0, 0)
    pool.tool("release", job)
    ends = ("JobCurrentStartExecutingDate", "HoldReason")
    wait_for(lambda: any(map(pool.ad(job).get, ends)), "the job to run or be held")
    assert pool.ad(job)["JobStatus"] == 2
