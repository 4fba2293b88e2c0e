"""Each expected failure gives one message and the right exit code, and moves nothing."""

import os
import signal
import socket
import threading
from functools import partial

import pytest

from janitor import rules
from janitor.condor.worker.schedd import refusal
from janitor.core.errors import ScheddError
from janitor.quarantine.session import locked
from janitor.rules.rule import Rule
from tests.support import spools
from tests.support.faults import WITHOUT_PRIVILEGE, children, frozen, real_queue
from tests.support.janitor import Janitor
from tests.support.pool import IS_ROOT, VM_JOB, Pool, wait_for
from tests.support.spools import names, quarantined, snapshot, two_generations, vm_job


@pytest.fixture
def untouched(pool):
    _, directory, _ = vm_job(pool)
    before = snapshot(directory)
    yield directory
    directory.chmod(0o700)
    assert snapshot(directory) == before


@pytest.mark.by_version
def test_a_commit_fails_and_moves_nothing_if_the_schedd_is_down(tmp_path):
    with Pool() as pool:
        janitor = Janitor(pool, tmp_path)
        _, directory, stale = vm_job(pool)
        pool.stop()
        assert "schedd" in janitor.fails("--commit", "--json", code=1)
        assert "FAILED  schedd" in janitor.run("check", code=1).stdout
        assert stale <= names(directory)


@pytest.mark.by_version
def test_a_commit_fails_and_moves_nothing_if_the_schedd_refuses_the_query(tmp_path):
    with Pool(
        "SCHEDD.DENY_READ = *\nSCHEDD.SEC_READ_AUTHENTICATION = REQUIRED", wait=False
    ) as pool:
        wait_for((pool.spool / ".schedd_address").exists, "the schedd")
        directory = pool.job_dir("1.0")
        stale = two_generations(directory)
        assert "condor_q" in Janitor(pool, tmp_path).fails("--commit", code=1)
        assert stale <= names(directory)


@pytest.mark.by_version
def test_bindings_newer_than_the_schedd_are_named_as_the_cause(tmp_path):
    only_fs = "SEC_DEFAULT_AUTHENTICATION_METHODS = FS\nSEC_READ_AUTHENTICATION = REQUIRED\n"
    with Pool(
        only_fs + "SEC_CLIENT_AUTHENTICATION_METHODS = FS\nDAEMON_LIST = MASTER, SCHEDD"
    ) as pool:
        done = Janitor(pool, tmp_path).run(code=None)
    # Some pairs of versions get along.
    assert done.returncode == 0 or "Upgrade HTCondor" in done.stderr, done.stderr


def test_only_a_version_mismatch_is_blamed_on_the_bindings():
    older, newer = "$CondorVersion: 24.0.21 2025", "$CondorVersion: 25.14.1 2026"
    mismatch = "errmsg=FS:1007:Directory name doesn't match server's network address"
    assert "pip install 'htcondor==24.0.21'" in refusal(mismatch, older, newer)
    assert "BINDINGS" not in refusal(mismatch, newer, older)
    assert "BINDINGS" not in refusal(mismatch, "$CondorVersion: 24.0.22 2026", newer)
    assert "BINDINGS" not in refusal("errmsg=AUTHENTICATE:1004:Failed using FS", older, newer)


@pytest.mark.parametrize(
    ("schedd", "advised"),
    [("23.9.6", "24.0.21"), ("24.7.3", "24.0.21"), ("24.12.4", "24.12.21"), ("25.3.1", "25.0.11")],
)
def test_the_advised_version_of_the_bindings_is_one_that_has_a_wheel(schedd, advised):
    mismatch = "errmsg=FS:1007:Directory name doesn't match server's network address"
    assert f"BINDINGS={advised}," in refusal(mismatch, schedd, "25.14.1")


def test_a_commit_times_out_and_moves_nothing_if_the_schedd_is_frozen(pool, janitor, untouched):
    janitor.configure(timeout="1s")
    with frozen(pool):
        assert "no answer came within 1s" in janitor.fails("--commit", code=1)


