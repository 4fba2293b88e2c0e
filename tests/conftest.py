import gc
import os
import shlex
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support.janitor import Janitor
from tests.support.pool import IS_ROOT, Pool

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_xdist_setupnodes(specs):
    """Gives each worker its own list of processes.

    HTCondor reads all of /proc whenever a job starts or ends, so the jobs of one pool would slow
    every other pool. The shell is process 1, which must collect orphans.
    """
    alone = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    if IS_ROOT and subprocess.run([*alone, "true"], check=False).returncode == 0:
        for spec in specs:
            spec.python = shlex.join([*alone, "sh", "-c", '"$@"; exit', "sh", sys.executable])


def pytest_itemcollected(item):
    if item.get_closest_marker("slow"):
        item.add_marker("by_version")


def pytest_collection_modifyitems(items):
    """Tests that mostly wait go first, so that the others can use the CPU meanwhile."""
    items.sort(key=lambda item: [not item.get_closest_marker(name) for name in ("long", "slow")])


def pytest_collection_finish():
    gc.freeze()  # Later collections need not search the modules and the tests.
    gc.set_threshold(20_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and not IS_ROOT:
        pytest.skip("needs root")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_pool():
    with Pool() as pool:
        yield pool


@pytest.fixture
def pool(shared_pool):
    """A real schedd with an empty queue and no job directories. It has no execute node."""
    yield shared_pool
    shared_pool.clear()
    ours = [p for p in shared_pool.spool.iterdir() if p.name.startswith(("janitor", "cluster"))]
    ours += [p for p in shared_pool.spool.iterdir() if p.name.isdigit()]
    subprocess.run(["rm", "-rf", "--one-file-system", *ours], check=True)


@pytest.fixture
def janitor(pool, tmp_path):
    return Janitor(pool, tmp_path)
