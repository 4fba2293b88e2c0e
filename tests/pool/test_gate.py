"""Real jobs start while a real janitor is stopped, or dead, with half of their files out."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from janitor.gate import hook
from janitor.quarantine import signs
from tests.support import spools
from tests.support.faults import real_queue
from tests.support.pool import DAEMON, EXECUTE_NODE, Pool, job_dir, make_dir, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gate")]

# Each start has a new shadow, which reads gate.conf afresh.
SETTINGS = """\
SHADOW_WORKLIFE = 0
ALTERNATE_JOB_SPOOL = ifThenElse(Elsewhere =?= true, "@HOME@/elsewhere", undefined)
include ifexist : @HOME@/gate.conf
"""
# The job is held unless it is given every file.
JOB = """\
executable = /bin/sh
transfer_executable = false
arguments = "-c 'test `ls a-? b-? | wc -l` = 8'"
should_transfer_files = YES
request_disk = 1024
request_memory = 32
log = events.$(Cluster)
hold = true
on_exit_hold = ExitCode != 0
+JanitorSeries = "*-{n}"
"""
STOP_IN_MID_MOVE = """\
import os, signal
from janitor.cli.main import main
from janitor.quarantine import disk

def rename_and_stop(*arguments, real=disk.rename_new):
    if "ALSO_BEFORE" in os.environ:
        os.kill(os.getpid(), signal.SIGSTOP)
    real(*arguments)
    disk.rename_new = real
    os.kill(os.getpid(), signal.SIGSTOP)

