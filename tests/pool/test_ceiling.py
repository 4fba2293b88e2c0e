"""Which jobs the ceiling holds on a real schedd, and what happens to them afterwards."""

import contextlib
import fcntl
import re
import signal
import time

import classad2
import pytest

from janitor.condor.worker import sample_jobs
from janitor.core.limits import CEILING_SUBCODE, NEVER
from tests.compat.recorder import FIXTURES
from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.limits import (
    EVALUATE_OFTEN,
    MB,
    NEVER_RUNS,
    findings,
    fragment,
    input_of,
    script,
    submit_dag,
    submit_spooled,
)
from tests.support.manual import section
from tests.support.pool import EXECUTE_NODE, OWNER, Pool, wait_for
from tests.support.reports import ADMINISTERED, levers_of, shell
from tests.support.spools import ago, beside, write

pytestmark = pytest.mark.by_version

CEILING = 'limits.job = "10MB"'
IDLE = "hold = false\nrequirements = false\n"
SHARED = pytest.mark.xdist_group("ceiling-holds")


def ceiling_pool(before="", after=""):
    return Pool(ADMINISTERED + EVALUATE_OFTEN + before + fragment(CEILING) + after)


@pytest.fixture(scope="module")
def with_ceiling():
    with ceiling_pool() as pool:
        yield pool


@pytest.fixture
def pool(with_ceiling):
    yield with_ceiling
    with_ceiling.clear()


