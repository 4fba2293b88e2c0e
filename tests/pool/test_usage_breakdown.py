"""Who uses the spool: grouping and filtering, and reports without root or without a schedd."""

import contextlib
import os
import pty
import time

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, OWNER, make_dir
from tests.support.reports import as_owner, rows_of
from tests.support.spools import ago, beside, vanilla_job, write

DAY = 86400
ME = OWNER.pw_name


def cluster_of(job):
    return job.partition(".")[0]


def without_schedd(janitor, tmp_path):
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "no-address")


def test_usage_groups_by_several_keys_and_filters_by_owner_job_and_constraint(pool, janitor):
    old = pool.submit('executable = /bin/true\nhold = true\n+Project = "a"', count=2)
    cluster, twin = cluster_of(old), f"{cluster_of(old)}.1"
    new, directory = vanilla_job(pool, '+Project = "b"')
    write(directory / "run.log", size=10**7)
    write(pool.job_dir(old) / "data", bytes(300))
    write(pool.job_dir(twin) / "data", bytes(20))
    entered = int(time.time()) - 20 * DAY
    pool.edit(old, EnteredCurrentStatus=entered)

    def rows(*flags):
        return rows_of(janitor.json("usage", *flags))

    assert rows("--by", "cluster", "--owner", ME) == {cluster_of(new): 10**7, cluster: 320}
    assert rows("--by", "Age, kind", "--owner", ME) == {
        "0-1d,log": 10**7,
        "14-30d,other": 300,
        "0-1d,other": 20,
    }
    assert rows("--job", cluster) == rows("--constraint", 'Project == "a"') == {old: 300, twin: 20}
    assert rows("--job", twin, "--job", new, "--constraint", "ProcId == 1") == {twin: 20}
    found = janitor.json("usage", "--job", old, "--job", new)
    sparse, row = found["rows"]
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(entered))
    assert (row["owner"], row["state"], row["since"]) == (ME, "held", since)
    assert (found["source"], found["notices"]) == ("schedd", [])
    assert sparse["allocated_bytes"] < found["totals"]["allocated_bytes"] < 10**5
    shown = janitor.run("usage", "--by", "job").stdout
    assert f"{old} {ME} held 20d 300 B" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("flags", "notice"),
    [
        (["--constraint", "JobStatus == 2"], "--constraint matches no job"),
        (["--constraint", "JobStatus == 5 || Projekt"], "Projekt, an attribute that no job has"),
        (["--owner", ME.upper()], f"Did you mean {ME}?"),
        (["--job", "4242"], "--job 4242 matches no job"),
    ],
)
def test_a_filter_that_matches_nothing_or_looks_misspelt_is_pointed_out(
    pool, janitor, flags, notice
):
    write(vanilla_job(pool)[1] / "data")
    (said,) = janitor.json("usage", *flags)["notices"]
    assert notice in said


def test_a_clusters_files_count_for_its_owner_and_as_orphans_once_it_has_left(pool, janitor):
    gone = int(cluster_of(pool.held_vm_job()))
    pool.clear()
    cluster = int(cluster_of(pool.submit("executable = /bin/true\nhold = true")))
    for number in (gone, cluster, 9999):
        level = make_dir(pool.spool / str(number), DAEMON)
        executable = write(level / f"cluster{number}.ickpt.subproc0", bytes(700))
        write(level / f"condor_submit.{number}.items", bytes(40))
        os.link(executable, pool.spool / f"cluster-exe-{number}")

    rows = rows_of(janitor.json("usage", "--by", "job,owner,state,kind"))

    assert {key: size for key, size in rows.items() if "(htcondor)" not in key} == {
        f"(cluster {cluster}),{ME},held,input": 740,
        f"(cluster {gone}),{ME},orphan,orphan": 740,
        f"(cluster 9999),{ME},in-doubt,in-doubt": 740,
    }
    assert f"condor_rm {cluster}\n" in janitor.run("usage", "--owner", ME).stdout


def test_an_owner_is_told_to_delete_only_files_with_a_core_dump_header(pool, janitor):
    job, directory = vanilla_job(pool)
    write(directory / "core/weights.bin", bytes(5000))
    write(directory / "reactor.core", bytes(600))
    write(directory / "core.7", spools.CORE)
    found = janitor.json("usage", "--owner", ME)
    assert (
        f"{len(spools.CORE)} B of core dumps (core.7)" in found["note"][0]["steps"][-1]["purpose"]
    )
    assert rows_of(janitor.json("usage", "--job", job, "--by", "kind"))["other"] == 5000 + 600


def test_only_a_transfer_that_nothing_will_finish_is_dead(pool, janitor):
    jobs = {state: vanilla_job(pool) for state in ("dead", "fresh", "arrived", "swapping")}
    for state, (_, directory) in jobs.items():
        when = time.time() if state == "fresh" else ago(5)
        write(beside(directory, ".tmp") / "part", bytes(100), when)
    write(beside(jobs["arrived"][1], ".tmp") / ".ccommit.con", b"")
    write(beside(jobs["swapping"][1], ".swap") / "part", bytes(11))
    assert rows_of(janitor.json("usage", "--by", "job,kind", "--owner", ME)) == {
        f"{jobs['dead'][0]},dead-transfer": 100,
        f"{jobs['fresh'][0]},other": 100,
        f"{jobs['arrived'][0]},other": 100,
        f"{jobs['swapping'][0]},other": 111,
    }


