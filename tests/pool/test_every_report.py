"""Every report works without a schedd, without root, and on a narrow terminal."""

import contextlib
import os
import pty
import sys
import time

import pytest

from tests.support import past, spools
from tests.support.fork_server import Fork
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, OWNER, make_dir
from tests.support.reports import as_owner
from tests.support.spools import ago, vanilla_job, write

DAY = 86400
ME = OWNER.pw_name


@pytest.mark.by_version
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
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "no-address")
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
@pytest.mark.by_version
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

    past.swept(janitor.state_dir, pool.spool, 60)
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
    assert found["roots"][0]["growth_bytes_per_second"] is None
    since = janitor.json("usage", "--since", "1h", **owners)
    assert "Only the service's account can read the history" in since["notices"][-1]
    assert janitor.json("advise", **owners)["unmeasured"] == [theirs]
    assert janitor.json("explain", theirs, **owners, code=3)["skipped"] == "no-permission"


def on_a_terminal(janitor, *arguments):
    ours, theirs = pty.openpty()
    with open(theirs, "wb") as terminal:
        process = Fork(arguments, janitor.env | {"TERM": "dumb"}, terminal, sys.__stderr__)
    with open(ours, "rb") as screen:
        shown = b""
        with contextlib.suppress(OSError):  # That is how a terminal tells of the end.
            while chunk := screen.read1():
                shown += chunk
    process.wait()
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
        copied = ("/", "condor_", "JANITOR_CONFIG=", "SYSTEM_PERIODIC", "+Janitor", "find ")
        assert len(lines) > 3, command
        assert [x for x in lines if len(x) > 80 and not x.lstrip().startswith(copied)] == [], (
            command
        )
