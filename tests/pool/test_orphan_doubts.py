"""No report calls a job an orphan if the rule `orphans` would doubt it."""

import shlex

import pytest

from tests.support import second_schedd
from tests.support.full_volumes import start_schedd, stop_schedd
from tests.support.janitor import Janitor
from tests.support.pool import BACKED_OFF, DAEMON, OWNER, Pool, job_dir, make_dir
from tests.support.reports import ADMINISTERED, levers_of, rows_of
from tests.support.spools import ago, write


def require_in_doubt(janitor, job, **options):
    for by in ("state", "kind"):
        rows = rows_of(janitor.json("usage", "--by", by, **options))
        assert (rows.get("in-doubt"), rows.get("orphan")) == (len("data"), None)
    notes = janitor.json("usage", "--owner", OWNER.pw_name, **options)["note"]
    assert [n["why"] for n in notes if n["key"] == job and "Ask your administrator" in n["why"]]
    explained = janitor.run("explain", job, **options).stdout
    assert "(queue-in-doubt)" in explained
    assert "orphan" not in explained
    levers = levers_of(janitor.json("advise", **options))
    assert not any(levers[key]["bytes"] for key in levers.keys() & {"sweep", "orphans"})


@pytest.mark.by_version
def test_a_log_that_is_cut_between_two_lines_makes_no_job_an_orphan(tmp_path):
    with Pool(ADMINISTERED + BACKED_OFF) as pool:
        janitor, log = Janitor(pool, tmp_path), pool.spool / "job_queue.log"
        job, later = pool.held_vm_job(), pool.held_vm_job()
        write(pool.job_dir(job) / "state", when=ago(100))
        stop_schedd(pool)
        lines = log.read_text().splitlines(keepends=True)
        # The later cluster stays, so the numbers alone raise no doubt.
        log.write_text("".join(x for x in lines if x.split()[1:2] not in ([job], ["01.-1"])))
        require_in_doubt(janitor, job)

        log.write_text("".join(lines[:1]))
        assert start_schedd(pool)
        assert pool.ad(later) == {}
        require_in_doubt(janitor, job)
        assert janitor.job(job, "--dry-run")["skipped"] == "queue-in-doubt"
        with janitor.serve() as daemon:
            daemon.wait_for("sweep")
            metrics = daemon.metrics()
        for name in ("spool_bytes", "spool_kind_bytes"):
            assert (metrics[f"{name}{{in-doubt}}"], metrics[f"{name}{{orphan}}"]) == (4, 0)


def test_files_that_are_older_than_the_queue_are_in_doubt_although_the_rule_is_off(pool, janitor):
    job = pool.held_vm_job().replace(".0", ".7")
    write(pool.job_dir(job) / "state", when=ago(2 * 365 * 24))
    require_in_doubt(janitor, job)


@pytest.mark.root
@pytest.mark.parametrize("known_from", ["condor-ce/condor_config", "janitor/other.toml"])
def test_a_job_of_another_masters_schedd_in_a_shared_directory_is_no_orphan(tmp_path, known_from):
    shared = make_dir(tmp_path / "shared", DAEMON)
    setting = f'ALTERNATE_JOB_SPOOL = "{shared}"'
    with Pool(setting) as pool, Pool(setting) as other:
        janitor = Janitor(pool, tmp_path)
        janitor.configure("rules.orphans.enabled = true")
        pool.held_vm_job(), pool.held_vm_job()
        other.submit("executable = /bin/true\nhold = true", 2)
        theirs = write(job_dir(shared, "1.1") / "state", when=ago(100))
        assert janitor.job("1.1", "--dry-run")["remove"]  # Nothing tells of the other schedd yet.

        file = tmp_path / "etc" / known_from
        file.parent.mkdir(parents=True)
        toml = f'schedd.condor_config = "{other.config}"'
        file.write_text(toml if file.suffix else other.config.read_text())
        layers = shlex.quote(f"lowerdir={tmp_path}/etc:/etc")
        script = f'mount -t overlay -o {layers} none /etc && exec "$@"'
        with_file = {"prefix": ("unshare", "--mount", "sh", "-c", script, "sh")}
        require_in_doubt(janitor, "1.1", **with_file)
        assert janitor.job("1.1", "--commit", **with_file)["skipped"] == "queue-in-doubt"
        assert theirs.exists()


@pytest.mark.by_version
def test_spool_is_in_doubt_if_a_second_schedd_puts_its_jobs_there(tmp_path):
    alternate = 'TWO.ALTERNATE_JOB_SPOOL = "@HOME@/spool"\n'
    pool = Pool(second_schedd.settings("@HOME@/two") + alternate)
    make_dir(pool.home / "two", DAEMON)
    with pool:
        pool.held_vm_job()
        write(pool.job_dir("1.1") / "state", when=ago(100))
        require_in_doubt(Janitor(pool, tmp_path), "1.1")
