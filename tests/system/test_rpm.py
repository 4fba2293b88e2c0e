"""The .rpm, installed by dnf in a root that has EL9's glibc. It has no systemd and no SELinux."""

import json
import shutil
import zipfile

import pytest

from janitor.condor.versions import lacks_fs_fix, version_numbers
from tests.support import packages, spools
from tests.support.condor_release import run
from tests.support.container import require_tools
from tests.support.janitor import REPOSITORY

pytestmark = [pytest.mark.root, pytest.mark.xdist_group("systemd")]


def test_rpmlint_has_no_error_or_warning(rpm):
    require_tools(rpmlint="rpmlint")
    said = run("rpmlint", "--config", REPOSITORY / "packaging/rpmlint.toml", rpm)
    assert " 0 errors, 0 warnings" in said


@pytest.fixture(scope="module")
def el9(tmp_path_factory, rpm):
    root = tmp_path_factory.mktemp("el9") / "root"
    dnf = packages.like_el9(root)
    (root / "etc/janitor").mkdir()
    (root / "etc/janitor/janitor.toml").write_text('interval = "7m"\n')
    said = packages.beside(root, *dnf, "install", rpm)
    assert "janitor is installed" in said, said
    return root, dnf


@pytest.mark.parametrize("on_host", ["", "htcondor==24.0.21", "htcondor==25.0.11", "htcondor"])
def test_a_dry_run_works_with_the_bundled_bindings_and_with_the_hosts(el9, pool, on_host):
    root, _ = el9
    site_packages = root / "usr/lib64/python3.9/site-packages"
    shutil.rmtree(site_packages, ignore_errors=True)
    is_old = lacks_fs_fix(version_numbers(pool.tool("version")))
    expected = f"{'24.0.21' if is_old else '25.0.14'}, bundled with janitor"
    if on_host:
        wheel = packages.bindings_wheel(on_host)
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site_packages)
        (site_packages / "msgspec.py").write_text("raise SystemExit('that is for Python 3.9')")
        expected = f"{wheel.name.split('-')[1]}, the host's own"
    _, _, stale = spools.vm_job(pool)

    def inside(*command):
        environment = {"CONDOR_CONFIG": str(pool.config)}
        options = {"shared": [pool.home], "network": True, "environment": environment}
        return packages.beside(root, "chroot", root, *command, **options)

    glibc = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert inside("/usr/lib/janitor/bin/python", "-c", glibc) == "glibc 2.34\n"
    assert json.loads(inside("janitor", "--dry-run", "--json"))["totals"]["files"] == len(stale)
    checks = json.loads(inside("sh", "-c", "janitor check --json || true"))["checks"]
    (bindings,) = [each["detail"] for each in checks if each["name"] == "bindings"]
    assert bindings.startswith(expected)


def test_a_reinstall_and_a_removal_keep_an_edited_configuration(el9, rpm):
    root, dnf = el9
    for command in (["reinstall", rpm], ["remove", "janitor"]):
        packages.beside(root, *dnf, *command)
        assert (root / "etc/janitor/janitor.toml").read_text() == 'interval = "7m"\n'
    assert not (root / "usr/lib/janitor").exists()
    assert (root / "etc/condor/config.d/99-janitor.conf").exists()
