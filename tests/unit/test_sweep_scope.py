"""Which jobs a sweep takes from, and how it ends, with a queue that never changes."""

import pytest

from janitor import sweep
from janitor.condor.without_schedd import FixedQueue
from janitor.config import Config, Mode
from janitor.core import VM_UNIVERSE, JobId, JobSelector, Status
from janitor.core.control import Control
from janitor.inventory.survey import Scope
from janitor.quarantine import commit
from tests.support import spools
from tests.support.jobs import make_job
from tests.support.pool import DAEMON, job_dir, make_dir

SELECTED, UNSELECTED = JobId(1, 0), JobId(1, 1)


@pytest.fixture
def queue(tmp_path):
    spool, jobs = make_dir(tmp_path / "spool", DAEMON), []
    for job in (SELECTED, UNSELECTED):
        spools.two_generations(job_dir(spool, str(job)))
        is_selected = job == SELECTED
        jobs.append(
            make_job(job, Status.HELD, universe=VM_UNIVERSE, vm_type="vmware", selected=is_selected)
        )
    return FixedQueue(spool, jobs)


def test_a_limited_sweep_leaves_a_job_that_fails_the_constraint(queue):
    done = sweep.run(Config(), queue, Control(), Mode.DRY_RUN, Scope(constrained=True))
    assert [plan.id for plan in done.swept] == [SELECTED]


def test_a_stop_after_the_last_move_does_not_fail_the_commit(queue, tmp_path, monkeypatch):
    control = Control()

    def carry_out(*arguments, real=commit.carry_out):
        real(*arguments)
        control.stopping = True

    monkeypatch.setattr(commit, "carry_out", carry_out)
    config, scope = Config(state_dir=tmp_path / "state"), Scope([JobSelector(*SELECTED)])
    done = sweep.run(config, queue, control, Mode.COMMIT, scope)
    assert done.exit_code == 0
    assert done.in_quarantine == done.amount_going.size > 0
