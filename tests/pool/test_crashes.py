"""janitor is killed before each call that changes a file, in a move, delete, restore or purge."""

import errno
import itertools
import os
import shutil
import signal
import traceback

import pytest

from janitor import custody, survey
from janitor.control import Control
from janitor.model import JobId
from janitor.quarantine.session import Ledger
from janitor.quarantine.stage import EntryStage
from tests.support import spools
from tests.support.faults import before_each_change, commit, real_queue
from tests.support.spools import quarantined, snapshot

OPERATIONS = ["quarantine", "delete", "delete-when-full", "restore", "purge"]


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


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("make_job", "operation"),
    [
        *itertools.product([spools.vm_job, spools.series_job, spools.transfer_job], OPERATIONS),
        *itertools.product(
            [spools.core_job, spools.orphan_job], ["quarantine", "restore", "purge"]
        ),
        (spools.core_job, "delete"),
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

    # The forked child shares the query process. It is never killed in the middle of a question.
    with real_queue(janitor) as queue:
        main = survey.main_root(queue)
        work = {
            "restore": lambda: custody.restore(config, main, control, job_id, None, None, queue),
            "purge": lambda: custody.purge(
                config, main, control, job=None, everything=True, damaged=False, commit=True
            ),
        }.get(operation, lambda: commit(janitor, queue))

        for step in itertools.count():
            shutil.rmtree(quarantine, ignore_errors=True)
            shutil.copytree(template, directory, dirs_exist_ok=True)
            before = snapshot(directory)
            staying = {k: v for k, v in before.items() if k.split("/")[0] not in stale}
            if operation in ("restore", "purge"):
                assert commit(janitor, queue).files

            if not killed_at(step, work):
                break

            offered = set().union(*(inodes(f"{h.path}/files") for h in custody.held([main])))
            going = {status[0] for status in before.values()} - inodes(directory)
            assert staying.items() <= snapshot(directory).items()
            if operation in ("quarantine", "restore"):
                assert offered == going
            else:
                assert offered in (going, set()), "a half-deleted entry is offered"

            ledger = Ledger()
            with custody.recovered(config, main, control, ledger):
                assert ledger.errors == []
            left = [h for h in custody.held([main]) if not h.unfinished and not h.damage]
            assert len(left) == len(list(quarantine.glob("*.*")))
            if left:
                assert not custody.restore(config, main, control, job_id, None, None, queue).errors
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

    with real_queue(janitor) as queue, monkeypatch.context() as patch:
        before_each_change(patch, record)
        assert commit(janitor, queue).files
    first_move, first_unlink = calls.index("rename_new"), calls.index("unlink")
    assert {"fsync moving.json", "fsync entry", "fsync janitor-quarantine"} <= set(
        calls[:first_move]
    )
    assert calls[first_unlink - 3 : first_unlink] == ["rename", "fsync entry", "write"]


def test_a_plain_commit_recovers_even_while_the_schedd_is_down(pool, janitor):
    _, directory, stale = spools.vm_job(pool)
    janitor.run("--commit")
    (held,) = pool.spool.glob("janitor-quarantine/*/held.json")
    held.rename(held.with_name("moving.json"))
    assert "was interrupted" in janitor.json()["notices"][0]
    janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = "/nonexistent"
    janitor.run("--commit", code=1)
    assert stale <= spools.names(directory)