@pytest.fixture
def janitor(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    janitor.configure(CEILING)
    return janitor


def with_more_settings(pool, janitor, last, first=""):
    """Only janitor reads these. The running schedd is not changed."""
    local, main = janitor.home / "local.conf", janitor.home / "condor_config"
    local.write_text(f"{(pool.home / 'local.conf').read_text()}{last}\n")
    main.write_text(f"{pool.config.read_text()}LOCAL_CONFIG_FILE = {local}\n{first}\n")
    janitor.env = janitor.env | {"CONDOR_CONFIG": str(main)}


def job_of(pool, size, extra=""):
    job, directory = spools.vanilla_job(pool, IDLE + extra)
    write(directory / "data", size=size)
    return job, directory


def is_held(pool, job):
    """Whether the job is held after the schedd has judged every job at least once more."""
    for _ in range(2):
        marker = pool.submit(f"{NEVER_RUNS}periodic_remove = true")
        wait_for(lambda m=marker: not pool.ad(m), "the schedd to judge the jobs")
    return pool.ad(job).get("JobStatus") == 5


def unsettled_series(pool):
    """It has 12 MB, of which 6 MB can go once its newest checkpoint is old enough."""
    job, directory = spools.vanilla_job(pool, IDLE + '+JanitorSeries = "step-{n}"')
    for step in range(1, 5):
        write(directory / f"step-{step}", when=ago(4 - step), size=3 * MB)
    return job, directory


@SHARED
def test_a_job_is_held_once_it_crosses_the_ceiling_and_told_when_it_is_under_it(pool, janitor):
    job, directory = job_of(pool, 10 * MB)
    janitor.configure(f'{CEILING}\npublish.min_size = "1kB"', interval="1s")
    with janitor.serve() as daemon:
        wait_for(lambda: pool.ad(job).get("JanitorSpoolBytes"), "its size")
        assert not is_held(pool, job)

        write(directory / "data", size=10 * MB + 1)
        wait_for(lambda: daemon.metrics()["ceiling_held_jobs"] == 1, "the hold")
        ad = pool.ad(job)
        assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (26, CEILING_SUBCODE)
        assert (ad.get("JanitorStatus"), daemon.metrics()["ceiling_releasable_jobs"]) == (None, 0)

        write(directory / "data", size=10 * MB)
        wait_for(lambda: daemon.metrics()["ceiling_releasable_jobs"] == 1, "the metric")
        assert f"now under the limit. Run `condor_release {job}`" in pool.ad(job)["JanitorStatus"]
        assert is_held(pool, job)

        pool.tool("release", job, as_owner=True)
        wait_for(lambda: not pool.ad(job).get("JanitorStatus"), "the status to go")
        assert not is_held(pool, job)


@SHARED
def test_a_job_that_has_shrunk_to_just_below_the_ceiling_is_not_held(pool, janitor):
    job, directory = spools.vanilla_job(pool, "requirements = false\n+JanitorSpoolBytes = 10000001")
    write(directory / "data", size=10 * MB + 1)
    # The schedd must not hold it before it has shrunk.
    pool.edit(job, JanitorHoldAfter=int(time.time()) + 600)
    pool.tool("release", job)
    write(directory / "data", size=10 * MB - 1)
    # The ceiling is known from HTCondor's configuration alone.
    janitor.configure('[publish]\nenabled = true\nmin_size = "1kB"')
    for _ in range(2):
        janitor.run("--commit")
    assert (pool.ad(job)["JanitorSpoolBytes"], pool.ad(job)["JanitorHoldAfter"]) == (
        10 * MB - 1,
        None,
    )
    assert not is_held(pool, job)


@SHARED
def test_a_job_is_not_held_for_checkpoints_that_go_once_it_has_settled(pool, janitor):
    job, directory = unsettled_series(pool)
    too_large, its_directory = unsettled_series(pool)
    write(its_directory / "data", size=5 * MB)
    janitor.configure(CEILING, settle="1h")

    janitor.run("--commit")

    assert pool.ad(job)["JanitorSpoolBytes"] == 12 * MB
    assert (is_held(pool, job), is_held(pool, too_large)) == (False, True)
    janitor.configure(CEILING)
    janitor.run("--commit")
    janitor.run("--commit")
    assert spools.names(directory) == {"step-3", "step-4"}
    assert (is_held(pool, job), pool.ad(job)["JanitorHoldAfter"]) == (False, None)


@SHARED
@pytest.mark.parametrize("mode", ["commit", "dry-run"])
def test_a_job_whose_checkpoints_never_go_is_held_in_the_end(pool, janitor, mode):
    job, directory = unsettled_series(pool)
    # It is dated a little ahead, so the job does not settle during the test.
    write(directory / "step-4", when=time.time() + 200, size=3 * MB)
    janitor.configure(CEILING, mode=mode, settle="1s" if mode == "commit" else "1h", interval="1s")
    with janitor.serve():
        wait_for(lambda: pool.ad(job)["JobStatus"] == 5, "the hold")
    assert len(spools.names(directory)) == 4
    edits = (pool.spool / "job_queue.log").read_text()
    assert (f"{job} JanitorHoldAfter 1" in edits) == (mode == "commit")


@SHARED
def test_a_job_that_is_over_only_by_a_dead_transfer_is_not_held(pool, janitor):
    job, directory = job_of(pool, 6 * MB)
    write(beside(directory, ".tmp") / "data", when=ago(3), size=6 * MB)
    janitor.run("--commit")
    assert (pool.ad(job)["JanitorSpoolBytes"], is_held(pool, job)) == (12 * MB, False)
    write(directory / "more", size=5 * MB)
    janitor.run("--commit")
    assert is_held(pool, job)


@SHARED
def test_an_owner_cannot_put_off_the_hold(pool, janitor):
    values = ("9999999999", "time() + 100", "1099511627776")
    jobs = [job_of(pool, 11 * MB, f"+JanitorHoldAfter = {value}")[0] for value in values]
    janitor.run("--commit")
    assert [is_held(pool, job) for job in jobs] == [True] * 3


@SHARED
def test_dagman_is_not_held_but_another_scheduler_job_is(pool, janitor):
    dag = submit_dag(pool, "one", f"{NEVER_RUNS}queue\n", "JOB A one.sub\n")
    wait_for(lambda: dag[:-2] in pool.tool("q", "-allusers", "-af", "DAGManJobId"), "its node")
    other = pool.submit("universe = scheduler\nexecutable = /bin/sleep\narguments = 600")
    for job in (dag, other):
        write(pool.job_dir(job) / "data", size=11 * MB)
    janitor.run("--commit")
    assert pool.ad(dag)["JanitorSpoolBytes"] == 11 * MB
    wait_for(lambda: pool.ad(other)["JobStatus"] == 5, "the hold")
    assert (is_held(pool, dag), pool.ad(dag)["JobStatus"]) == (False, 2)
    (said,) = findings(janitor, "room")
    assert f"Job {dag} of {OWNER.pw_name} is 1.0 MB over limits.job, and is not held" in said
    assert "It is a DAG" in said
    assert "is not held. It is a DAG" in janitor.json("explain", dag)["ceiling_warnings"][0]


def test_a_scheduler_job_that_ends_over_the_ceiling_completes(tmp_path):
    with ceiling_pool(after="PERIODIC_EXPR_INTERVAL = 3600\n") as pool:
        janitor, go = Janitor(pool, tmp_path), pool.work / "go"
        janitor.configure(CEILING)
        lines = script(pool, "ends.sh", f"until [ -e {go} ]; do sleep 0.1; done")
        job = submit_spooled(pool, f"{lines}universe = scheduler")
        wait_for(lambda: pool.ad(job)["JobStatus"] == 2, "the job to run")
        write(pool.job_dir(job) / "data", size=11 * MB)
        janitor.run("--commit")
        assert (pool.ad(job)["JanitorHoldAfter"], pool.ad(job)["JobStatus"]) == (0, 2)
        go.touch()
        wait_for(lambda: pool.ad(job)["JobStatus"] != 2, "the job to end")
        assert pool.ad(job)["JobStatus"] == 4


@SHARED
def test_a_sparse_file_does_not_get_its_job_held(pool, janitor):
    job, directory = job_of(pool, MB)
    write(directory / "sparse", size=30 * MB, sparse=True)
    janitor.configure(f'{CEILING}\npublish.min_size = "1kB"')
    janitor.run("--commit")
    assert (pool.ad(job)["JanitorSpoolBytes"], is_held(pool, job)) == (MB + 4096, False)


@SHARED
def test_a_size_alone_holds_no_job(pool):
    """This is the state of a job when a ceiling is added or lowered, until the next sweep."""
    job, _ = job_of(pool, 11 * MB, "+JanitorSpoolBytes = 11000000")
    assert not is_held(pool, job)


@SHARED
@pytest.mark.parametrize(
    "lines",
    [
        "periodic_remove = JobStatus == 5",
        "periodic_remove = JobStatus == 5 && LastJobStatus == 1",
        "periodic_remove = JobStatus == 5 && JanitorSpoolBytes > 5000000",
        "periodic_remove = JobRunCount > 50\nperiodic_release = HoldReasonCode > 1 && Never =!= 1",
        'periodic_remove = JobStatus == 5 && Owner != "it\'s $(DOLLAR)HOME"',
        "periodic_remove = NumHolds > 20",
        "periodic_remove = NumVacates > 20",
        "periodic_remove = JobStatus == 5 && HoldReasonCode == LastHoldReasonCode",
        "periodic_remove = time() - JobCurrentStartExecutingDate > 1800",
        "periodic_remove = IsLate\n+IsLate = time() > Deadline\n+Deadline = @TOMORROW@",
        "periodic_remove = JobStatus == 1 && time() > @TOMORROW@",
        "periodic_remove = JobStatus == 5 && time() - EnteredCurrentStatus > 80000 \\\n"
        " && time() < Until\n+Until = @TOMORROW@",
    ],
)
def test_a_job_that_would_remove_itself_is_held_only_after_the_line_from_check(
    pool, janitor, lines
):
    tomorrow = str(int(time.time()) + 86400)
    job, directory = job_of(pool, 11 * MB, lines.replace("@TOMORROW@", tomorrow))
    neighbour, _ = job_of(pool, 11 * MB)
    janitor.run("--commit")
    assert (is_held(pool, neighbour), pool.ad(job)["JobStatus"]) == (True, 1)
    assert "would remove it" in findings(janitor, "room", code=1)[0]
    said = findings(janitor, "ceiling", code=1)[0]
    assert said.startswith(f"failed: The job's own periodic_remove would remove job {job}")

    pool.edit(job, Never=1)
    shell(pool, janitor, said.rpartition(":  ")[2])
    janitor.run("--commit")

    assert (is_held(pool, job), spools.names(directory)) == (True, {"data"})


@SHARED
def test_the_policies_are_tried_again_before_each_further_hold(pool, janitor):
    job, _ = job_of(pool, 11 * MB)
    janitor.run("--commit")
    assert is_held(pool, job)
    janitor.run("--commit")
    pool.tool("release", job)
    pool.edit(job, PeriodicRemove="JobStatus == 5")
    assert not is_held(pool, job)
    janitor.run("--commit")
    assert (is_held(pool, job), pool.ad(job)["JobStatus"]) == (False, 1)


@SHARED
def test_an_odd_ad_keeps_no_other_job_from_being_held(pool, janitor):
    harmless = "periodic_remove = HoldReasonCode =?= 13\n"
    latin, _ = job_of(pool, 11 * MB, harmless)
    pool.edit(latin, Remark='"caf\udce9"')
    huge, _ = job_of(pool, 11 * MB, harmless)
    pool.edit(huge, NumHolds=2**63 - 1)
    assert janitor.json("--commit")["notices"] == []
    assert not is_held(pool, huge)
    assert pool.tool("q", latin, "-af", "JobStatus").strip() == "5"


@SHARED
def test_every_job_is_held_in_the_end_if_more_are_over_than_one_sweep_tries(pool, janitor):
    first = pool.submit(NEVER_RUNS, 110)
    for proc in range(110):
        write(pool.job_dir(f"{first[:-2]}.{proc}") / "data", size=10 * MB + 1)
    for held in (100, 110):
        janitor.run("--commit")
        is_held(pool, first)
        assert pool.tool("q", "-allusers", "-af", "JobStatus").split().count("5") == held


@SHARED
def test_check_says_why_a_routed_job_is_not_held(pool, janitor):
    job, _ = job_of(pool, 11 * MB, '+RoutedToJobId = "9.0"')
    assert f"Job {job} of" in (said := findings(janitor, "room")[0])
    assert "The job router has claimed it" in said


@SHARED
def test_the_reason_suggests_a_series_only_to_a_job_that_it_can_help(pool, janitor):
    spooled = submit_spooled(pool, f"{NEVER_RUNS}transfer_input_files = {input_of(pool, 11 * MB)}")
    wait_for(lambda: pool.ad(spooled)["JobStatus"] == 1, "its input")
    kinds = ("", '+JanitorSeries = "a-{n}"', "+JanitorSkip = true", "+JanitorDropDeleted = true")
    jobs = [job_of(pool, 11 * MB, extra)[0] for extra in kinds]
    janitor.run("--commit")
    assert is_held(pool, spooled)
    reasons = [pool.ad(job)["HoldReason"] for job in (*jobs, spooled)]
    assert ["JanitorSeries" in reason for reason in reasons] == [True, False, False, False, False]
    assert all(r.startswith("This job takes 11000 kB in the spool") for r in reasons)
    assert "-spool" in reasons[-1]


@SHARED
@pytest.mark.root
def test_the_manual_frees_a_job_while_janitor_is_stopped(pool, janitor):
    job, _ = job_of(pool, 11 * MB)
    janitor.run("--commit")
    assert is_held(pool, job)
    text = section("limits", "The ceiling").partition("while janitor is stopped")[2]
    shell(pool, janitor, text.split("```")[1].removeprefix("sh").replace("114.0", job))
    assert not is_held(pool, job)


@SHARED
@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "periodic_release = NumJobStarts < 4 && time() - EnteredCurrentStatus > 1",
            "own periodic_release would release job JOB within 1m",
        ),
        (
            "periodic_remove = JobStatus == 5 && time() - EnteredCurrentStatus > 80000",
            "own periodic_remove would remove job JOB within 1d",
        ),
        ("periodic_remove = JobStatus == 5 && NumJobStarts > 0", "would remove job JOB within 1m"),
        ("periodic_remove = NumHolds > 2", "&& LastHoldReasonSubCode =!= 5264"),
        ("periodic_release = HoldReasonCode == 13", None),
        (f"periodic_remove = JobStatus == 5 && HoldReasonSubCode =!= {CEILING_SUBCODE}", None),
        ('periodic_release = regexp("x", HoldReason ?: "")', "janitor cannot tell"),
    ],
)
def test_explain_names_a_jobs_own_expression_that_undoes_the_ceiling(pool, janitor, line, words):
    job, _ = job_of(pool, MB, line)
    warnings = janitor.json("explain", job)["ceiling_warnings"]
    assert [words in warning.replace(job, "JOB") for warning in warnings] == (
        [True] if words else []
    )
    assert all(warning in janitor.run("explain", job).stdout for warning in warnings)


