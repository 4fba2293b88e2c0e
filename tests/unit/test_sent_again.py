"""A running job may send again what a sweep has taken."""

from janitor import config, sweep
from janitor.condor.without_schedd import FixedQueue
from janitor.config import Mode
from janitor.core import JobId, Status
from janitor.core.control import Control
from tests.support.jobs import changed, make_job
from tests.support.pool import DAEMON, job_dir, make_dir
from tests.support.spools import ALL_RULES, CORE, ago, write


def test_a_file_that_is_sent_again_is_taken_only_once_per_run(tmp_path):
    spool = make_dir(tmp_path / "spool", DAEMON)
    text = f'state_dir = "{tmp_path}/state"\n{ALL_RULES}rules.core-dumps.keep = 0'
    running = make_job(JobId(1, 0), Status.RUNNING, universe=5, starts=1, executing=True)

    def reason(job):
        write(job_dir(spool, "1.0") / "core", CORE, ago(30))
        queue = FixedQueue(spool, [job])
        (plan,) = sweep.run(config.parse(text.encode()), queue, Control(), Mode.COMMIT).plans
        return plan.assessment.claims[0].reason

    runs = [running, running, changed(running, starts=2)]
    assert [reason(job) for job in runs] == ["core-dump", "sent-again", "core-dump"]
