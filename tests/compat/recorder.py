"""Runs a release from git, for `make compat RECORD=COMMIT` and for the benchmark."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.support.condor_release import cached, run
from tests.support.janitor import REPOSITORY, Janitor
from tests.support.pool import IS_ROOT

COMMIT = os.environ.get("RECORD")
HERE = Path(__file__).parent
FIXTURES = HERE / "fixtures"


def order(version):
    return [int(part) for part in version.split(".")]


def recorded():
    return sorted((path.name for path in FIXTURES.iterdir()), key=order)


@cache
def source(commit=COMMIT):
    commit = run("git", "rev-parse", commit, cwd=REPOSITORY).strip()

    def extract(tree):
        tree.mkdir()
        run("git", "archive", "--output", tree / "source.tar", commit, cwd=REPOSITORY)
        run("tar", "-xf", "source.tar", "janitor", "pyproject.toml", cwd=tree)

    return cached("release", commit, extract)


def version():
    return re.search(r'__version__ = "(.*)"', (source() / "janitor/__init__.py").read_text())[1]


def save(name, text):
    assert IS_ROOT, "Only root can record, since the fixtures must tell the accounts apart."
    for local in (tempfile.gettempdir(), "/tmp/", str(REPOSITORY), sys.prefix):
        assert local not in text, f"{name} would name a path of this machine:\n{text}"
    path = FIXTURES / version() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class ReleasedJanitor(Janitor):
    command = sys.executable, "-P", "-m", "janitor"

    def __init__(self, pool, home, commit=COMMIT):
        super().__init__(pool, home)
        self.env["PYTHONPATH"] = str(source(commit))
        # Today's code can have the same version, so only the imported files tell them apart.
        imported = self.run("--version", env=self.env | {"PYTHONVERBOSE": "1"}).stderr
        assert f"{source(commit)}/janitor/__init__.py" in imported
        assert f"{REPOSITORY}/janitor/" not in imported

    def start(self, *arguments, prefix=(), program=("-m", "janitor"), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.env} | options
        command = [*prefix, sys.executable, "-P", *program, *map(str, arguments)]
        return subprocess.Popen(command, text=True, **options)

    def run(self, *arguments, **options):
        return super().run(*arguments, **{"env": self.env} | options)

    def kill_before(self, function, call, *arguments):
        """Runs a command, and kills it just before that call of a function of quarantine/disk."""
        self.run(function, call, *arguments, program=[HERE / "killed.py"], code=-signal.SIGKILL)
