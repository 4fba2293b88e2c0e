"""With SEC_USE_LOW_DATA_MODE, a schedd refuses long queries from a client that it does not know."""

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import VM_JOB, Pool
from tests.support.reports import rows_of

pytestmark = pytest.mark.by_version

# HTCondor 25 recommends this, and HTCondor 23 does not.
ANYONE_MAY_READ = "".join(
    f"SEC_{level}_{feature} = OPTIONAL\n"
    for level in ("READ", "CLIENT")
    for feature in ("AUTHENTICATION", "ENCRYPTION", "INTEGRITY")
)
NO_METHOD = {"_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS": "KERBEROS"}


@pytest.mark.parametrize("client", [{}, NO_METHOD], ids=["authenticates", "cannot authenticate"])
def test_janitor_works_in_low_data_mode(tmp_path, client):
    with Pool(f"{ANYONE_MAY_READ}SCHEDD.SEC_USE_LOW_DATA_MODE = true") as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.env |= client
        _, directory, stale = spools.vm_job(pool)
        pool.submit(f"{VM_JOB}hold = true", 200)
        # These ids are scattered, so a query that names them all is long.
        for proc in range(0, 300, 2):
            spools.write(pool.job_dir(f"2.{proc}") / "state")
        found = janitor.json("usage", "--by", "state")
        assert (found["source"], rows_of(found)["orphan"]) == ("schedd", 50 * len("data"))
        janitor.run("check")
        assert janitor.json("advise")["source"] == "schedd"
        janitor.run("--commit")
        assert not stale & spools.names(directory)
        assert ("low-data mode" in (pool.home / "log/SchedLog").read_text()) <= bool(client)


def test_a_site_that_requires_authentication_of_its_clients_still_does(tmp_path):
    with Pool("SEC_USE_LOW_DATA_MODE = true") as pool:
        janitor = Janitor(pool, tmp_path)
        janitor.env |= NO_METHOD | {"_CONDOR_SEC_CLIENT_AUTHENTICATION": "REQUIRED"}
        assert "Cannot query the schedd" in janitor.fails("--dry-run", code=1)