def test_the_held_lever_lists_the_ceilings_jobs_apart_and_does_not_remove_them(tmp_path):
    with ceiling_pool() as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(CEILING)
        large, _ = job_of(pool, 11 * MB)
        other, directory = spools.vanilla_job(pool)
        write(directory / "data", size=MB)
        janitor.run("--commit")
        assert is_held(pool, large)

        advice = janitor.json("advise", "--held-for", "0s")

        lever = levers_of(advice)["held"]
        assert (lever["jobs"], lever["bytes"]) == (1, MB)
        assert advice["held_by_ceiling"] == [
            {"job": large, "owner": OWNER.pw_name, "bytes": 11 * MB}
        ]
        assert "size limit for one job: 1 job, with 11.0 MB" in janitor.run("advise").stdout
        shell(pool, janitor, lever["apply"])
        wait_for(lambda: not pool.ad(other), "the other job to leave")
        assert is_held(pool, large)
        assert "ok: " in findings(janitor, "ceiling")[0]


SITES = {
    "removes-system-holds": (
        "SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && HoldReasonCode == 26 \\\n"
        " && time() - EnteredCurrentStatus > 1\n",
        "SYSTEM_PERIODIC_REMOVE would remove a job within 1m",
    ),
    "removes-by-name": (
        "SYSTEM_PERIODIC_REMOVE_NAMES = Old\n"
        "SCHEDD.SYSTEM_PERIODIC_REMOVE_Old = JobStatus == 5 || NumJobStarts > 50\n",
        "SCHEDD.SYSTEM_PERIODIC_REMOVE_Old would remove a job",
    ),
    "releases": (
        "SYSTEM_PERIODIC_RELEASE = NumHolds < 1000\n",
        "SYSTEM_PERIODIC_RELEASE would release a job within 1m",
    ),
    "replaces-the-list": (
        "SYSTEM_PERIODIC_HOLD_NAMES = Greedy\nSYSTEM_PERIODIC_HOLD_Greedy = MemoryUsage > 9999\n",
        "has replaced SYSTEM_PERIODIC_HOLD_NAMES",
    ),
    "replaces-it-for-the-schedd": (
        "SCHEDD.SYSTEM_PERIODIC_HOLD_NAMES = Greedy\n",
        "has replaced SCHEDD.SYSTEM_PERIODIC_HOLD_NAMES",
    ),
}


