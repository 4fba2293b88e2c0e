"""`janitor check` fails for a limit that the running schedd is too old to enforce."""

import pytest

from tests.support.janitor import Janitor
from tests.support.limits import READ_OFTEN, findings, fragment, publish, refusal
from tests.support.pool import Pool
from tests.support.reports import ADMINISTERED
from tests.support.spools import vanilla_job, write

CEILING, OWNER, KEEP_FREE = 'job = "1GB"', 'owner = "1GB"', 'keep_free = "1%"'


def claim_version(pool, janitor, version):
    """janitor finds the real schedd through a copy of its address file, with another version."""
    address = (pool.spool / ".schedd_address").read_text().splitlines()[0]
    copy = janitor.home / "address"
    copy.write_text(f"{address}\n$CondorVersion: {version} Jan 02 2022 $\n")
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(copy)


@pytest.mark.parametrize(
    ("limit", "check", "has_other_roots", "too_old", "oldest"),
    [
        (CEILING, "ceiling", False, "9.0.19", "9.7.0"),
        (CEILING, "ceiling", False, "9.6.0", "9.7.0"),
        (OWNER, "limits", True, "9.0.1", "9.0.2"),
        (KEEP_FREE, "limits", False, "8.8.17", "9.0.2"),
        (KEEP_FREE, "limits", True, "9.0.19", "9.7.0"),
    ],
)
def test_check_fails_if_the_schedd_is_too_old_for_a_limit(
    pool, janitor, limit, check, has_other_roots, too_old, oldest
):
    janitor.configure(f"limits.{limit}")
    if has_other_roots:
        janitor.env["_CONDOR_ALTERNATE_JOB_SPOOL"] = f'"{janitor.home}"'
    claim_version(pool, janitor, too_old)
    (finding,) = findings(janitor, check, code=1)
    assert finding.startswith(f"failed: The schedd is version {too_old}, which is too old")
    assert f"Upgrade it to {oldest} or later" in finding

    claim_version(pool, janitor, oldest)
    assert "too old" not in "".join(findings(janitor, check, code=None))


def test_an_old_schedd_without_limits_passes_the_check(pool, janitor):
    claim_version(pool, janitor, "9.0.19")
    assert findings(janitor, "ceiling") == findings(janitor, "limits") == []


@pytest.mark.root
@pytest.mark.by_version
def test_a_schedd_that_cannot_make_jobs_wait_is_not_told_to_and_check_says_so(tmp_path):
    toml = 'limits = {owner = "1kB", wait = "2d"}'
    with Pool(ADMINISTERED + fragment(toml) + READ_OFTEN) as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.configure(toml)
        if pool.tool("version").split()[1] > "24":
            claim_version(pool, janitor, "24.0.21")
        write(vanilla_job(pool)[1] / "data", size=2000)
        publish(pool, janitor)
        assert "WaitIf" not in (pool.spool / "janitor-limits").read_text()
        assert refusal(pool, 1000)
        (said,) = findings(janitor, "wait", code=1)
        assert "Upgrade it to 24.7.3" in said
        assert "results and checkpoints of accepted jobs can take an owner" in said
