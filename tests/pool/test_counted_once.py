"""Every byte of the spool counts once, and in the same way in every report."""

import os

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, Pool, job_dir, make_dir
from tests.support.reports import rows_of
from tests.support.spools import write


def test_a_hard_link_counts_for_the_same_job_in_every_report(pool, janitor):
    (first, one), (second, other) = spools.vanilla_job(pool), spools.vanilla_job(pool)
    shared = write(other / "shared", size=5000)
    write(other / "own", size=30)
    for name in (one / "shared", one / "again"):
        os.link(shared, name)
    expected = {first: 5000, second: 30}

    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        metrics = daemon.metrics()

    assert expected.items() <= rows_of(janitor.json("usage")).items()
    for job, size in expected.items():
        explained = janitor.json("explain", job)
        assert rows_of(janitor.json("usage", "--job", job)) == {job: size}
        assert sum(kind["bytes"] for kind in explained["kinds"]) == size
        assert [v for k, v in metrics.items() if k.startswith(f"job_spool_bytes{{{job}}}")] == [
            size
        ]


def test_the_files_beside_an_alternate_root_inside_the_spool_are_counted(tmp_path):
    with Pool('ALTERNATE_JOB_SPOOL = "@HOME@/spool/more/jobs"') as pool:
        more = make_dir(pool.spool / "more", DAEMON)
        root = make_dir(more / "jobs", DAEMON)
        job = pool.submit("executable = /bin/true\nhold = true")
        write(job_dir(root, job) / "data", size=300)
        write(more / "backup/old.tar", size=4000)
        write(root / "stray", size=20)
        usage = Janitor(pool, tmp_path).json("usage")

    assert (rows_of(usage)[job], rows_of(usage)["(other)"]) == (300, 4020)
    others = {each["path"]: each["bytes"] for each in usage["paths"] if each["kind"] == "other"}
    assert others == {f"{more}/backup": 4000, f"{root}/stray": 20}
