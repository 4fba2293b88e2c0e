"""Each kind of request works with the older bindings that a package may use."""

import zipfile

import pytest

from tests.support import packages, spools
from tests.support.pool import OWNER


@pytest.mark.parametrize("version", ["24.0.21", "25.0.11"])
def test_every_command_works_with_older_bindings(pool, janitor, tmp_path, version):
    with zipfile.ZipFile(packages.bindings_wheel(f"htcondor=={version}")) as wheel:
        wheel.extractall(tmp_path / "bindings")
    janitor.env["JANITOR_BUNDLED_BINDINGS"] = str(tmp_path / "bindings")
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
