"""A reader that closes the pipe does not change a command's exit code."""

import os
import subprocess

import pytest

from tests.support.janitor import Janitor


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("manual", 0),
        ("completion bash", 0),
        ("--help", 0),
        ("quarantine purge --help", 0),
        ("--version", 0),
        ("fragment all", 0),
        ("check --config-only --json", 0),
        ("--no-such-flag", 2),
        ("check --config-only --config /no/such/file", 2),
    ],
)
def test_the_exit_code_stays_what_it_would_have_been(tmp_path, command, code):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        process = Janitor(None, tmp_path).start(*command.split(), stdout=pipe, stderr=pipe)
    assert process.wait() == code


def test_nothing_is_said_about_the_closed_pipe(tmp_path):
    process = Janitor(None, tmp_path).start("manual", stderr=subprocess.PIPE)
    with process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