disk.rename_new = rename_and_stop
main()
"""


@pytest.fixture(scope="module")
def running_pool():
    with Pool(EXECUTE_NODE + SETTINGS) as pool:
        make_dir(pool.home / "elsewhere", DAEMON)
        yield pool


@pytest.fixture
def pool(running_pool):
    yield running_pool
    running_pool.clear()
    (running_pool.home / "gate.conf").unlink(missing_ok=True)


def install_gate(pool, janitor, wait, site=""):
    fragment = janitor.run("fragment", "gate").stdout
    (pool.home / "gate.conf").write_text(f"{site}\n{fragment}JANITOR_GATE_WAIT = {wait}\n")


def submit(pool, extra="", root=None):
    job = pool.submit(JOB + extra)
    directory = job_dir(root or pool.spool, job)
    for step in range(1, 5):
        for part in "ab":
            spools.write(directory / f"{part}-{step}", when=spools.ago(6 - step))
    return job, directory


def events(pool, job):
    return (pool.work / f"events.{job.partition('.')[0]}").read_text()


def outcome(pool, job):
    def ended():
        return re.findall(r"Job was held|return value \d", events(pool, job))

    return wait_for(ended, f"the end of job {job}")[0]


def is_at_the_gate(pool, job):
    log = pool.home / "log/ShadowLog"
    return log.exists() and re.search(rf"\({job}\).*Using SHADOW_JOB_HOOK", log.read_text())


@contextlib.contextmanager
def stopped_in_mid_move(janitor, job):
    command = [sys.executable, "-c", STOP_IN_MID_MOVE, "--commit", "--json", "--job", job]
    with subprocess.Popen(command, env=janitor.env, stdout=subprocess.PIPE, umask=0o077) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            yield process
        finally:
            process.kill()


def resume(process):
    process.send_signal(signal.SIGCONT)
    return json.loads(process.communicate(timeout=120)[0])


def gate_finding(janitor):
    (finding,) = [f for f in janitor.json("check", code=None)["checks"] if f["name"] == "gate"]
    return finding


@pytest.mark.parametrize("root", ["spool", "elsewhere"])
def test_a_start_waits_for_the_move_and_then_has_every_file(pool, janitor, root):
    janitor.configure(action="delete")
    install_gate(pool, janitor, wait=100)
    job, directory = submit(pool, f"+Elsewhere = {root == 'elsewhere'}", pool.home / root)
    other, _ = submit(pool)
    with stopped_in_mid_move(janitor, job) as process:
        assert len(os.listdir(directory)) == 7
        pool.tool("release", job)
        wait_for(lambda: is_at_the_gate(pool, job), "the job to reach the gate")
        pool.tool("release", other)
        assert outcome(pool, other) == "return value 0"
        assert "Job executing" not in events(pool, job)
        done = resume(process)
    assert done["jobs"][0]["skipped"] == "rolled-back"
    assert outcome(pool, job) == "return value 0"
    assert os.listdir(pool.spool / "janitor-gate") == []


def test_a_job_goes_back_to_the_queue_while_janitor_is_stalled(pool, janitor):
    install_gate(pool, janitor, wait=1)
    job, _ = submit(pool)
    with stopped_in_mid_move(janitor, job) as process:
        pool.tool("release", job)
        wait_for(lambda: "janitor is still moving" in events(pool, job), "the start to be put off")
        assert "Job executing" not in events(pool, job)
        resume(process)
    assert outcome(pool, job) == "return value 0"


def test_a_start_waits_for_a_killed_janitor_to_put_the_files_back(pool, janitor):
    install_gate(pool, janitor, wait=100)
    job, _ = submit(pool)
    with stopped_in_mid_move(janitor, job):
        pool.tool("release", job)
        wait_for(lambda: is_at_the_gate(pool, job), "the job to reach the gate")
    janitor.run("quarantine", "purge", "--commit")
    assert os.listdir(pool.spool / "janitor-gate") == []
    assert outcome(pool, job) == "return value 0"


def test_a_job_starts_though_janitor_dies_with_a_file_that_the_shadow_has_listed(pool, janitor):
    install_gate(pool, janitor, wait=5)
    job, directory = submit(pool, "arguments = \"-c 'ls a-3 b-3 a-4 b-4'\"")
    janitor.env["ALSO_BEFORE"] = "1"
    with stopped_in_mid_move(janitor, job) as process:
        pool.tool("release", job)
        wait_for(lambda: is_at_the_gate(pool, job), "the job to reach the gate")
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: len(os.listdir(directory)) == 7, "a file to leave")
    assert outcome(pool, job) == "return value 0"
    janitor.run("--commit")


def test_a_hook_of_the_site_keeps_its_place_and_can_call_the_gate(pool, janitor):
    script = spools.write(pool.home / "gate.sh", janitor.run("fragment", "gate", "--script").stdout)
    recipe = janitor.run("fragment", "gate", "--help").stdout.partition("hook with:")[2]
    recipe = recipe.partition("Options:")[0].replace("/etc/condor/janitor-gate.sh", f"{script} 1")
    own_work = "echo \"$ad\" | sed -n 's/^ClusterId/Seen/p'"
    program = spools.write(pool.home / "site-hook", f"#!/bin/sh -e\n{recipe}\n{own_work}\n")
    script.chmod(0o644)
    program.chmod(0o755)
    site = f"SHADOW_JOB_HOOK_KEYWORD = SITE\nSITE_HOOK_SHADOW_PREPARE_JOB = {program}\n"
    janitor.configure(mode="commit")
    install_gate(pool, janitor, hook.WAIT_SECONDS, site)
    assert gate_finding(janitor)["status"] == "warning"

    install_gate(pool, janitor, hook.WAIT_SECONDS, f"{site}JANITOR_GATE_CALLED_BY = SITE")
    assert gate_finding(janitor)["status"] == "ok"
    job, _ = submit(pool, "on_exit_hold = ExitCode != 0 || Seen =!= ClusterId")
    with stopped_in_mid_move(janitor, job) as process:
        pool.tool("release", job)
        wait_for(lambda: "janitor is still moving" in events(pool, job), "the start to be put off")
        resume(process)
    assert outcome(pool, job) == "return value 0"


def test_check_tells_whether_the_gate_is_in_place(pool, janitor):
    janitor.configure(mode="commit")
    assert gate_finding(janitor)["status"] == "warning"
    install_gate(pool, janitor, hook.WAIT_SECONDS)
    assert gate_finding(janitor)["status"] == "ok"
    assert "in place" in gate_finding(janitor)["detail"]


def test_one_fragment_gives_each_schedd_of_a_master_a_gate_of_its_own(pool, janitor, tmp_path):
    second = f"TWO.SPOOL = {tmp_path}\nTWO.SCHEDD_ADDRESS_FILE = {tmp_path}/.schedd_address"
    install_gate(pool, janitor, hook.WAIT_SECONDS, second)
    for local_name, spool in (("", pool.spool), ("TWO", tmp_path)):
        janitor.configure(local_name=local_name)
        with real_queue(janitor) as queue:
            assert f"'{spool}'" in queue.site().hook.arguments
            assert signs.are_heeded(queue.site())
        assert f"set -- {spool} " in janitor.run("fragment", "gate", "--script").stdout


def test_without_the_gate_a_job_that_the_move_got_held_is_named(pool, janitor):
    job, directory = submit(pool)
    with stopped_in_mid_move(janitor, job) as process:
        pool.tool("release", job)
        assert outcome(pool, job) == "Job was held"
        wait_for(lambda: pool.ad(job)["JobStatus"] == 5, "the hold to reach the queue")
        done = resume(process)
    assert len(os.listdir(directory)) == 8
    assert [notice for notice in done["notices"] if notice.endswith(f"condor_release {job}")]
