"""The source of each release, taken from git, and ways to run it."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.condor_release import cached, run
from tests.support.janitor import REPOSITORY, Janitor

RELEASES = {"1.0.0": "17994b8", "1.1.0": "4e84a1c", "1.2.0": "2007386"}
# Only this release's Python names are public. Those that came later are internal.
PYTHON_RELEASE = "1.0.0"


def releases_from(first):
    versions = list(RELEASES)
    return versions[versions.index(first) :]


def source_of(version):
    def extract(tree):
        tree.mkdir()
        archive = tree / "source.tar"
        run("git", "archive", "--output", archive, RELEASES[version], "janitor", cwd=REPOSITORY)
        run("tar", "-xf", archive, "-C", tree)

    return cached("release", RELEASES[version], extract)


def script(name, source, *arguments, env=None):
    """Runs a file of this directory with the janitor package in `source`."""
    command = [sys.executable, "-P", Path(__file__).parent / name, *map(str, arguments)]
    environment = (env or {}) | {"PYTHONPATH": str(source)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def surface(source):
    done = script("surface.py", source)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert Path(found.pop("file")).is_relative_to(source)
    return found


def released_janitor(version, pool, home):
    janitor = Janitor(pool, home)
    janitor.env["PYTHONPATH"] = str(source_of(version))
    done = janitor.run("--version", env=janitor.env | {"PYTHONVERBOSE": "1"})
    assert done.stdout.split()[-1] == version
    # Today's code has the latest release's number too, so only the imported files tell them apart.
    assert f"{source_of(version)}/janitor/commands/main.py" in done.stderr
    assert f"{REPOSITORY}/janitor/" not in done.stderr
    return janitor