@pytest.mark.parametrize(("setting", "words"), SITES.values(), ids=SITES)
def test_check_tells_of_a_setting_that_undoes_the_ceiling_and_its_line_mends_that(
    tmp_path, setting, words
):
    with ceiling_pool(after=setting) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(CEILING)
        removes = "REMOVE" in words
        (said,) = findings(janitor, "ceiling", code=int(removes))
        assert said.startswith("failed" if removes else "warning")
        assert words in said

        with (pool.home / "local.conf").open("a") as configuration:
            configuration.write(said.rpartition(":  ")[2] + "\n")
        if removes:  # The schedd has not read the line yet.
            spared, _ = job_of(pool, 11 * MB)
            janitor.run("--commit")
            assert (is_held(pool, spared), pool.ad(spared)["JobStatus"]) == (False, 1)
            pool.clear()
        pool.tool("reconfig")

        assert [finding[:3] for finding in findings(janitor, "ceiling")] == ["ok:"]
        name = said.rpartition(":  ")[2].split()[0]
        wait_for(
            lambda: any(w in pool.tool("config_val", "-schedd", name) for w in ("5264", "Janitor")),
            "the schedd to read the line",
        )
        job, directory = job_of(pool, 11 * MB)
        janitor.run("--commit")
        assert is_held(pool, job)
        assert is_held(pool, job)
        assert (pool.ad(job)["NumHolds"], spools.names(directory)) == (1, {"data"})


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ("SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && HoldReasonCode == 13", None),
        ("SYSTEM_PERIODIC_REMOVE = JobRunCount > 10", None),
        ("SYSTEM_PERIODIC_REMOVE = NumHolds > 50", "would remove a job"),
        ("SYSTEM_PERIODIC_REMOVE = JobStatus == 2 && time() - JobCurrentStartDate > 9999", None),
        ("SYSTEM_PERIODIC_REMOVE = JobStatus == 1 && time() - EnteredCurrentStatus > 9999", None),
        (
            "SYSTEM_PERIODIC_REMOVE = int(absTime(\t)) - QDate > 9999",
            "would remove a job within 6h",
        ),
        ("SYSTEM_PERIODIC_REMOVE = OverQuota || MemoryUsage > RequestMemory", None),
        ("SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && DiskUsage > 0", "would remove a job"),
        ("SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && NumJobStarts > 1", "would remove a job"),
        ('SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && AcctGroup != "x"', "may remove a job"),
        ("SYSTEM_PERIODIC_RELEASE = NumSystemHolds < 5", "would release a job"),
        ("SYSTEM_PERIODIC_RELEASE = no ) expression", None),
        (
            "SYSTEM_PERIODIC_REMOVE = JobStatus == 5 && CurrentTime-EnteredCurrentStatus > 86400",
            "would remove a job within 3d",
        ),
        (
            'SYSTEM_PERIODIC_REMOVE = regexp("spool", HoldReason) && time() - QDate > 86400 * 90',
            "would remove a job within 366d",
        ),
        ("SHADOW.SYSTEM_PERIODIC_HOLD_NAMES = Own", "replaced SHADOW.SYSTEM_PERIODIC_HOLD_NAMES"),
        ("SHADOW.SYSTEM_PERIODIC_HOLD_JanitorCeiling = false", "did not hold a job"),
        ("SYSTEM_PERIODIC_HOLD_JanitorCeiling_SUBCODE =", "were edited"),
        ("PROTECTED_JOB_ATTRS = Quota", "has replaced PROTECTED_JOB_ATTRS"),
        ("PERIODIC_EXPR_INTERVAL = 0", "PERIODIC_EXPR_INTERVAL is 0"),
        ("DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER", "does not apply to routed jobs"),
        (fragment('limits.job = "20MB"'), "limits.job is 10.0 MB, but"),
    ],
    ids=lambda value: str(value)[:40],
)
@SHARED
def test_check_judges_each_kind_of_site_setting(pool, janitor, later, words):
    with_more_settings(pool, janitor, later)
    found = findings(janitor, "ceiling", code=int("would remove" in (words or "")))
    assert (words or "ok: HTCondor holds a job that uses more than 10.0 MB") in found[0]


