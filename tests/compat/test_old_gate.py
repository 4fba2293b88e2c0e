"""A site installed the start gate (a shadow hook) of release 1.1.0, then upgraded janitor."""

import subprocess

import pytest

from tests.compat.releases import released_janitor
from tests.support import spools, starts
from tests.support.pool import Pool
from tests.support.spools import names
from tests.support.starts import WaitingJob

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("old gate")]

# As `janitor fragment gate --help` advised. The last line is the site's own work.
SITE_HOOK = """\
#!/bin/sh -e
ad=$(cat)
stop=$(printf '%s\\n' "$ad" | sh {script}) || true
if [ -n "$stop" ]; then echo "$stop"; exit 0; fi
echo "$ad" | sed -n 's/^ClusterId/Seen/p'
"""
NEEDS_THE_SITES_HOOK = "on_exit_hold = ExitCode != 0 || Seen =!= ClusterId"


@pytest.fixture(scope="module")
def running_pool():
    with Pool(starts.SETTINGS) as pool:
        yield pool


@pytest.fixture
def pool(running_pool):
    yield running_pool
    running_pool.clear()
    (running_pool.home / "janitor.conf").unlink(missing_ok=True)


@pytest.fixture
def old(pool, janitor):
    return released_janitor("1.1.0", pool, janitor.home)


def install_gate(pool, janitor, site=""):
    (pool.home / "janitor.conf").write_text(site + janitor.run("fragment", "gate").stdout)


def gate_finding(janitor):
    """Also shows that `check` passes: the gate is a warning, not a failure."""
    (finding,) = [f for f in janitor.json("check")["checks"] if f["name"] == "gate"]
    return finding["status"], finding["detail"]


def test_jobs_are_swept_and_still_start_with_the_old_gate_installed(pool, janitor, old):
    install_gate(pool, old)
    assert "in place" in gate_finding(old)[1]
    jobs = []
    for each in (old, janitor):
        jobs.append(WaitingJob(pool))
        each.run("--commit")
        assert names(jobs[-1].directory) == {"a-3", "b-3", "a-4", "b-4"}
    for job in jobs:
        job.start()
    assert [job.outcome() for job in jobs] == ["return value 0"] * 2
    assert "Using SHADOW_JOB_HOOK" in (pool.home / "log/ShadowLog").read_text()


def test_the_old_gate_loses_a_hold_that_arrives_during_a_start(pool, old):
    """This is why it must go. It also shows that the same test without the gate could fail."""
    install_gate(pool, old)
    assert starts.runs_on_after_a_hold_during_its_start(pool)


def test_check_tells_how_to_remove_the_old_gate_until_its_file_is_regenerated(pool, janitor, old):
    install_gate(pool, old)
    status, detail = gate_finding(janitor)
    assert status == "warning"
    for part in ("can lose a condor_hold", "Delete the file", "condor_reconfig"):
        assert part in detail
    program, *arguments = detail.split("`")[1].split()
    named = pool.tool(program.removeprefix("condor_"), *arguments)
    assert str(pool.home / "janitor.conf") in named

    install_gate(pool, janitor)
    assert gate_finding(janitor)[0] == "ok"


def test_a_site_hook_that_calls_the_gate_script_still_works_and_check_warns_of_it(
    pool, janitor, old
):
    script = spools.write(pool.home / "janitor-gate.sh")
    program = spools.write(pool.home / "site-hook", SITE_HOOK.format(script=script))
    script.chmod(0o644)
    program.chmod(0o755)
    site = f"SHADOW_JOB_HOOK_KEYWORD = SITE\nSITE_HOOK_SHADOW_PREPARE_JOB = {program}\n"
    called = f"{site}JANITOR_GATE_CALLED_BY = SITE\n"
    for each in (old, janitor):
        script.write_text(each.run("fragment", "gate", "--script").stdout)
        install_gate(pool, each, called)
        status, detail = gate_finding(janitor)
        assert status == "warning"
        for part in ("can lose a condor_hold", "your own shadow hook", "JANITOR_GATE_CALLED_BY"):
            assert part in detail
        job = WaitingJob(pool, NEEDS_THE_SITES_HOOK)
        assert len(janitor.job(job.id, "--commit")["remove"]) == 4
        job.start()
        assert job.outcome() == "return value 0"

    install_gate(pool, janitor, site)
    assert gate_finding(janitor)[0] == "ok"


def test_the_current_gate_script_reads_all_of_its_input_and_prints_nothing(janitor):
    script = janitor.home / "janitor-gate.sh"
    script.write_text(janitor.run("fragment", "gate", "--script").stdout)
    # The second command would print whatever the script left unread.
    command = ["sh", "-ec", 'sh "$0" 45; cat', script]
    done = subprocess.run(command, input=b"ProcId = 0\n" * 20_000, capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
