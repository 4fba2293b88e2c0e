"""An admin copies an alternate root with `cp -a`, and points ALTERNATE_JOB_SPOOL at the copy."""

import shutil
import subprocess

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, Pool, job_dir, make_dir
from tests.support.spools import names, quarantined

# The root is written out, or only the job's ad leads to it.
RULES = {"named": '"{root}"', "computed": 'strcat("{root.parent}", "/", "{root.name}")'}


class Site:
    def __init__(self, pool, janitor, rule):
        self.pool, self.janitor, self.rule = pool, janitor, rule
        self.old, self.new = make_dir(pool.home / "old", DAEMON), pool.home / "new"
        self.point_at(self.old)
        self.job = pool.held_vm_job()
        self.stale = spools.two_generations(job_dir(self.old, self.job))
        janitor.run("--commit")
        subprocess.run(["cp", "-a", self.old, self.new], check=True)
        self.point_at(self.new)

    def point_at(self, root):
        setting = f"ALTERNATE_JOB_SPOOL = {self.rule.format(root=root)}\n"
        (self.pool.home / "local.conf").write_text(setting)

    def listed(self):
        entries = self.janitor.json("quarantine", "list")["entries"]
        return [entry["path"].removeprefix(f"{self.pool.home}/")[:3] for entry in entries]


@pytest.fixture(params=RULES)
def site(request, tmp_path):
    with Pool() as pool:
        yield Site(pool, Janitor(pool, tmp_path), RULES[request.param])


def test_the_quarantine_of_a_copied_root_is_listed_and_restored_in_the_copy(site):
    shutil.rmtree(site.old)
    assert site.listed() == ["new"]
    site.janitor.run("quarantine", "restore", site.job)
    assert site.stale <= names(job_dir(site.new, site.job))
    assert quarantined(site.new) == []


def test_while_both_roots_exist_a_restore_goes_to_the_one_that_htcondor_uses(site):
    assert sorted(site.listed()) == ["new", "old"]
    site.janitor.run("quarantine", "restore", site.job)
    assert site.stale <= names(job_dir(site.new, site.job))
    assert (quarantined(site.new), set(quarantined(site.old))) == ([], site.stale)


@pytest.mark.parametrize("command", ["quarantine purge --commit", "--commit"])
def test_the_quarantine_of_a_copied_root_can_be_purged(site, command):
    shutil.rmtree(site.old)
    spools.backdate(site.new, site.job, 100)
    site.janitor.run(*command.split())
    assert (quarantined(site.new), site.listed()) == ([], [])


def test_a_job_copied_from_an_alternate_root_to_spool_is_restored_in_spool(tmp_path):
    with Pool('ALTERNATE_JOB_SPOOL = ifThenElse(Big, "@HOME@/big", undefined)') as pool:
        janitor, root = Janitor(pool, tmp_path), make_dir(pool.home / "big", DAEMON)
        moved, staying = (pool.held_vm_job("+Big = true") for _ in range(2))
        stale = spools.two_generations(job_dir(root, moved))
        job_dir(root, staying)
        janitor.run("--commit")
        subprocess.run(["cp", "-a", f"{root}/.", pool.spool], check=True)
        pool.edit(moved, Big="false")
        janitor.run("quarantine", "restore", moved)
        assert stale <= names(pool.job_dir(moved))