@SHARED
def test_check_warns_while_a_job_over_the_ceiling_has_no_size_in_its_ad(pool, janitor):
    job, _ = job_of(pool, 11 * MB)
    assert findings(janitor, "ceiling")[0].startswith(f"warning: Job {job} uses 11.0 MB, but")
    janitor.run("--commit")
    assert findings(janitor, "ceiling")[0].startswith("ok")


@SHARED
def test_check_also_tries_the_largest_real_jobs(pool, janitor):
    """A job transform could have set this expression, and no sample job would have it."""
    job, _ = job_of(pool, MB, "periodic_remove = JobStatus == 5")
    (said,) = findings(janitor, "ceiling")
    assert f"own periodic_remove would remove job {job}" in said


@pytest.mark.slow
def test_a_running_job_outlives_its_hold_and_release_at_a_site_that_counts_holds(tmp_path):
    with ceiling_pool(after="SYSTEM_PERIODIC_REMOVE = NumHolds > 1\n") as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(CEILING)
        (said,) = findings(janitor, "ceiling", code=1)
        mended = (pool.home / "local.conf").read_text() + said.rpartition(":  ")[2] + "\n"
    with Pool(EXECUTE_NODE + mended) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(CEILING)
        assert findings(janitor, "ceiling")[0].startswith("ok")
        job = pool.submit(
            "executable = /bin/sleep\narguments = 600\ntransfer_executable = false\n"
            "should_transfer_files = YES\nrequest_disk = 1024\nrequest_memory = 32"
        )
        wait_for(lambda: pool.ad(job).get("JobCurrentStartExecutingDate"), "the job to run")
        data = write(pool.job_dir(job) / "data", size=11 * MB)
        before = pool.ad(job)

        # If a slow shadow misses an edit, the next sweep makes it again.
        wait_for(lambda: janitor.run("--commit") and pool.ad(job)["JobStatus"] == 5, "the hold")

        wait_for(lambda: "ShadowBday" not in pool.ad(job), "the run to end")
        assert is_held(pool, job)
        assert pool.ad(job)["NumHolds"] > 1
        # janitor tries the policies on a stand-in, which must have every count that a hold adds.
        stand_in = sample_jobs.held(classad2.ClassAd(before), 1, CEILING_SUBCODE)
        new = pool.ad(job).keys() - before.keys() - set(stand_in.keys())
        assert [name for name in new if re.search("^Num.*(Hold|Vacate)", name)] == []
        write(data, size=MB)
        janitor.run("--commit")
        pool.tool("release", job, as_owner=True)
        assert not is_held(pool, job)
        assert pool.ad(job)["JobStatus"] in (1, 2)