@pytest.mark.parametrize(
    ("victim", "number", "code"), [("query", signal.SIGSEGV, 1), ("janitor", signal.SIGINT, 130)]
)
def test_a_signal_while_the_schedd_hangs_ends_janitor_and_its_query_process(
    pool, janitor, untouched, victim, number, code
):
    with frozen(pool), janitor.start("--commit") as process:
        wait_for(janitor.state_dir.exists, "the sweep to begin")
        (query,) = children(process.pid)
        os.kill(query if victim == "query" else process.pid, number)
        _, stderr = process.communicate(timeout=50)
    assert (process.returncode, len(stderr.splitlines())) == (code, 1)
    assert not os.path.exists(f"/proc/{query}")


@pytest.fixture
def cut_off(pool, janitor, tmp_path):
    """A relay passes on the real schedd's first bytes, then dies as a schedd would."""
    first = pool.submit(f"{VM_JOB}hold = true", 2000).split(".")[0]
    address, version = (pool.spool / ".schedd_address").read_text().splitlines()[:2]
    port = int(address.split(":")[1].split("?")[0])
    passed = []

    def relay(listener):
        with (
            listener.accept()[0] as client,
            socket.create_connection(("127.0.0.1", port)) as schedd,
        ):
            requests = threading.Thread(target=pump, args=(client, schedd), daemon=True)
            requests.start()
            while sum(passed) < 3000 and (chunk := schedd.recv(100)):
                passed.append(client.send(chunk))
            client.shutdown(socket.SHUT_RDWR)
            requests.join()  # The sockets must stay open until that thread has stopped reading.

    def pump(source, target):
        while chunk := source.recv(4096):
            target.sendall(chunk)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        relayed = address.replace(str(port), str(listener.getsockname()[1]), 2)
        (tmp_path / "address").write_text(f"{relayed}\n{version}\n")
        janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "address")
        yield first
    assert sum(passed) >= 3000


@pytest.mark.by_version
def test_a_commit_fails_if_the_schedds_answer_is_cut_off(pool, janitor, untouched, cut_off):
    for proc in range(200):
        pool.job_dir(f"{cut_off}.{proc}")
    assert "Cannot query the schedd" in janitor.fails("--commit", code=1)


@pytest.mark.by_version
def test_the_query_for_live_clusters_fails_if_the_schedds_answer_is_cut_off(janitor, cut_off):
    with real_queue(janitor) as queue, pytest.raises(ScheddError, match="Cannot query"):
        queue.live_clusters([int(cut_off)])


@pytest.mark.parametrize("named", ["/nonexistent/condor_config", os.devnull])
def test_a_missing_htcondor_configuration_is_reported(tmp_path, named):
    janitor = Janitor(None, tmp_path)
    janitor.env["CONDOR_CONFIG"] = named
    assert "No HTCondor configuration was found" in janitor.fails("--commit", code=1)


def test_a_broken_htcondor_configuration_is_reported(tmp_path):
    janitor = Janitor(None, tmp_path)
    (tmp_path / "condor_config").write_text("this is no setting\n")
    janitor.env["CONDOR_CONFIG"] = str(tmp_path / "condor_config")
    assert "HTCondor's configuration" in janitor.fails(code=1)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("[policy", "not valid TOML"),
        ("[policy]\nsetle = '1m'", "policy.setle"),
        ("[policy]\nconstraint = 'Owner =='", "policy.constraint"),
        ("[policy]\nconstraint = 'true); y = (1'", "policy.constraint"),
        ("[[series]]\npattern = 'a{n}'\nconstraint = '(('", "series[0].constraint"),
    ],
)
def test_a_bad_configuration_makes_commit_serve_and_check_name_the_mistake(
    janitor, untouched, content, named
):
    janitor.config_file.write_text(f'state_dir = "{janitor.state_dir}"\n{content}')
    assert named in janitor.fails("--commit", code=2)
    assert named in janitor.fails("serve", code=2)
    assert named in janitor.run("check", code=2).stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "--commit --dry-run",
        "--commit --spool /x --ads /y",
        "--ads /y",
        "--job 1.x",
        "--commit usage",
        "--commit --constraint ((",
        "--commit --config /nonexistent",
        "quarantine purge 1.0 --all",
    ],
)
def test_bad_command_line_arguments_give_exit_code_2(janitor, untouched, arguments):
    assert janitor.run(*arguments.split(), code=2).stderr


