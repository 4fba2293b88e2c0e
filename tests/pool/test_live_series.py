"""Self-checkpointing jobs on a real execute node."""

import json

import pytest

from tests.support import spools
from tests.support.habits import uploads_are_dated
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, Pool, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("live-series")]

# Each step hashes the last one's state, so any lost or repeated step changes the result.
# It goes as far as the file $1.goal says. With $2 set it keeps every checkpoint.
PROGRAM = """\
#!/bin/sh
step=$(ls | sed -n 's/^step-\\([0-9]*\\)\\.ckpt$/\\1/p' | sort -n | tail -1)
if [ "$(cat /proc/$PPID/stat | cut -d' ' -f1,22)" != "$(cat "$1.starter" 2>/dev/null)" ]; then
    cut -d' ' -f1,22 /proc/$PPID/stat > "$1.starter"
    echo $(ls -v | grep '^step-') >> "$1.starts"
fi
while [ "$(cat "$1.goal")" = "${step:-0}" ]; do sleep 0.1; done
if [ "$(cat "$1.goal")" = end ]; then cp "step-$step.ckpt" "$(basename "$1").result"; exit 0; fi
{ cat "step-$step.ckpt" 2>/dev/null; echo "$step"; } | sha256sum > "step-$((step + 1)).ckpt"
[ -n "$2" ] || rm -f "step-$step.ckpt"
exit 85
"""


@pytest.fixture(scope="module")
def pool():
    with Pool(EXECUTE_NODE) as pool:
        spools.write(pool.work / "program", PROGRAM).chmod(0o755)
        yield pool


class Job:
    def __init__(self, pool, name, extra="", keeps_all=""):
        self.pool, self.base = pool, pool.work / name
        self.set_goal(0)
        self.id = pool.submit(
            f"executable = program\narguments = {self.base} {keeps_all}\nlog = {name}.log\n"
            "checkpoint_exit_code = 85\nshould_transfer_files = YES\nrequest_disk = 1024\n"
            f"when_to_transfer_output = ON_EXIT\nrequest_memory = 32\n{extra}"
        )
        self.directory = pool.job_dir(self.id)

    def set_goal(self, goal):
        spools.write(self.base.with_suffix(".new"), str(goal)).rename(
            self.base.with_suffix(".goal")
        )

    def advance(self, goal, janitor):
        self.set_goal(goal)
        wait_for((self.directory / f"step-{goal}.ckpt").exists, f"checkpoint {goal}")
        wait_for(lambda: uploads_are_dated(self.pool, [self.id]), "the ad to date the upload")
        quiet = (None, "opted-out")
        wait_for(lambda: janitor.json("explain", self.id)["skipped"] in quiet, "the transfer's end")

    def starts(self):
        """The checkpoints that each run was given."""
        return [line.split() for line in self.base.with_suffix(".starts").read_text().splitlines()]

    def evict(self):
        before = len(self.starts())
        self.pool.tool("vacate_job", self.id)
        wait_for(lambda: len(self.starts()) > before, "the restart")

    def result(self):
        self.set_goal("end")
        wait_for(lambda: not self.pool.ad(self.id), "the job's end")
        return self.base.with_suffix(".result").read_text()


def steps(*numbers):
    return [f"step-{number}.ckpt" for number in numbers]


def test_a_swept_job_resumes_and_ends_with_the_same_result_as_an_unswept_copy(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    swept = Job(pool, "swept", '+JanitorSeries = "step-{n}.ckpt"')
    twin = Job(pool, "twin")
    for goal in (4, 8):
        for job in (swept, twin):
            job.advance(goal, janitor)
        assert janitor.job(swept.id, "--commit")["state"] == "running"
        for job in (swept, twin):
            job.evict()
    for job in (swept, twin):
        job.advance(9, janitor)

    assert swept.starts() == [[], steps(3, 4), steps(7, 8)]
    assert twin.starts() == [[], steps(1, 2, 3, 4), steps(*range(1, 9))]
    assert pool.ad(swept.id).get("NumHolds", 0) == 0
    runs = janitor.json("explain", swept.id)["runs"]
    assert [run["ending"] for run in runs] == ["evicted", "evicted", "running"], json.dumps(runs)
    # The twin deletes its checkpoints itself, so a series is not for it.
    assert "series" not in [hint["remedy"] for hint in janitor.json("usage")["undeclared_series"]]
    assert swept.result() == twin.result()


def test_checkpoints_that_a_running_job_keeps_sending_stay_until_the_run_ends(pool, tmp_path):
    janitor = Janitor(pool, tmp_path)
    job = Job(pool, "hoarder", '+JanitorSeries = "step-{n}.ckpt"', keeps_all="yes")
    job.advance(4, janitor)
    assert janitor.job(job.id, "--commit")["remove"] == []

    for goal in (5, 6, 7):
        job.advance(goal, janitor)
        assert (job.directory / "step-1.ckpt").exists()
        swept = janitor.job(job.id, "--commit")
        assert swept["remove"] == []
        assert swept["generations"][-1]["reason"] == "sent-again"

    pool.tool("hold", job.id)
    wait_for(lambda: janitor.job(job.id, "--commit")["remove"], "the run's end")
    assert sorted(path.name for path in job.directory.glob("step-*")) == steps(6, 7)