@contextlib.contextmanager
def leased(path):
    """Whoever opens the file for writing must wait until the block ends. Yields a test for that."""
    write(path, b"")
    with path.open() as stream:
        previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
        fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        yield lambda: fcntl.fcntl(stream, fcntl.F_GETLEASE) == fcntl.F_UNLCK
    signal.signal(signal.SIGIO, previous)


@pytest.mark.slow
@pytest.mark.parametrize("extra", ["", "checkpoint_exit_code = 85"])
def test_a_spooled_job_completes_if_its_size_is_published_during_its_last_transfer(tmp_path, extra):
    settings = "SCHEDD_JOB_QUEUE_NOTIFY_UPDATES = 1\nSHADOW_DEBUG = D_FULLDEBUG D_JOB\n"
    settings += "SHADOW.PERIODIC_EXPR_INTERVAL = 60\nSTARTER_UPDATE_INTERVAL = 300\n"
    with ceiling_pool(after=EXECUTE_NODE + settings) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(CEILING)
        lines = script(pool, "two.sh", "head -c 11000000 /dev/zero > large; echo > last")
        lines += f"transfer_output_files = large, last\nrequirements = MY.Go =?= 1\n{extra}"
        job = submit_spooled(pool, lines)
        with leased(pool.job_dir(job) / "last") as is_waiting:
            pool.edit(job, Go=1)
            wait_for(is_waiting, "the transfer to reach its last file")
            wait_for(lambda: pool.ad(job).get("TransferringOutput"), "the schedd to know that")
            janitor.run("--commit")
            assert "JanitorSpoolBytes" not in pool.ad(job)
            # This is what a sweep sees that reads the ad just before the transfer begins.
            pool.edit(job, TransferringOutput="false")
            log = pool.home / "log/ShadowLog"
            wait_for(
                lambda: janitor.run("--commit") and "\nJanitorSpoolBytes = " in log.read_text(),
                "its shadow to learn the size",
                30,
            )
            assert not is_held(pool, job)
        wait_for(lambda: pool.ad(job)["JobStatus"] in (4, 5), "the job to end")
        assert pool.ad(job)["JobStatus"] == 4