def test_without_a_schedd_reports_use_the_queue_log_and_then_the_disk_alone(
    pool, janitor, tmp_path
):
    job, _, _ = spools.series_job(pool)
    pool.edit(job, EnteredCurrentStatus=int(time.time()) - 20 * DAY)
    commands = ["usage", "--job", job], ["explain", job], ["advise"]

    def reports(source):
        found = [janitor.json(*command) for command in commands]
        assert {document["source"] for document in found} == {source}
        return found[0]["rows"], found[1]["generations"], found[2]["levers"]

    live = reports("schedd")
    without_schedd(janitor, tmp_path)
    assert reports("queue-log") == live
    assert "used the job queue log" in janitor.run("explain", job).stdout
    assert "Projekt" in janitor.json("usage", "--constraint", "Projekt")["notices"][-1]

    janitor.env["_CONDOR_JOB_QUEUE_LOG"] = str(tmp_path / "no-log")
    (row,), generations, levers = reports("disk")
    assert (row["owner"], row["state"], row["bytes"]) == (ME, "unknown", live[0][0]["bytes"])
    assert (generations, sum(lever["bytes"] for lever in levers)) == ([], 0)
    assert janitor.json("usage")["undeclared_series"] == []
    assert janitor.json("usage", "--constraint", "true")["rows"] == []
    assert "schedd does not answer" in janitor.fails("explain", "4242.0", code=1)


@pytest.mark.root
def test_an_owner_without_root_sees_their_own_jobs_beside_a_quarantine(pool):
    home = make_dir(pool.home / "janitor", DAEMON)
    janitor = Janitor(pool, home)
    mine, directory, _ = spools.series_job(pool)
    janitor.run("--commit")
    write(directory / "step-5/state", bytes(500), ago(1))
    theirs, foreign = vanilla_job(pool)
    write(foreign / "secret", bytes(9000))
    os.chown(foreign, DAEMON.pw_uid, DAEMON.pw_gid)

    # New bindings cannot use FS with an old schedd, so the owner gets a token of this pool.
    token = pool.tool("token_create", "-identity", f"{ME}@localhost")
    write(home / "tokens/pool", token).chmod(0o600)
    owners = {
        "prefix": as_owner(home),
        "env": janitor.env | {"_CONDOR_SEC_TOKEN_DIRECTORY": home / "tokens"},
    }

    found = janitor.json("usage", **owners)

    (row,) = janitor.json("usage", "--job", mine)["rows"]
    assert [each for each in found["rows"] if each["key"] != "(htcondor)"] == [row]
    assert (found["unmeasured"], found["errors"]) == ([theirs], [])
    others, quarantine = found["notices"]
    assert "1 directory of other accounts" in others
    assert "Only root can see the quarantine" in quarantine
    explained = janitor.json("explain", mine, **owners)
    assert explained["generations"] == janitor.json("explain", mine)["generations"]
    assert (explained["quarantine"], explained["notices"]) == ([], [quarantine])
    assert janitor.json("advise", **owners)["unmeasured"] == [theirs]
    assert janitor.json("explain", theirs, **owners, code=3)["skipped"] == "no-permission"


def test_explain_points_out_every_misspelt_attribute(pool, janitor):
    job, directory = vanilla_job(pool, '+JanitorSeries = "ckpt-{n}"\n+JanitorRetainCount = 3')
    write(directory / "step-1")
    assert "janitor knows no attribute JanitorRetainCount" in janitor.run("explain", job).stdout
    assert len(janitor.json("explain", job)["remarks"]) == 2


def on_a_terminal(janitor, *arguments):
    ours, theirs = pty.openpty()
    environment = janitor.env | {"TERM": "dumb"}
    with janitor.start(*arguments, stdout=theirs, env=environment), open(ours, "rb") as screen:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # That is how a terminal tells of the end.
            while chunk := screen.read1():
                shown += chunk
    return shown.decode().splitlines()


def test_every_report_fits_80_columns_except_for_paths_and_commands(pool, janitor):
    stem = "a-model-with-a-rather-long-name-lr0.001-epoch"
    job, directory = vanilla_job(pool, f'+JanitorSeries = "{stem}-{{n}}.ckpt"')
    _, undeclared = vanilla_job(pool)
    for step in range(1, 6):
        write(directory / f"{stem}-{step}.ckpt", when=ago(9 - step), size=10**11)
        write(undeclared / f"{stem}-{step}.ckpt", when=ago(9 - step), size=10**11)
    for _ in range(3):
        spools.vm_job(pool)
    spools.core_job(pool)
    spools.vm_job(pool, "+JanitorSkip = true")
    commands = [
        "--dry-run",
        f"explain {job}",
        "--commit --verbose",
        "usage",
        "usage --by cluster,job,kind,age",
        f"usage --owner {ME}",
        "advise --held-for 0s",
        "quarantine list",
        "check",
    ]
    for command in commands:
        lines = on_a_terminal(janitor, *command.split())
        copied = ("/", "condor_", "JANITOR_CONFIG=", "SYSTEM_PERIODIC", "+Janitor")
        assert len(lines) > 3, command
        assert [x for x in lines if len(x) > 80 and not x.lstrip().startswith(copied)] == [], (
            command
        )
