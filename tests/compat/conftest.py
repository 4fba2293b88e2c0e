import pytest

from tests.compat import recorder, recordings
from tests.compat.promises import checked_janitor
from tests.support import own_mount
from tests.support.pool import Pool


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.addinivalue_line("markers", "since(version): the first release that a test applies to")
    own_mount.pytest_configure(config)


def applies(test, version):
    since = test.get_closest_marker("since")
    return not since or recorder.order(version) >= recorder.order(since.args[0])


def pytest_generate_tests(metafunc):
    if "version" in metafunc.fixturenames and not recorder.COMMIT:
        test = metafunc.definition
        metafunc.parametrize("version", [v for v in recorder.recorded() if applies(test, v)])


def pytest_collection_modifyitems(items):
    if recorder.COMMIT:
        items[:] = [test for test in items if applies(test, recorder.version())]


@pytest.fixture
def version():
    """The release that is being recorded. Otherwise a test gets each recorded one in turn."""
    return recorder.version()


@pytest.fixture
def pool():
    """A new one for each test, so that its jobs have the ids that they had in the recording."""
    with Pool() as pool:
        yield pool


@pytest.fixture
def release(version, pool, janitor):
    return recordings.Release(version, pool, janitor)


@pytest.fixture
def checked(pool, tmp_path):
    return checked_janitor(pool, tmp_path)
