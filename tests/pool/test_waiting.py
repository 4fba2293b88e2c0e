"""While there is no room, a real schedd keeps the new jobs that would need some from starting."""

import re
import subprocess
import time

import pytest

from tests.pool.test_limits import NAMES, team
from tests.support import spools
from tests.support.full_volumes import pool_on
from tests.support.janitor import Janitor
from tests.support.limits import (
    MB,
    NEVER_RUNS,
    READ_OFTEN,
    RUNS,
    findings,
    fragment,
    input_of,
    publish,
    submit_dag,
    submit_spooled,
    written_in_schedd,
)
from tests.support.pool import (
    DAEMON,
    EXECUTE_NODE,
    OTHER_OWNER,
    OWNER,
    Pool,
    make_dir,
    wait_for,
)
from tests.support.reports import ADMINISTERED
from tests.support.spools import write

pytestmark = [pytest.mark.root, pytest.mark.long]
SHARED = pytest.mark.xdist_group("waiting")
LIMITS = '[limits]\nowner = "10MB"\nwait = "2d"\n'
QUICK = f"executable = /bin/true\ntransfer_executable = false\n{RUNS}"
CHECKPOINTS = f"{QUICK}checkpoint_exit_code = 85\n"
# A job that has run stays in the queue, where a test can see that.
STAYS = "leave_in_queue = JobStatus == 4\n"
SITES_OWN = "START_VANILLA_UNIVERSE = JOB.Barred =!= true\n"


def waiting_pool(before="", after=""):
    return Pool(ADMINISTERED + EXECUTE_NODE + before + fragment(LIMITS) + READ_OFTEN + after)


@pytest.fixture(scope="module")
def with_waiting():
    with waiting_pool(SITES_OWN) as pool:
        yield pool


@pytest.fixture
def pool(with_waiting):
    yield with_waiting
    with_waiting.clear()


def over_the_limit(pool, janitor, toml=LIMITS, extra=""):
    """Returns the file that causes it."""
    janitor.configure(toml)
    data = write(spools.vanilla_job(pool, extra)[1] / "data", size=11 * MB)
    publish(pool, janitor)
    return data


def has_run(pool, job):
    return pool.ad(job)["JobStatus"] == 4


def run(pool, *jobs):
    wait_for(lambda: all(has_run(pool, job) for job in jobs), f"{jobs} to run")


def passed_over(pool, *jobs):
    """Those that have not started when a later job of the same owner and priority has run."""
    for _ in range(2):
        run(pool, pool.submit(QUICK + STAYS))
    return [job for job in jobs if not pool.ad(job).get("NumShadowStarts")]


def waiting(janitor, *flags):
    return janitor.json("usage", *(flags or ("--owner", OWNER.pw_name)))["waiting_jobs"]


def warnings(pool, text, *flags):
    command = [pool.release / "bin/condor_submit", *flags, "-"]
    account = {"user": OWNER.pw_uid, "group": OWNER.pw_gid, "extra_groups": []}
    done = subprocess.run(
        command,
        input=text,
        capture_output=True,
        text=True,
        check=True,
        env=pool.env,
        cwd=pool.work,
        **account,
    )
    return re.findall(r"These jobs will.*?access point\.", " ".join(done.stderr.split()))


@SHARED
def test_new_jobs_that_would_write_into_the_spool_wait_until_there_is_room(pool, janitor):
    data = over_the_limit(pool, janitor)
    wait = [
        submit_spooled(pool, QUICK + STAYS),
        pool.submit(CHECKPOINTS + STAYS),
        pool.submit(f"{QUICK}{STAYS}when_to_transfer_output = ON_EXIT_OR_EVICT"),
    ]
    others = [
        submit_spooled(pool, QUICK + STAYS, account=OTHER_OWNER),
        pool.submit(f"{CHECKPOINTS}{STAYS}+NumJobStarts = 1"),
        pool.submit(f"{CHECKPOINTS}{STAYS}deferral_time = time()\ndeferral_window = 600"),
    ]
    barred = pool.submit(f"{QUICK}+Barred = true")

    run(pool, *others)

    assert passed_over(pool, *wait, barred) == [*wait, barred]
    assert {pool.ad(job)["JobStatus"] for job in wait} == {1}
    assert (waiting(janitor), waiting(janitor, "--owner", OTHER_OWNER.pw_name)) == (3, 0)
    message = " ".join(janitor.run("usage", "--owner", OWNER.pw_name).stdout.split())
    assert f"Waiting for room: 3 jobs ({', '.join(wait)}), because the limit" in message
    assert "It waits for room, because the limit" in janitor.run("explain", wait[1]).stdout
    until = time.gmtime(pool.ad(wait[0])["QDate"] + 2 * 86400)
    explained = [janitor.json("explain", job)["waits_until"] for job in (wait[0], barred)]
    assert explained == [time.strftime("%Y-%m-%dT%H:%M:%SZ", until), None]
    assert findings(janitor, "wait") == ["ok: new jobs wait up to 2d for room; waiting now: 3 jobs"]

    write(data, size=MB)
    publish(pool, janitor)

    run(pool, *wait)
    assert passed_over(pool, barred) == [barred]


