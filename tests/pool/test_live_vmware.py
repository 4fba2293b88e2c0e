"""VMware checkpoints pile up and are swept, with a real schedd, shadow, startd and starter."""

import json
import os
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support import recorded, spools
from tests.support.condor_release import PATCHELF, run
from tests.support.janitor import Janitor
from tests.support.pool import EXECUTE_NODE, PYTHON, VM_JOB, Pool, wait_for

pytestmark = [pytest.mark.long, pytest.mark.slow]

HYPERVISOR = """\
VM_TYPE = vmware
VM_MEMORY = 4096
VM_GAHP_SERVER = @HOME@/hypervisor
VM_GAHP_LOG = $(LOG)/VMGahpLog
VM_STATUS_INTERVAL = 30
STARTER = @HOME@/condor_starter
"""


def copy_starter_without_pauses(pool):
    """The starter sleeps for 40 s at each start of a VM, and no setting changes that.

    The copy calls usleep where the original calls sleep, so its seconds become microseconds.
    """
    copy = shutil.copy(pool.release / "sbin/condor_starter", pool.home)
    (pool.home / "renames").write_text("sleep usleep\n")
    run(PATCHELF, "--rename-dynamic-symbols", pool.home / "renames", copy)


@pytest.fixture
def vm(tmp_path):
    pool = Pool(EXECUTE_NODE + HYPERVISOR)
    source = (Path(__file__).parents[1] / "support/hypervisor.py").read_text()
    (pool.home / "hypervisor").write_text(f"#!{PYTHON}\n{source}")
    (pool.home / "hypervisor").chmod(0o755)
    copy_starter_without_pauses(pool)
    with pool:
        yield VirtualMachine(pool, Janitor(pool, tmp_path))


class VirtualMachine:
    def __init__(self, pool, janitor):
        self.pool, self.janitor = pool, janitor
        self.journal = spools.write(pool.work / "journal", "")
        self.job = pool.submit(
            f'{VM_JOB}log = events\n+StandInJournal = "{self.journal}"\n'
            "requirements = MY.MayRun\n+MayRun = false"
        )

    @property
    def directory(self):
        return self.pool.job_dir(self.job)

    def starts(self):
        return [json.loads(line) for line in self.journal.read_text().split("\n")[:-1]]

    def start(self):
        """Returns what the hypervisor found and did."""
        before = len(self.starts())
        self.pool.edit(self.job, MayRun="true")
        (start,) = wait_for(lambda: self.starts()[before:], "the VM to start")
        return start

    def wait_until_executing(self):
        events = self.pool.work / "events"
        wait_for(
            lambda: events.read_text().count("Job executing") == len(self.starts()), "execution"
        )
        wait_for(lambda: self.explain()["skipped"] is None, "the schedd")

    def evict(self):
        self.wait_until_executing()
        self.pool.edit(self.job, MayRun="false")
        self.pool.tool("vacate_job", self.job)
        wait_for(self.is_evicted, "the eviction")

    def is_evicted(self):
        """The job is idle a moment before its shadow has gone, and janitor waits for both."""
        ad = self.pool.ad(self.job)
        return ad["JobStatus"] == 1 and "ShadowBday" not in ad

    def explain(self):
        return self.janitor.json("explain", self.job)

    def sweep(self):
        return self.janitor.job(self.job, "--commit")["remove"]


def shapes(names):
    """Without the random part of each name, and without the starter's own files."""
    return Counter(re.sub(r"^vm.{6}_", "", name) for name in names if not name.startswith("."))


def uploaded(ad, names):
    """The attribute cannot be split, because HTCondor 25 leaves out a comma."""
    return shapes(name for name in names if name in ad["SpooledOutputFiles"])


def test_a_job_that_starts_afresh_is_swept_and_mended_and_then_keeps_its_work(vm):
    first = vm.start()["stem"]
    vm.evict()
    second = vm.start()
    assert (second["progress"], second["found"]) == (0, [first])
    vm.evict()
    last = second["stem"]

    # HTCondor's own driver left the same after two evictions.
    real = recorded.load("schedd-24")
    names = [file["name"] for file in real["files"]]
    assert shapes(spools.names(vm.directory)) == shapes(names)
    assert uploaded(vm.pool.ad(vm.job), spools.names(vm.directory)) == uploaded(real["ad"], names)
    assert recorded.mending_line(vm.explain()["remarks"]) == f"condor_hold {vm.job}"

    assert shapes(vm.sweep()) == shapes(real["goes"])

    explained = vm.explain()
    assert explained["starts_from_scratch"] == 2
    tool, *arguments = shlex.split(recorded.mending_line(explained["remarks"]))
    vm.pool.tool(tool.removeprefix("condor_"), *arguments, as_owner=True)
    assert vm.start() == {"stem": last, "progress": 1, "found": [last]}
    vm.evict()
    assert vm.explain()["remarks"] == []
    assert vm.start() == {"stem": last, "progress": 2, "found": [last]}


def test_a_job_swept_while_it_runs_an_older_generation_still_resumes(vm):
    vm.pool.edit(vm.job, WhenToTransferOutput='"ON_EXIT"')
    older = vm.start()["stem"]
    vm.evict()
    for path in vm.directory.iterdir():
        os.utime(path, (spools.ago(30),) * 2)
    # A later generation, which the log names. The job will run the older one all the same.
    newer = "vmNEW000"
    vm.journal.with_suffix(".first").write_text(f"{older}_condor.vmx")
    spools.generation(vm.directory, newer, spools.ago(2))
    spools.write(vm.directory / "vmware.log", f"vmx| Config file: /x/{newer}_condor.vmx\n")
    assert vm.start() == {"stem": older, "progress": 1, "found": sorted([older, newer])}
    vm.wait_until_executing()

    swept = vm.sweep()

    assert f"{older}_condor.vmx" in swept
    assert not [name for name in swept if name.endswith((".iso", ".vmdk"))]
    vm.evict()
    assert f"{newer}_condor.vmx" in vm.sweep()
    assert vm.start() == {"stem": older, "progress": 2, "found": [older]}
