"""What one owner does, or what goes wrong with the advice for one job, stops no other job."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import faults, spools
from tests.support.spools import names

# janitor, but the function that BROKEN names raises for the job that BROKEN_FOR names.
WITH_A_BUG = """\
import os, pkgutil
from janitor.commands.main import main

module, name = os.environ["BROKEN"].split(":")
module = pkgutil.resolve_name(module)

def broken(*arguments, real=getattr(module, name)):
    ids = [str(getattr(getattr(each, "job", each), "id", "")) for each in arguments]
    if os.environ["BROKEN_FOR"] in ids:
        raise KeyError("a bug")
    return real(*arguments)

setattr(module, name, broken)
main()
"""


def test_an_owner_who_keeps_opening_files_stops_only_their_own_job(pool, janitor, monkeypatch):
    _, busy, busy_stale = spools.vm_job(pool)
    others = [make(pool) for make in (spools.vm_job, spools.series_job, spools.core_job)]
    janitor.configure(spools.ALL_RULES)
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    files = sorted(busy.iterdir())

    with faults.real_queue(janitor) as queue:

        def slow_answer(*arguments, real=queue.recheck):
            for count in range(room + 1):
                os.close(os.open(files[count % 2], os.O_RDONLY))
            return real(*arguments)

        monkeypatch.setattr(queue, "recheck", slow_answer)
        faults.commit(janitor, queue)

    assert [names(directory) & stale for _, directory, stale in others] == [set()] * 3
    assert busy_stale <= names(busy)  # Its start could be among the events that were lost.


@pytest.mark.parametrize(
    "advice",
    [
        "janitor.rules.hints.undeclared:find",
        "janitor.rules.vmware.resume:remarks",
        "janitor.rules.planner.estimates:of_job",
        "janitor.sweep.publish.why_nothing:sentence",
    ],
)
def test_a_bug_in_the_advice_for_a_job_loses_only_that_advice(pool, janitor, advice):
    jobs = [spools.vm_job(pool) for _ in range(2)]
    job, directory, _ = jobs[0]
    for pid in (1, 2, 3):  # The rule for core dumps is off, so it only gives an estimate.
        spools.write(directory / f"core.{pid}", spools.CORE, spools.ago(40 - pid))
    janitor.configure('publish.enabled = true\npublish.min_size = "1B"')

    done = subprocess.run(
        [sys.executable, "-c", WITH_A_BUG, "--commit"],
        env=janitor.env | {"BROKEN": advice, "BROKEN_FOR": job},
        capture_output=True,
        text=True,
        check=False,
    )

    assert done.returncode == 0, done.stderr
    assert f'"job": "{job}"' in done.stderr
    for each, directory, stale in jobs:
        assert not names(directory) & stale
        assert pool.ad(each)["JanitorStatus"].startswith("janitor quarantined")