@SHARED
def test_the_owner_is_warned_once_and_only_if_the_jobs_will_wait(pool, janitor):
    janitor.configure(LIMITS)
    publish(pool, janitor)
    many = f"{NEVER_RUNS}queue 5\n"
    assert warnings(pool, many, "-spool") == []
    over_the_limit(pool, janitor)
    assert warnings(pool, many, "-spool") == [
        "These jobs will stay idle until there is room in the spool, but for at most 2 days. "
        f"{OWNER.pw_name} is over the limit. To see the sizes of your jobs, run "
        f"`janitor usage --owner {OWNER.pw_name}` on the access point."
    ]
    assert len(warnings(pool, f"checkpoint_exit_code = 85\n{many}")) == 1
    assert warnings(pool, many) == []
    elsewhere = 'checkpoint_exit_code = 85\n+CheckpointDestination = "file:///none"\n'
    assert warnings(pool, elsewhere + many) == []


@SHARED
def test_a_claim_that_is_reused_runs_no_waiting_job(pool, janitor):
    over_the_limit(pool, janitor)
    wait = pool.submit(f"{CHECKPOINTS}priority = 10", count=5)
    keeps_its_claim = pool.submit(f"{QUICK}{STAYS}keep_claim_idle = 20", count=20)
    run(pool, f"{keeps_its_claim[:-2]}.19")
    late = pool.submit(CHECKPOINTS)
    assert passed_over(pool, wait, late) == [wait, late]
    assert waiting(janitor) == 6


@SHARED
def test_dags_factories_and_interactive_jobs_do_not_wait(pool, janitor):
    over_the_limit(pool, janitor)
    submit_dag(pool, "one", f"{CHECKPOINTS}queue\n", "JOB A one.sub\n")
    made = pool.submit(f"{CHECKPOINTS}{STAYS}max_materialize = 2", count=2)
    # This is how condor_submit -interactive marks its job. Logging in would need an sshd.
    interactive = pool.submit(f"{CHECKPOINTS}+InteractiveJob = true")
    local = submit_spooled(pool, f"{QUICK}{STAYS}universe = local")

    assert waiting(janitor) == 0
    wait_for(lambda: pool.ad(f"{made[:-2]}.1"), "the factory")
    run(pool, made, f"{made[:-2]}.1", local)
    wait_for(lambda: pool.ad(interactive).get("NumShadowStarts", not pool.ad(interactive)), "it")
    out = pool.work / "one.dag.dagman.out"
    wait_for(lambda: out.exists() and "EXITING WITH STATUS 0" in out.read_text(), "the DAG to end")


@SHARED
def test_jobs_do_not_wait_because_of_their_own_files(pool, janitor):
    janitor.configure('[limits]\nowner = "1GB"')
    publish(pool, janitor)
    lines = f"{NEVER_RUNS}transfer_input_files = {input_of(pool, 3 * MB)}\n"
    submit_spooled(pool, lines, count=3)
    submit_spooled(
        pool, f"{NEVER_RUNS}executable = {input_of(pool, 3 * MB)}\ntransfer_executable = true"
    )
    data = write(spools.vanilla_job(pool)[1] / "data", size=10 * MB)
    janitor.configure(LIMITS)

    publish(pool, janitor)
    assert waiting(janitor) == 0

    write(data, size=10 * MB + 1)
    publish(pool, janitor)
    assert waiting(janitor) == 4


@SHARED
def test_a_job_starts_once_it_has_waited_for_the_longest_time(pool, janitor):
    over_the_limit(pool, janitor, LIMITS.replace("2d", "8s"))
    job = pool.submit(CHECKPOINTS + STAYS)
    run(pool, job)
    assert pool.ad(job)["JobStartDate"] - pool.ad(job)["QDate"] >= 8


