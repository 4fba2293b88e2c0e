import pytest

from tests.support import packages
from tests.support.container import SOURCE, Container
from tests.support.service import Service

LEFT_BEHIND = (
    "/etc/janitor /var/lib/janitor* /etc/systemd/system/janitor* /etc/condor/config.d/* "
    "/etc/condor-ce /var/lib/condor-ce /srv/big"
)


@pytest.fixture(scope="session")
def container():
    with Container() as box:
        yield box


@pytest.fixture
def box(container):
    """With a fresh checkout and no trace of an earlier install."""
    container.copy_source()
    yield container
    print(container.sh("journalctl -u 'janitor*' -n 12 -o cat", code=None))
    container.copy_source()
    container.sh("dpkg --purge janitor")
    container.sh(f"make -C {SOURCE} uninstall")
    container.sh("systemctl stop condor-ce", code=None)
    container.sh(f"rm -rf {LEFT_BEHIND}")


@pytest.fixture
def service(box):
    return Service(box)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return packages.build(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def deb(built):
    return built[0]


@pytest.fixture(scope="session")
def rpm(built):
    return built[1]
