"""A command that the tests fork gives what a new process gives."""

import re

import pytest

from tests.support import fork_server, spools


def result(done):
    """Without the times, and the figures of a volume that others use too."""
    varying = (
        r'"\w*(seconds|time|at|free\w*|used\w*)":("[^"]*"|[\d.e-]+)|.*% full.*|\S+\s+.B\s+free'
    )
    return done.returncode, re.sub(varying, "", done.stdout), done.stderr


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("--dry-run", 0),
        ("usage --job JOB --by kind", 0),
        ("explain JOB --json", 0),
        ("check", 0),
        ("explain 4242.0", 1),
        ("--no-such-flag", 2),
    ],
)
def test_a_fork_and_a_new_process_give_the_same_output_and_exit_code(pool, janitor, command, code):
    job, _, _ = spools.vm_job(pool)
    arguments = command.replace("JOB", job).split()
    assert fork_server.can_run(janitor.env)
    forked = janitor.run(*arguments, code=code)
    assert result(forked) == result(janitor.run_new_process(*arguments))


def test_a_fork_keeps_nothing_from_the_command_before_it(pool, janitor):
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(janitor.home / "none")
    assert janitor.json("usage")["source"] == "queue-log"
    del janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"]
    assert janitor.json("usage")["source"] == "schedd"


@pytest.mark.parametrize("name", ["PYTHONPATH", "LC_ALL", "TZ"])
def test_a_variable_that_is_read_at_the_start_needs_a_new_process(janitor, name):
    assert not fork_server.can_run(janitor.env | {name: "other"})
