"""Real jobs start while janitor is paused or killed in the middle of moving their files."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support import starts
from tests.support.pool import DAEMON, Pool, make_dir, wait_for
from tests.support.spools import snapshot
from tests.support.starts import WaitingJob

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("paused starts")]

STAYS = "leave_in_queue = JobStatus == 4"
ELSEWHERE = 'ALTERNATE_JOB_SPOOL = ifThenElse(Elsewhere =?= true, "@HOME@/elsewhere", undefined)'
# janitor, but it stops itself once at each of the moments that STOPS names.
STOPPING = """\
import os, signal
from janitor.commands.main import main
from janitor.condor.queue import ScheddQueue
from janitor.quarantine import disk

stops, renamed = os.environ["STOPS"].split(), []

def reach(moment):
    if moment in stops:
        stops.remove(moment)
        os.kill(os.getpid(), signal.SIGSTOP)

def rename(*arguments, real=disk.rename_new):
    reach("before-a-rename")
    real(*arguments)
    renamed.append(arguments)
    reach("after-a-rename")

def recheck(*arguments, real=ScheddQueue.recheck):
    answer = real(*arguments)
    reach("answered-again" if renamed else "answered")
    return answer

disk.rename_new, ScheddQueue.recheck = rename, recheck
main()
"""


@pytest.fixture(scope="module")
def running_pool():
    with Pool(starts.SETTINGS + ELSEWHERE) as pool:
        make_dir(pool.home / "elsewhere", DAEMON)
        yield pool


@pytest.fixture
def pool(running_pool):
    yield running_pool
    running_pool.clear()


@contextlib.contextmanager
def stopped(janitor, job, *moments):
    """A commit that has reached the first of these moments."""
    command = [sys.executable, "-c", STOPPING, "--commit", "--json", "--job", job.id]
    env = janitor.env | {"STOPS": " ".join(moments)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        try:
            wait_until_stopped(process)
            yield process
        finally:
            process.kill()


def wait_until_stopped(process):
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])


def go_to_next_stop(process):
    process.send_signal(signal.SIGCONT)
    wait_until_stopped(process)


def finish(process):
    process.send_signal(signal.SIGCONT)
    return json.loads(process.communicate(timeout=120)[0])


@pytest.mark.parametrize(
    ("moment", "root", "action"),
    [
        ("before-a-rename", "spool", "delete"),
        ("after-a-rename", "spool", "quarantine"),
        ("after-a-rename", "elsewhere", "delete"),
    ],
)
def test_a_job_that_starts_in_mid_move_runs(pool, janitor, moment, root, action):
    """The shadow lists the directory, janitor does all that it would, and the shadow goes on."""
    janitor.configure(action=action)
    job = WaitingJob(pool, f"{STAYS}\n+Elsewhere = {root == 'elsewhere'}", pool.home / root)
    before = snapshot(job.directory)
    with stopped(janitor, job, moment, "answered-again") as process:
        with job.started_and_paused_at(job.input):
            go_to_next_stop(process)
        assert job.outcome() == "return value 0"
        (report,) = finish(process)["jobs"]
    assert (report["skipped"], report["remove"]) == ("rolled-back", [])
    assert before.items() <= snapshot(job.directory).items()


def test_no_move_begins_if_the_job_started_after_the_schedd_answered(pool, janitor):
    job = WaitingJob(pool)
    with stopped(janitor, job, "answered") as process, job.started_and_paused_at(job.input):
        (report,) = finish(process)["jobs"]
    assert report["skipped"] == "changed"
    assert "opened its directory" in report["detail"]
    assert job.outcome() == "return value 0"


def test_a_job_starts_though_janitor_was_killed_in_mid_move(pool, janitor):
    job = WaitingJob(pool, STAYS)
    before = snapshot(job.directory)
    with stopped(janitor, job, "after-a-rename"):
        assert len(os.listdir(job.directory)) == 7
    job.start()
    assert job.outcome() == "return value 0"
    janitor.run("quarantine", "purge", "--commit")
    assert before.items() <= snapshot(job.directory).items()


def test_a_job_held_because_janitor_stalled_around_a_rename_gets_a_release_command(pool, janitor):
    job = WaitingJob(pool)
    with stopped(janitor, job, "before-a-rename", "after-a-rename") as process:
        with job.started_and_paused_at(job.input):
            go_to_next_stop(process)
        assert job.outcome() == "Job was held"
        wait_for(lambda: pool.ad(job.id)["JobStatus"] == 5, "the hold to reach the queue")
        done = finish(process)
    assert len(os.listdir(job.directory)) == 8
    assert [notice for notice in done["notices"] if notice.endswith(f"condor_release {job.id}")]


def test_a_hold_during_a_start_stops_the_job_with_every_config_fragment_installed(
    janitor, tmp_path
):
    fragments = [("preen",), ("submit",), ("ceiling", "--max", "1GB")]
    settings = "".join(janitor.run("fragment", *words).stdout for words in fragments)
    with Pool(starts.SETTINGS + settings) as pool:
        assert not starts.runs_on_after_a_hold_during_its_start(pool)
