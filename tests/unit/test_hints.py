"""The submit lines that janitor suggests must not make an owner lose needed files."""

import pytest

from janitor.core import Entry, Form
from janitor.rules.hints import undeclared
from janitor.rules.hints.hint import Hint, Remedy
from tests.support.histories import History
from tests.support.jobs import changed
from tests.support.memory import HOUR, Directory

SIX = range(1, 7)


def hint(names, apart=HOUR):
    job = Directory(universe=5)
    for age, name in enumerate(reversed(names), start=1):
        job.add(name, HOUR + age * apart)
    return undeclared.find(job.evidence(), ())


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        ([f"epoch={n}-step={n * 50}.ckpt" for n in SIX], "epoch=*-step={n}.ckpt"),
        ([f"epoch={n // 3}-step={n * 50}.ckpt" for n in SIX], "epoch=*-step={n}.ckpt"),
        ([f"resnet50-Checkpoint_{n:03}.h5" for n in SIX], "resnet50-Checkpoint_{n}.h5"),
        ([f"state_step{n * 999}.cpt" for n in SIX], "state_step{n}.cpt"),
        ([f"ckpt.{n}.restart" for n in SIX], "ckpt.{n}.restart"),
    ],
)
def test_a_pattern_is_suggested_for_checkpoints_whose_numbers_rise(names, pattern):
    assert hint(names) == Hint(pattern, 6, 4)


@pytest.mark.parametrize("apart", [40, HOUR])
@pytest.mark.parametrize(
    "names",
    [
        [f"job_out.{n}.0.txt" for n in SIX],
        [f"checkpoint-{n}.log" for n in SIX],
        [f"replay-{n}.dat" for n in SIX],
        [f"model_loss0.{900 - 37 * n}.pt" for n in SIX],
        [f"model_acc0.{600 + 37 * n}.ckpt" for n in SIX],
        [f"epoch={n}-loss=0.{900 - n}.ckpt" for n in SIX],
        [f"checkpoint-0000{n}-of-00006.bin" for n in SIX],
        [f"ckpt_rank{n}.pt" for n in SIX],
        [f"ckpt-{9 - n}" for n in SIX],
        [f"ckpt-{day}-{month}" for day, month in ((29, 6), (30, 6), (1, 7), (2, 7))],
        [f'ckpt"$(x)-{n}' for n in SIX],
    ],
    ids=lambda names: names[0],
)
def test_no_pattern_is_suggested_for_logs_scores_shards_or_falling_numbers(names, apart):
    assert hint(names, apart) is None


def test_no_pattern_is_suggested_for_files_that_came_together_and_look_like_ranks():
    assert hint([f"checkpoint_{n}.pt" for n in range(8)], apart=0) is None
    assert hint([f"checkpoint_{n * 100}.pt" for n in range(8)], apart=0)


@pytest.mark.parametrize(
    ("habit", "line"),
    [
        ("best", "+JanitorDropDeleted = true"),
        ("scored", "+JanitorDropDeleted = true"),
        ("hoarder", '+JanitorSeries = "step-{n}.ckpt"'),
    ],
)
def test_drop_deleted_is_suggested_if_a_job_deletes_checkpoints_and_a_series_if_not(habit, line):
    history = History(habit)
    history.start()
    history.checkpoint(8)
    history.evict()
    assert undeclared.find(history.evidence(), ()).submit_line == line


def remedies(history, checkpoints_per_run):
    """All that is advised at any time: while the job runs, once it is evicted, and at a restart."""
    hints = []
    history.start()
    for step in range(1, 19):
        history.checkpoint()
        hints.append(undeclared.find(history.evidence(), ()))
        if step % checkpoints_per_run == 0:
            history.evict()
            hints.append(undeclared.find(history.evidence(), ()))
            history.now += 30
            history.start()
            hints.append(undeclared.find(history.evidence(), ()))
    return {found.remedy for found in hints if found}


@pytest.mark.parametrize("at_eviction", [False, True])
@pytest.mark.parametrize("checkpoints_per_run", [1, 2, 3, 5, 18])
@pytest.mark.parametrize("habit", ["milestones", "best", "numbered"])
def test_a_series_is_never_suggested_for_a_job_that_deletes_checkpoints(
    habit, checkpoints_per_run, at_eviction
):
    history = History(habit, uploads_at_eviction=at_eviction)
    assert Remedy.SERIES not in remedies(history, checkpoints_per_run)


@pytest.mark.parametrize("checkpoints_per_run", [3, 5, 18])
def test_a_series_is_suggested_for_a_job_that_keeps_every_checkpoint(checkpoints_per_run):
    advised = remedies(History("hoarder"), checkpoints_per_run)
    # Just after a restart, the uploads leave it open whether the job deletes.
    assert advised - {Remedy.FILE_LIST} == {Remedy.SERIES}


def test_no_series_is_suggested_after_a_sweep_took_what_the_job_deleted():
    history = History("three", drop_deleted=True)
    history.start()
    history.checkpoint(8)
    history.sweep()
    history.evict()
    assert undeclared.find(history.evidence(), ()) is None


@pytest.mark.parametrize(
    ("remedy", "warning"),
    [(Remedy.SERIES, "lost as results too"), (Remedy.DROP_DELETED, "did not only move them")],
)
def test_a_suggestion_warns_of_what_could_be_lost_by_following_it(remedy, warning):
    found = Hint("step-{n}.ckpt", 6, 4, remedy)
    assert warning in found.advice
    assert found.advice.endswith(found.submit_line)


def test_checkpoints_inside_a_transferred_directory_are_reported_with_no_submit_line():
    job = Directory(universe=5)
    job.entries["out"] = Entry("out", Form.DIRECTORY, 90, 1, files=9)
    job.children = lambda _: [Entry(f"checkpoint-{n}", Form.DIRECTORY, 10, 1) for n in range(1, 10)]
    found = undeclared.find(job.evidence(), ())
    assert (found.size, found.submit_line) == (70, "")
    assert (
        found.advice
        == "the job itself keeps out/checkpoint-*, so only its owner can free that space"
    )
    job.job = changed(job.job, inputs=("out",))
    assert undeclared.find(job.evidence(), ()) is None


@pytest.mark.parametrize("habit", ["milestones", "best"])
def test_a_chown_does_not_make_a_job_that_deletes_look_like_one_that_keeps_all(habit):
    history = History(habit)
    for _ in range(6):
        history.start()
        history.checkpoint(2)
        history.evict()
        history.now += 60
    history.chown()
    assert undeclared.find(history.evidence(), ()).remedy is Remedy.FILE_LIST


@pytest.mark.parametrize("checkpoints_per_run", [1, 2])
def test_a_file_list_is_suggested_for_a_job_that_is_evicted_often(checkpoints_per_run):
    assert remedies(History("numbered"), checkpoints_per_run) == {Remedy.FILE_LIST}


def test_a_job_that_deletes_nothing_gets_its_hint_while_it_runs():
    history = History("hoarder")
    history.start()
    history.checkpoint(6)
    found = undeclared.find(history.evidence(), ())
    assert (found.size, found.after_this_run) == (16_000, True)
    assert "can free nothing while the job runs" in found.advice
