"""janitor is killed before each call that changes a file, in a move, delete, restore or purge."""

import errno
import itertools
import os
import shutil
import signal
import traceback
from collections import Counter

import pytest

from janitor.core import JobId
from janitor.core.control import Control
from janitor.inventory import survey
from janitor.quarantine import by_hand, home, upkeep
from janitor.quarantine import contents as quarantine_contents
from janitor.quarantine.session import Ledger
from janitor.quarantine.stage import EntryStage
from tests.support import spools
from tests.support.faults import before_each_change, commit, real_queue
from tests.support.spools import names, quarantined, snapshot

OPERATIONS = ["quarantine", "delete", "delete-when-full", "restore", "purge"]
RESTORES = ["restore", "restore-to", "restore-copies"]


def killed_at(step, work):
    """Whether the work had that many steps."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return bool(code)
    try:
        steps = itertools.count()
        before_each_change(
            pytest.MonkeyPatch(),
            lambda *_: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL),
        )
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def inodes(directory):
    return {status[0] for status in snapshot(directory).values()}


def contents(directory):
    return {path: status[1:] for path, status in snapshot(directory).items()}


def require_whole_and_remove(directory, copies, template):
    for name in copies:
        assert contents(directory / name) == contents(template / name)
        shutil.rmtree(directory / name)


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def long_names_job(pool):
    job, directory = spools.vanilla_job(pool, '+JanitorSeries = "*-{n}"')
    series = [f"{'x' * 253}-{step}" for step in range(1, 5)]
    for hours, name in enumerate(reversed(series), start=2):
        spools.write(directory / name, when=spools.ago(hours))
    return job, directory, set(series[:2])


def times_logged(janitor, *events):
    lines = [line for line in janitor.audit() if line["event"] in events and not line.get("copied")]
    return Counter(name for line in lines for name in line["names"])


def require_each_file_logged_once(janitor, root, gone, elsewhere):
    """`gone` are the names that are not in the job's directory, and `elsewhere` those in --to."""
    taken = times_logged(janitor, "quarantine", "delete")
    ended = times_logged(janitor, "delete", "purge", "restore")
    assert set(taken.values()) | set(ended.values()) <= {1}
    assert gone <= set(taken)
    assert set(taken) - set(ended) == set(quarantined(root))
    assert set(times_logged(janitor, "delete", "purge")) == gone - elsewhere - set(
        quarantined(root)
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("make_job", "operation"),
    [
        *itertools.product([spools.vm_job, spools.series_job, spools.transfer_job], OPERATIONS),
        *itertools.product(
            [spools.core_job, spools.orphan_job], ["quarantine", "restore", "purge"]
        ),
        (spools.core_job, "delete"),
        (spools.series_job, "restore-to"),
        (spools.series_job, "restore-copies"),
        (long_names_job, "delete-when-full"),
    ],
)
def test_the_next_run_recovers_from_a_crash_at_any_step(
    pool, janitor, monkeypatch, tmp_path, make_job, operation
):
    job, directory, stale = make_job(pool)
    job_id, control = JobId(*map(int, job.split("."))), Control()
    janitor.configure(spools.ALL_RULES, action="delete" if "delete" in operation else "quarantine")
    config, quarantine = janitor.config, pool.spool / "janitor-quarantine"
    template = shutil.copytree(directory, tmp_path / "template")
    if operation == "delete-when-full":
        monkeypatch.setattr(EntryStage, "create", no_space)
    to = tmp_path / "to"

    def restore(to=None):
        return by_hand.restore(config, main, control, job_id, None, to, queue)

    monkeypatch.setattr(home, "waits_for_a_start", lambda _: operation != "restore-copies")

    # The forked child shares the query process. It is never killed in the middle of a question.
    with real_queue(janitor) as queue:
        main = survey.main_root(queue)
        work = {
            "restore": restore,
            "restore-to": lambda: restore(to),
            "restore-copies": restore,
            "purge": lambda: by_hand.purge(
                config,
                main,
                control,
                job=None,
                everything=True,
                damaged=False,
                commit=True,
                orphans=True,
            ),
        }.get(operation, lambda: commit(janitor, queue))

        for step in itertools.count():
            for earlier in (quarantine, janitor.state_dir, to):
                shutil.rmtree(earlier, ignore_errors=True)
            to.mkdir(0o700)
            shutil.copytree(template, directory, dirs_exist_ok=True)
            before = snapshot(directory)
            staying = {k: v for k, v in before.items() if k.split("/")[0] not in stale}
            if operation in (*RESTORES, "purge"):
                assert commit(janitor, queue).swept

            if not killed_at(step, work):
                break

            offered = set().union(
                *(inodes(f"{h.path}/files") for h in quarantine_contents.entries([main]))
            )
            going = {status[0] for status in before.values()} - inodes(directory)
            assert staying.items() <= snapshot(directory).items()
            if operation in ("quarantine", *RESTORES):
                assert offered | inodes(to) >= going
                assert offered | inodes(to) == going or operation == "restore-copies"
            else:
                assert offered in (going, set()), "a half-deleted entry is offered"

            ledger = Ledger()
            with upkeep.recovered(config, main, control, ledger):
                assert ledger.errors == []
            gone = stale - names(directory)
            require_each_file_logged_once(janitor, pool.spool, gone, names(to))
            assert list(quarantine.glob("*/copying")) == list(pool.spool.rglob("janitor-*.*")) == []
            if operation in ("restore-to", "restore-copies"):
                assert set(quarantined(pool.spool)) | names(to) == stale
                require_whole_and_remove(directory, stale - gone, template)
                continue
            left = [
                h for h in quarantine_contents.entries([main]) if not h.unfinished and not h.damage
            ]
            assert len(left) == len(list(quarantine.glob("*.*")))
            if left:
                assert not restore().errors
                assert len(quarantined(pool.spool)) == 0
            after = snapshot(directory)
            if operation == "delete-when-full":
                whole = {k: v for k, v in before.items() if (directory / k.split("/")[0]).exists()}
                assert after == whole
            else:
                assert after == before or (after == staying and operation in ("delete", "purge"))
    assert step >= 8


