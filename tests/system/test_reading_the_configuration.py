"""The installers choose a schedd, and whether to start the service, by janitor's configuration."""

import subprocess
import sys

import pytest

from tests.support.janitor import REPOSITORY

# `condor_config_val` is replaced, so that the host's own HTCondor is never asked.
SCRIPT = """\
set -eu
SOURCE=$1
. "$SOURCE/packaging/installer/common.sh"
CONFIGS=$2 PROGRAM=$3
ask_condor() { :; }
use_instance janitor
say "$(configured mode)|${CONDOR_CONFIG:-}|$LOCAL_NAME"
"""


def read(directory, content, program=sys.prefix):
    (directory / "janitor.toml").write_text(content)
    command = ["sh", "-c", SCRIPT, "sh", REPOSITORY, directory, program]
    env = {"PATH": "/usr/bin:/bin", "CONDOR_CONFIG": ""}
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            'mode = "commit"\n[schedd]\ncondor_config = "/a b"\nlocal_name = "TWO"',
            "commit|/a b|TWO",
        ),
        ('mode = "commit"\nmisspelt = 1', "commit||"),
        ("", "||"),
        ("not TOML", "||"),
    ],
)
def test_the_installers_read_the_mode_and_the_schedd(tmp_path, content, expected):
    done = read(tmp_path, content)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{expected}\n", "")


def test_an_installer_stops_if_its_python_fails(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").write_text("#!/bin/sh\nexit 1")
    (tmp_path / "bin/python").chmod(0o755)
    done = read(tmp_path, 'mode = "commit"', tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Cannot read schedd.condor_config" in done.stderr