@SHARED
@pytest.mark.parametrize(
    "damage",
    [
        lambda text: re.sub(r"Expires = \d+", "Expires = 2", text),
        lambda text: re.sub(r"(Written|Expires) = ", r"\1 = 31536000 + ", text),
        lambda text: text.replace("WaitIf = ", 'WaitIf = "much" + '),
        lambda text: "JanitorLimits = 7\n",
    ],
    ids=["expired", "future", "wrong-type", "number"],
)
def test_with_old_or_damaged_figures_no_job_waits(pool, janitor, damage):
    over_the_limit(pool, janitor)
    job = pool.submit(CHECKPOINTS + STAYS)
    assert waiting(janitor) == 1
    path = pool.spool / "janitor-limits"
    path.write_text(damage(path.read_text()))
    run(pool, job)


@SHARED
def test_each_group_waits_by_itself_whatever_its_name(pool, janitor):
    for name in NAMES[1:]:
        write(spools.vanilla_job(pool, team(name))[1] / "data", size=MB + 1)
    janitor.configure('[limits]\nowner = "1MB"\nwait = "2d"\nby = "Team"')
    publish(pool, janitor)
    free, *wait = (pool.submit(CHECKPOINTS + STAYS + team(name)) for name in NAMES)
    run(pool, free)
    assert passed_over(pool, *wait) == wait
    assert waiting(janitor) == len(wait)
    assert waiting(janitor, "--counts-for", NAMES[2]) == 1


@SHARED
def test_a_costly_ad_does_not_keep_janitor_from_counting(pool, janitor):
    chain = "".join(f"+A{n + 1} = A{n} + A{n}\n" for n in range(40))
    pool.submit(f"{NEVER_RUNS}checkpoint_exit_code = 85")
    costly, _ = spools.vanilla_job(pool, f"+A0 = 1\n{chain}")
    pool.edit(costly, HoldReasonCode=16, OutputDestination="A40", SUBMIT_Iwd='"/"')
    over_the_limit(pool, janitor)
    assert waiting(janitor) == 1


@SHARED
def test_waiting_jobs_share_an_autocluster_with_each_other_but_not_with_restarted_ones(
    pool, janitor
):
    over_the_limit(pool, janitor)
    jobs = []
    for number in range(4):
        jobs.append(submit_spooled(pool, f"{QUICK}+Number = {number}"))
        time.sleep(1)  # Each gets another QDate.
    assert passed_over(pool, *jobs) == jobs
    assert len({pool.ad(job)["AutoClusterId"] for job in jobs}) == 1
    alike = [pool.submit(f"{CHECKPOINTS}+Barred = true\n+NumJobStarts = {n}") for n in (0, 1)]
    assert passed_over(pool, *alike) == alike
    assert len({pool.ad(job)["AutoClusterId"] for job in alike}) == 2


def test_check_mends_a_sites_line_that_replaces_janitors(tmp_path):
    with waiting_pool(after=SITES_OWN) as pool:
        janitor = Janitor(pool, tmp_path)
        over_the_limit(pool, janitor)
        run(pool, pool.submit(CHECKPOINTS + STAYS))
        (said,) = findings(janitor, "wait")
        assert "Another line has replaced START_VANILLA_UNIVERSE" in said
        assert waiting(janitor) == 0

        with (pool.home / "local.conf").open("a") as configuration:
            configuration.write(said.rpartition(":  ")[2] + "\n")
        assert "Run condor_reconfig" in findings(janitor, "wait")[0]
        pool.tool("reconfig")

        wait_for(lambda: findings(janitor, "wait")[0].startswith("ok"), "the schedd to read it")
        publish(pool, janitor)
        jobs = [pool.submit(CHECKPOINTS), pool.submit(f"{QUICK}+Barred = true")]
        assert passed_over(pool, *jobs) == jobs