def test_every_command_that_writes_needs_the_same_lock(janitor, untouched):
    with locked(janitor.state_dir):
        for command in ("--commit", "quarantine restore 1.0", "quarantine purge --commit"):
            assert "holds the lock" in janitor.fails(*command.split(), code=4)
        assert janitor.json()["totals"]["jobs"] == 1


def test_a_janitor_with_another_state_dir_is_still_locked_out(pool, janitor, untouched):
    with locked(pool.spool / "janitor-quarantine"):
        assert "holds the lock" in janitor.fails("--commit", code=4)


def test_missing_permission_is_reported_with_advice_to_run_as_root(janitor, untouched):
    untouched.chmod(0)
    assert "as root" in janitor.fails("--commit", code=1, prefix=WITHOUT_PRIVILEGE)
    assert "FAILED  permissions" in janitor.run("check", code=1, prefix=WITHOUT_PRIVILEGE).stdout


def test_one_unreadable_job_does_not_stop_the_others(pool, janitor, untouched):
    _, directory, stale = vm_job(pool)
    untouched.chmod(0)
    if IS_ROOT:
        for path in (directory, directory.with_name(directory.name + ".tmp")):
            os.chown(path, 0, 0)
        (pool.spool / "janitor-quarantine").mkdir(0o700)
    done = janitor.json("--commit", code=3, prefix=WITHOUT_PRIVILEGE)
    assert [entry["skipped"] for entry in done["jobs"]] == [None, "no-permission"]
    assert set(quarantined(pool.spool)) == stale


def test_a_commit_reports_the_orphan_it_took_though_it_could_read_no_queued_job(
    pool, janitor, untouched, request
):
    janitor.configure(spools.ALL_RULES)
    log = pool.spool / "job_queue.log"  # The rule for orphans needs to read it.
    request.addfinalizer(partial(log.chmod, log.stat().st_mode))
    log.chmod(0o644)
    orphan, level, _ = spools.orphan_job(pool)
    for directory in pool.spool.glob("*/*/cluster*.subproc0"):
        if directory.parent != level:
            directory.chmod(0)
    if IS_ROOT:
        for path in (level, *level.rglob("*")):
            os.chown(path, 0, 0)
        (pool.spool / "janitor-quarantine").mkdir(0o700)
    done = janitor.json("--commit", code=3, prefix=WITHOUT_PRIVILEGE)
    skips = {entry["id"]: entry["skipped"] for entry in done["jobs"]}
    assert (skips.pop(orphan), set(skips.values())) == (None, {"no-permission"})
    assert done["totals"]["files"] == 2


@pytest.mark.parametrize("kind", ["link", "writable"])
def test_a_quarantine_that_others_control_is_refused(pool, janitor, untouched, tmp_path, kind):
    quarantine = pool.spool / "janitor-quarantine"
    if kind == "link":
        quarantine.symlink_to(tmp_path)
    else:
        quarantine.mkdir()
        quarantine.chmod(0o777)
    assert str(quarantine) in janitor.fails("--commit", code=1)


def test_a_bug_that_one_job_triggers_does_not_stop_the_others(pool, janitor, monkeypatch):
    vm_job(pool, '+Out = "trigger"')
    vm_job(pool)

    def claims(evidence, _):
        return 1 / 0 if evidence.job.mentions("trigger") else []

    monkeypatch.setattr(
        rules, "RULES", (*rules.RULES, Rule(name="faulty", summary="", judge=claims))
    )
    done = janitor.json_here("--commit", code=3)
    assert done["totals"]["jobs"] == 1
    assert "ZeroDivisionError" in done["jobs"][1]["detail"]


@pytest.mark.parametrize(
    ("command", "code"),
    [("check", 1), ("check --json", 1), ("--commit", 1), ("usage", 0), ("fragment preen", 0)],
)
def test_a_closed_pipe_leaves_the_exit_code_as_it_is(janitor, untouched, tmp_path, command, code):
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(tmp_path / "nowhere")
    reader, writer = os.pipe()
    os.close(reader)
    with janitor.start(*command.split(), stdout=writer, stderr=writer) as process:
        os.close(writer)
    assert process.returncode == code