def test_a_record_reaches_the_disk_before_the_moves_it_describes(pool, janitor, monkeypatch):
    spools.vm_job(pool)
    janitor.configure(action="delete")
    calls = []

    def record(name, arguments, _):
        if name == "fsync":
            name += " " + os.path.basename(os.readlink(f"/proc/self/fd/{arguments[0]}"))
        calls.append("fsync entry" if "Z-" in name else name)

    with monkeypatch.context() as patch:
        before_each_change(patch, record)
        assert janitor.json_here("--commit")["totals"]["files"]
    first_move, first_unlink = calls.index("rename_new"), calls.index("unlink")
    assert {"fsync moving.json", "fsync entry", "fsync janitor-quarantine"} <= set(
        calls[:first_move]
    )
    before_deleting = ["rename", "fsync entry", "write", "fsync audit.jsonl", "rename"]
    assert calls[first_unlink - 5 : first_unlink] == before_deleting


def test_a_crashed_move_of_a_jobs_only_file_is_in_the_audit_log(pool, janitor):
    job, directory, stale = spools.core_job(pool)
    janitor.configure(spools.ALL_RULES)
    size = janitor.json("--commit")["quarantined_bytes"]
    (held,) = pool.spool.glob("janitor-quarantine/*/held.json")
    held.rename(held.with_name("moving.json"))
    (directory / "core.3").unlink()
    (janitor.state_dir / "audit.jsonl").unlink()
    for _ in range(2):
        janitor.run("--commit")
        assert times_logged(janitor, "quarantine") == Counter(stale)
        assert janitor.json("audit", job)["totals"]["quarantined_bytes"] == size


def test_a_plain_commit_recovers_even_while_the_schedd_is_down(pool, janitor):
    _, directory, stale = spools.vm_job(pool)
    janitor.run("--commit")
    (held,) = pool.spool.glob("janitor-quarantine/*/held.json")
    held.rename(held.with_name("moving.json"))
    assert "was interrupted" in janitor.json()["notices"][0]
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = "/nonexistent"
    janitor.run("--commit", code=1)
    assert stale <= spools.names(directory)
