"""The bindings that a package may use: which it chooses, and that each request works with them."""

import zipfile

import pytest

from janitor.condor.versions import lacks_fs_fix, version_numbers
from tests.pool.test_old_schedd import claim_version
from tests.support import packages, spools
from tests.support.janitor import Janitor
from tests.support.limits import findings
from tests.support.pool import OWNER, Pool

NEW, OLD = "25.0.14", "24.0.21"
ONLY_FS = """\
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
SEC_CLIENT_AUTHENTICATION_METHODS = FS
SEC_READ_AUTHENTICATION = REQUIRED
DAEMON_LIST = MASTER, SCHEDD
"""


def unpack(version, directory):
    with zipfile.ZipFile(packages.bindings_wheel(f"htcondor=={version}")) as wheel:
        wheel.extractall(directory)
    return {"JANITOR_BUNDLED_BINDINGS": str(directory)}


@pytest.fixture(scope="module")
def as_in_a_package(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bindings")
    unpack(OLD, directory / "for-old-schedds")
    return unpack(NEW, directory)


@pytest.mark.by_version
def test_a_package_works_with_a_schedd_that_has_only_fs(as_in_a_package, tmp_path):
    with Pool(ONLY_FS) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.env |= as_in_a_package
        _, _, stale = spools.vm_job(pool)
        assert janitor.json("--commit")["totals"]["files"] == len(stale)


def test_a_package_uses_the_old_bindings_only_for_a_schedd_without_the_fix(
    pool, janitor, as_in_a_package
):
    janitor.env |= as_in_a_package
    for schedd, used in {"9.0.19": OLD, "25.11.0": OLD, "24.0.22": NEW}.items():
        claim_version(pool, janitor, schedd)
        (finding,) = findings(janitor, "bindings", code=None)
        assert finding.startswith(f"ok: {used}, bundled"), schedd


@pytest.mark.parametrize(
    ("last_without", "first_with"),
    [
        ("24.0.21", "24.0.22"),
        ("24.11.2", "24.12.22"),
        ("25.0.11", "25.0.12"),
        ("25.11.0", "25.11.1"),
        ("23.10.29", "26.0.1"),
    ],
)
def test_which_versions_have_the_fix(last_without, first_with):
    assert lacks_fs_fix(version_numbers(last_without))
    assert not lacks_fs_fix(version_numbers(first_with))


def test_check_warns_of_old_bindings_that_the_schedd_does_not_need(pool, janitor, as_in_a_package):
    old = f"{as_in_a_package['JANITOR_BUNDLED_BINDINGS']}/for-old-schedds"
    janitor.env["JANITOR_BUNDLED_BINDINGS"] = old
    claim_version(pool, janitor, "25.0.12")
    (finding,) = findings(janitor, "bindings", code=None)
    assert finding.startswith(f"warning: {OLD}")


@pytest.mark.parametrize("version", [OLD, NEW])
@pytest.mark.by_version
def test_every_command_works_with_older_bindings(pool, janitor, tmp_path, version):
    janitor.env |= unpack(version, tmp_path / "bindings")
    job, _, _ = spools.series_job(pool)
    orphan, _, _ = spools.orphan_job(pool)
    limits = 'limits.job = "1GB"\nlimits.owner = "1GB"\npublish.min_size = "1B"\n'
    janitor.configure(limits + spools.ALL_RULES)

    checks = {each["name"]: each["detail"] for each in janitor.json("check")["checks"]}
    assert checks["bindings"].startswith(version)
    reports = [
        "--commit --constraint true",
        "--commit",
        "usage --by JobUniverse",
        f"usage --owner {OWNER.pw_name}",
        "advise --held-for 0s --notice 7d",
        f"explain {job}",
        f"quarantine restore {orphan}",
    ]
    printed = [janitor.run(*command.split()).stdout for command in reports]

    assert [text for text in (*printed, *checks.values()) if "bindings failed" in text] == []
    ad = pool.ad(job)
    assert int(ad["JanitorSpoolBytes"]) > 0
    assert ad["JanitorStatus"].startswith("janitor quarantined step-1")
