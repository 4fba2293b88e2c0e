"""The power of a real file system is cut before each change that janitor makes to it."""

import itertools
import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from janitor.core import JobId
from janitor.core.control import Control
from janitor.inventory import survey
from janitor.quarantine import by_hand, upkeep
from janitor.quarantine import contents as quarantine_contents
from janitor.quarantine.session import Ledger
from tests.support import spools
from tests.support.condor_release import run
from tests.support.faults import before_each_change, commit, real_queue
from tests.support.images import (
    FLUSH_NOTHING,
    FLUSH_THE_JOURNAL,
    cut_power,
    make_image,
    mounted_image,
)
from tests.support.pool import DAEMON, job_dir, make_dir

pytestmark = [pytest.mark.root, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]

FILE_SYSTEMS = ["xfs", "ext4"]


def contents(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in files}


class Experiment:
    """A VMware job and a job with a series, whose spool and audit log are on an image."""

    def __init__(self, pool, janitor, home, file_system, operation):
        self.janitor, self.operation, self.point = janitor, operation, home / "volume"
        self.template, self.image = make_image(home / "template", file_system), home / "image"
        spool = self.point / "spool"
        janitor.env["_CONDOR_SPOOL"] = str(spool)
        # The schedd's own files stay off the image.
        janitor.env["_CONDOR_SCHEDD_ADDRESS_FILE"] = str(pool.spool / ".schedd_address")
        janitor.env["_CONDOR_JOB_QUEUE_LOG"] = str(pool.spool / "job_queue.log")
        action = "delete" if operation == "delete" else "quarantine"
        janitor.configure(state_dir=self.point / "state", action=action, min_free="0%")
        self.jobs = {}
        with mounted_image(self.template, self.point):
            make_dir(spool, DAEMON)
            for make_job in (spools.vm_job, spools.series_job):
                job, original, going = make_job(pool)
                directory = job_dir(spool, job)
                shutil.copytree(original, directory, dirs_exist_ok=True)
                whole = contents(directory)
                staying = {k: v for k, v in whole.items() if k.split("/")[0] not in going}
                self.jobs[JobId(*map(int, job.split(".")))] = directory, whole, staying
            if operation in ("restore", "purge"):
                assert janitor.json("--commit")["totals"]["jobs"] == 2

    def _work(self, queue):
        config, main, control = self.janitor.config, survey.main_root(queue), Control()
        if self.operation == "restore":
            for job in self.jobs:
                assert not by_hand.restore(config, main, control, job, None, None, queue).errors
        elif self.operation == "purge":
            options = {"job": None, "everything": True, "damaged": False, "commit": True}
            assert by_hand.purge(config, main, control, **options)[0].purged
        else:
            assert commit(self.janitor, queue).swept

    def _work_until_the_cut(self, queue, step, how):
        """Returns how many changes were made. The power is cut after the last one at the latest."""
        reader, writer = os.pipe()
        if pid := os.fork():
            os.close(writer)
            with open(reader) as pipe:
                said = pipe.read()
            os.waitpid(pid, 0)
            assert said.isdecimal(), said
            return int(said)
        changes = itertools.count()

        def end(result):
            patch.undo()
            cut_power(self.point, self.image, how)
            os.write(writer, str(result).encode())
            os._exit(0)

        try:
            patch = pytest.MonkeyPatch()
            before_each_change(patch, lambda *_: next(changes) == step and end(step))
            self._work(queue)
            end(next(changes))
        except BaseException as error:
            os.write(writer, repr(error).encode())
        os._exit(1)

    def cut(self, queue, step, how):
        """Cuts the power before that change, starts again, and requires that nothing is lost."""
        run("cp", "--sparse=always", self.template, self.image)
        with mounted_image(self.image, self.point):
            (self.point / "never-synced").write_text("data")
            changes = self._work_until_the_cut(queue, step, how)
        with mounted_image(self.image, self.point):
            if how == FLUSH_NOTHING and not step:
                assert not (self.point / "never-synced").exists(), "the cut was not real"
            self._recover_and_compare(queue, f"before change {changes}")
        return changes

    def _recover_and_compare(self, queue, when):
        config, main, control = self.janitor.config, survey.main_root(queue), Control()
        ledger = Ledger()
        with upkeep.recovered(config, main, control, ledger):
            assert ledger.errors == [], when
        for holding in quarantine_contents.entries([main]):
            assert not holding.damage, f"{when}: {holding.damage}"
            job = holding.record.job
            assert not by_hand.restore(config, main, control, job, None, None, queue).errors, when
        assert spools.quarantined(Path(main.path)) == [], when
        for directory, whole, staying in self.jobs.values():
            may_be_gone = self.operation in ("delete", "purge")
            assert contents(directory) in ([whole, staying] if may_be_gone else [whole]), when


@pytest.mark.parametrize("how", [FLUSH_THE_JOURNAL, FLUSH_NOTHING], ids=["journal", "nothing"])
@pytest.mark.parametrize("operation", ["commit", "delete", "restore", "purge"])
@pytest.mark.parametrize("file_system", FILE_SYSTEMS)
def test_every_file_is_whole_after_a_power_loss_at_any_step(
    pool, janitor, tmp_path, file_system, operation, how, record_property
):
    experiment = Experiment(pool, janitor, tmp_path, file_system, operation)
    with real_queue(janitor) as queue:
        changes = experiment.cut(queue, -1, how)
        assert changes >= 15
        steps = range(changes)
        if most := os.environ.get("CUTS"):
            steps = [0, *random.Random(f"{file_system} {operation} {how}").sample(steps, int(most))]
        for step in steps:
            assert experiment.cut(queue, step, how) == step
    record_property("cuts", len(steps) + 1)


@pytest.mark.parametrize("file_system", FILE_SYSTEMS)
def test_the_experiment_fails_if_records_are_not_synced(
    pool, janitor, tmp_path, monkeypatch, file_system
):
    experiment = Experiment(pool, janitor, tmp_path, file_system, "commit")

    def only_directories(fd, sync=os.fsync):
        if stat.S_ISDIR(os.fstat(fd).st_mode):
            sync(fd)

    monkeypatch.setattr(os, "fsync", only_directories)
    with real_queue(janitor) as queue, pytest.raises(AssertionError, match="record is unusable"):
        experiment.cut(queue, -1, FLUSH_THE_JOURNAL)