@pytest.mark.parametrize(
    ("action", "test"),
    [
        ("REMOVE", "RequestMemory < 99 && time() - QDate > 14400"),
        ("HOLD", "time() - QDate > 14400"),
        ("REMOVE", "time() - StageInFinish > 14400"),
        ("REMOVE", "time() > Expiration"),
        ("REMOVE", "time() - QDate > 14400 && time() < Until"),
    ],
)
def test_a_job_stops_waiting_well_before_the_sites_policy_for_idle_jobs_acts(
    tmp_path, action, test
):
    policy = f"SYSTEM_PERIODIC_{action} = JobStatus == 1 && {test}\n"
    with Pool(ADMINISTERED + fragment(LIMITS) + READ_OFTEN + policy) as pool:
        janitor = Janitor(pool, tmp_path)
        job = pool.submit(CHECKPOINTS)
        submitted = pool.ad(job)["QDate"]
        pool.edit(job, Expiration=submitted + 14400, Until=submitted + 14500)
        over_the_limit(pool, janitor)
        assert "at most 2 hours" in warnings(pool, f"{CHECKPOINTS}queue\n")[0]
        (said,) = findings(janitor, "wait")
        assert f"would {action.lower()} a job that has been idle for 4h" in said


def test_a_waiting_job_does_not_flock(tmp_path):
    with Pool(EXECUTE_NODE + "FLOCK_FROM = 127.0.0.1\nALLOW_ADVERTISE = *\n") as other:
        address = (other.home / "log/.collector_address").read_text().splitlines()[0]
        no_slots = "DAEMON_LIST = $(DAEMON_LIST), NEGOTIATOR\n"
        flocks = f"FLOCK_TO = {re.match('<([^?>]+)', address)[1]}\n"
        with Pool(ADMINISTERED + no_slots + flocks + fragment(LIMITS) + READ_OFTEN) as pool:
            janitor = Janitor(pool, tmp_path)
            data = over_the_limit(pool, janitor)
            job = pool.submit(CHECKPOINTS + STAYS)
            assert passed_over(pool, job) == [job]
            write(data, size=MB)
            publish(pool, janitor)
            run(pool, job)


def test_below_keep_free_everybodys_jobs_for_that_volume_wait(tmp_path):
    toml = '[limits]\nkeep_free = "10MB"\nwait = "2d"'
    settings = 'ALTERNATE_JOB_SPOOL = MY.Large =?= true ? "@HOME@/large" : undefined\n'
    with pool_on("size=20m", EXECUTE_NODE + settings + fragment(toml) + READ_OFTEN) as pool:
        make_dir(pool.home / "large", DAEMON)
        janitor = Janitor(pool, tmp_path)
        over_the_limit(pool, janitor, toml)
        job = submit_spooled(pool, QUICK, account=OTHER_OWNER)
        own = pool.submit(CHECKPOINTS)
        run(pool, pool.submit(f"{CHECKPOINTS}{STAYS}+Large = true"))
        assert passed_over(pool, job, own) == [job, own]
        assert "because the spool's disk is short" in janitor.run("explain", job).stdout
        assert "disk is short of space" in warnings(pool, f"{CHECKPOINTS}queue\n")[0]


@pytest.mark.parametrize(
    ("before", "seconds"),
    [
        ("SCHEDD_INTERVAL =\n", 10),
        ("SCHEDD_INTERVAL = 5\n", 5),
        ("SCHEDD_INTERVAL = 600\nFLOCK_TO = 127.0.0.1:0\n", 60),
    ],
)
def test_the_lines_shorten_the_schedds_interval_but_less_where_jobs_flock(before, seconds):
    with Pool(ADMINISTERED + before + fragment(LIMITS)) as pool:
        job = pool.submit(f"{NEVER_RUNS}deferral_time = 2000000000")
        assert int(pool.tool("q", job, "-af", "ScheddInterval")) == seconds


def test_the_service_counts_the_waiting_jobs_and_names_who_is_over(tmp_path):
    with Pool(ADMINISTERED + fragment(LIMITS) + READ_OFTEN) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(LIMITS, interval="2s")
        data = write(spools.vanilla_job(pool)[1] / "data", size=MB)
        pool.submit(CHECKPOINTS, count=3)
        with janitor.serve() as daemon:
            wait_for(lambda: written_in_schedd(pool), "the figures")
            write(data, size=11 * MB)
            wait_for(lambda: daemon.metrics()["waiting_jobs"] == 3, "the jobs to wait")
            name = f"{{{OWNER.pw_name}}}"
            assert daemon.metrics()[f"limit_excess_bytes{{owner}}{name}{name}"] == MB
            write(data, size=MB)
            wait_for(lambda: not daemon.metrics()["waiting_jobs"], "the end of the wait")