@pytest.mark.slow
def test_check_names_a_job_that_runs_under_an_older_higher_ceiling(tmp_path):
    with Pool(
        ADMINISTERED + EVALUATE_OFTEN + EXECUTE_NODE + fragment('limits.job = "1GB"')
    ) as pool:
        job = pool.submit(script(pool, "sleep.sh", "sleep 600"))
        wait_for(lambda: pool.ad(job).get("JobCurrentStartExecutingDate"), "the job to run")
        local = pool.home / "local.conf"
        local.write_text(ADMINISTERED + EVALUATE_OFTEN + EXECUTE_NODE + fragment(CEILING))
        pool.tool("reconfig")
        janitor = Janitor(pool, tmp_path)
        janitor.configure(CEILING, interval="1s")
        write(pool.job_dir(job) / "data", size=11 * MB)
        with janitor.serve() as daemon:
            daemon.wait_for("sweep", 2)
            assert not is_held(pool, job)
            series = f"limit_excess_bytes{{job}}{{{job}}}{{{OWNER.pw_name}}}"
            assert daemon.metrics()[series] == MB
            # Its shadow might have missed an edit, so each sweep makes both again.
            log = pool.spool / "job_queue.log"
            for name in ("JanitorHoldAfter", "JanitorSpoolBytes"):
                wait_for(lambda n=name: log.read_text().count(f"{job} {n} ") > 2, "more edits")
        assert "has run since before this limit was set" in findings(janitor, "room")[0]


@pytest.mark.slow
def test_a_job_that_started_under_a_lower_ceiling_of_1_2_0_stays_protected(tmp_path):
    old = (FIXTURES / "1.2.0/fragment-all.conf").read_text()
    common = ADMINISTERED + EVALUATE_OFTEN + EXECUTE_NODE + "SCHEDD_JOB_QUEUE_NOTIFY_UPDATES = 1\n"
    with Pool(common + old) as pool:
        job = pool.submit(
            script(pool, "sleep.sh", "sleep 600") + "periodic_remove = JobStatus == 5"
        )
        wait_for(lambda: pool.ad(job).get("JobCurrentStartExecutingDate"), "the job to run")
        write(pool.job_dir(job) / "data", size=14 * MB)
        janitor = Janitor(pool, tmp_path)
        for toml in (CEILING, 'limits.job = "20MB"\npublish.min_size = "1kB"'):
            janitor.configure(toml)
            for _ in range(2):
                janitor.run("--commit")
            assert pool.ad(job)["JanitorHoldAfter"] == NEVER
            (pool.home / "local.conf").write_text(common + fragment('limits.job = "20MB"'))
        assert (is_held(pool, job), pool.ad(job)["JobStatus"]) == (False, 2)
