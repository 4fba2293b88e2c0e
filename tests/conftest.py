import os
import subprocess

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
