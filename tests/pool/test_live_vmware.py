"""VMware checkpoints pile up and are swept, with a real schedd, shadow, startd and starter."""

import json
import os
from pathlib import Path

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, PYTHON, VM_JOB, Pool, wait_for

pytestmark = pytest.mark.slow

HYPERVISOR = """\
VM_TYPE = vmware
VM_MEMORY = 4096
VM_GAHP_SERVER = @HOME@/hypervisor
VM_GAHP_LOG = $(LOG)/VMGahpLog
"""


@pytest.fixture
def vm(tmp_path):
    pool = Pool(EXECUTE_NODE + HYPERVISOR)
    source = (Path(__file__).parents[1] / "support/hypervisor.py").read_text()
    (pool.home / "hypervisor").write_text(f"#!{PYTHON}\n{source}")
    (pool.home / "hypervisor").chmod(0o755)
    with pool:
        yield VirtualMachine(pool, Janitor(pool, tmp_path))


class VirtualMachine:
    def __init__(self, pool, janitor):
        self.pool, self.janitor = pool, janitor
        self.journal = spools.write(pool.work / "journal", "")
        self.job = pool.submit(
            f'{VM_JOB}hold = true\nlog = events\n+StandInJournal = "{self.journal}"\n'
            "requirements = MY.MayRun\n+MayRun = false"
        )
        pool.tool("release", self.job)

    @property
    def directory(self):
        return self.pool.job_dir(self.job)

    def starts(self):
        return [json.loads(line) for line in self.journal.read_text().splitlines()]

    def start(self, afresh=False):
        """Returns what the hypervisor found and did."""
        before, refusal = len(self.starts()), self.journal.with_suffix(".refuse")
        if afresh:
            refusal.touch()
        self.pool.edit(self.job, MayRun="true")
        (start,) = wait_for(lambda: self.starts()[before:], "the VM to start")
        refusal.unlink(missing_ok=True)
        return start

    def wait_until_executing(self):
        events = self.pool.work / "events"
        wait_for(
            lambda: events.read_text().count("Job executing") == len(self.starts()), "execution"
        )
        wait_for(lambda: self.janitor.json("explain", self.job)["skipped"] is None, "the schedd")

    def evict(self):
        self.wait_until_executing()
        self.pool.edit(self.job, MayRun="false")
        self.pool.tool("vacate_job", self.job)
        wait_for(self.is_evicted, "the eviction")

    def is_evicted(self):
        """The job is idle a moment before its shadow has gone, and janitor waits for both."""
        ad = self.pool.ad(self.job)
        return ad["JobStatus"] == 1 and "ShadowBday" not in ad

    def stems(self):
        return {path.name[:8] for path in self.directory.glob("*.vmx")}


def test_generations_pile_up_and_the_job_resumes_after_a_sweep(vm):
    for _ in range(3):
        last = vm.start(afresh=True)
        vm.evict()
        assert last["stem"] in vm.stems(), (vm.starts(), (vm.pool.work / "events").read_text())
    assert len(vm.stems()) == 3, vm.starts()

    assert vm.janitor.json("--commit")["totals"]["files"] == 10

    assert vm.stems() == {last["stem"]}
    assert vm.janitor.json("explain", vm.job)["starts_from_scratch"] == 3
    assert vm.start() == {"stem": last["stem"], "progress": 1, "found": [last["stem"]]}


def test_a_job_swept_while_it_runs_an_older_generation_still_resumes(vm):
    older = vm.start()["stem"]
    vm.evict()
    for path in vm.directory.iterdir():
        os.utime(path, (spools.ago(30),) * 2)
    # A later generation, which the log names. Its name decides which vmx the sandbox lists first.
    vm.pool.tool("hold", vm.job)
    newer = stem_listed_after(older, vm.pool.home / "execute")
    spools.generation(vm.directory, newer, spools.ago(2))
    spools.write(vm.directory / "vmware.log", f"vmx| Config file: /x/{newer}_condor.vmx\n")
    vm.pool.tool("release", vm.job)
    start = vm.start()
    assert (start["stem"], start["progress"], len(start["found"])) == (older, 1, 2)
    vm.wait_until_executing()

    swept = vm.janitor.job(vm.job, "--commit")

    assert f"{older}_condor.vmx" in swept["remove"]
    assert not [name for name in swept["remove"] if name.endswith((".iso", ".vmdk"))]
    vm.evict()
    assert f"{newer}_condor.vmx" in vm.janitor.job(vm.job, "--commit")["remove"]
    assert vm.start() == {"stem": older, "progress": 2, "found": [older]}


def stem_listed_after(stem, where):
    """Hashed directories order by name; others by creation, in which no name can help."""
    probe = where / "probe"
    probe.mkdir()
    candidates = [f"vmNEW{number:03}" for number in range(1000)]
    for name in (stem, *candidates):
        (probe / f"{name}_condor.vmx").touch()
    order = [name[:8] for name in os.listdir(probe)]
    return order[-1] if order[-1] != stem else order[0]
