"""Thousands of random simulated jobs, swept throughout their runs by the planner and its guard."""

import os
import random
from functools import partial

import pytest

from janitor.core import Series
from janitor.core.units import SECOND
from tests.support.habit_job import HABITS, PATTERNS
from tests.support.histories import LIST_FAULTS, History, ListingHistory

SEEDS = int(os.environ.get("JANITOR_SEEDS", "60"))
STEPS = 18
NUMBERED = [habit for habit, pattern in HABITS.items() if pattern]
TROUBLES = ["slow", "unheard", "chown", "roll-back", "copy", "note", "forward", "back", "reconnect"]


class Life:
    """Checkpoints, evictions, sweeps and troubles in a random order."""

    def __init__(self, habit, seed, law, rules, troubled=True):
        self.dice = dice = random.Random(f"{habit}{seed}")
        self.law = law
        self.troubles = dice.sample(TROUBLES, dice.choice([0, 1, 1, 2])) if troubled else []
        self.diligence = dice.choice([0.1, 0.5, 1])
        series = (
            (Series((PATTERNS[habit],), dice.choice([1, 2, 2, 3])),) if "series" in rules else ()
        )
        self.evicted_often = "list" in rules
        kind = History
        if "list" in rules:
            kind = partial(ListingHistory, faults=dice.sample(LIST_FAULTS, dice.choice([0, 1, 2])))
        self.history = kind(
            habit,
            seed,
            listed=dice.random() < 0.4,
            tick=dice.choice([1, 4_000_000, SECOND]),
            pace=dice.choice([2, 60, 7200]),
            scale=dice.choice([1, 10**5]),
            series=series,
            drop_deleted=None if "list" in rules else "deleted" in rules,
            uploads_at_eviction=troubled and dice.random() < 0.2,
        )

    def befalls(self, trouble):
        return trouble in self.troubles and self.dice.random() < 0.2

    def sweep(self):
        history = self.history
        history.now += self.dice.choice([0, history.pace / 10])
        if self.befalls("chown"):
            history.chown()
            if history.scale > 1 and history.pace <= 60:  # It can pass for one slow upload.
                history.lose_the_unseen()
        if self.befalls("note") and "chown" not in self.troubles:  # It would look delivered.
            history.write_by_hand("notes.txt")
        if self.dice.random() < self.diligence:
            self.law(history, history.sweep(self.befalls("roll-back")))

    def live(self):
        history, dice = self.history, self.dice
        history.start()
        while history.step < STEPS:
            speed = 200_000 if self.befalls("slow") else 10**8
            history.checkpoint(speed=speed, heard=not self.befalls("unheard"))
            self.sweep()
            if self.befalls("reconnect"):
                history.reconnect()
            if self.befalls("forward"):
                history.now += dice.choice([5, 90_000])
            if dice.random() < (0.5 if self.evicted_often else 0.12):
                self.restart()
        history.evict()
        self.law(history, history.sweep())
        return history

    def restart(self):
        history, dice = self.history, self.dice
        if history.job.checkpointing.uploads_at_eviction and dice.random() < 0.5:
            history.tear()
        history.evict()
        self.sweep()
        history.now += dice.choice([0, 30, 5000])
        if copied := self.befalls("copy"):
            history.now += 10
            history.copy_without_times()
            self.sweep()
        set_back = self.befalls("back") and not copied  # Both at once can lie unseen.
        if set_back:
            history.now -= dice.choice([3, 3600])
        history.start()
        if set_back:  # Only a sweep during the next run can see it.
            self.law(history, history.sweep())
        self.sweep()


def lives(habit, law, *rules, **options):
    for seed in range(SEEDS):
        life = Life(habit, seed, law, rules, **options)
        try:
            yield life.live()
        except AssertionError as error:
            error.add_note(f"seed {seed}, with {life.troubles}: {life.history.reasons()}")
            raise


@pytest.mark.parametrize("habit", HABITS)
def test_deleted_by_job_takes_nothing_that_the_job_has(habit):
    def law(history, taken):
        assert not taken & {*history.has, "notes.txt"}

    taken = [history.taken for history in lives(habit, law, "deleted")]
    assert any(taken) == (habit != "hoarder")


@pytest.mark.parametrize("habit", [habit for habit in HABITS if habit != "hoarder"])
def test_deleted_by_job_takes_what_a_run_sent_and_deleted(habit):
    taken = deleted = 0
    for seed in range(SEEDS // 2):
        life = Life(habit, seed, lambda *_: None, ["deleted"], troubled=False)
        life.diligence = 1
        history = life.live()
        taken += len(history.taken & history.deleted)
        deleted += len(history.deleted) - 1  # The latest one stays.
    assert taken >= 0.9 * deleted > 0


@pytest.mark.parametrize("habit", HABITS)
def test_a_file_list_never_costs_a_job_a_name_that_it_has_whatever_goes_wrong(habit):
    def law(history, taken):
        assert not taken & {*history.has, *history.moved, "files.txt", "notes.txt"}

    taken = [history.taken for history in lives(habit, law, "list")]
    assert any(taken) == (habit != "hoarder")


@pytest.mark.parametrize("every", [1, 2, 3])
@pytest.mark.parametrize("habit", [habit for habit in HABITS if habit not in ("hoarder", "torn")])
def test_a_file_list_frees_all_but_one_dead_checkpoint_however_often_the_job_is_evicted(
    habit, every
):
    for seed in range(SEEDS // 6):
        history = ListingHistory(habit, seed, listed=seed % 2 == 0)
        history.start()
        for step in range(1, STEPS + 1):
            history.checkpoint()
            history.sweep()
            if step % every == 0:
                history.evict()
                history.start()
        assert len(history.spool.keys() - {*history.has, "files.txt"}) <= 1, history.reasons()


def series_law(history, taken):
    assert history.current not in taken
    assert not taken & history.cherished


@pytest.mark.parametrize("rules", [["series"], ["series", "deleted"]], ids=["alone", "with both"])
@pytest.mark.parametrize("habit", NUMBERED)
def test_a_series_takes_neither_the_current_checkpoint_nor_one_the_job_chose_to_keep(habit, rules):
    assert any([history.taken for history in lives(habit, series_law, *rules)])  # noqa: C419 - all must live


@pytest.mark.parametrize("habit", NUMBERED)
def test_a_series_can_always_be_swept_again_after_a_normal_run(habit):
    for history in lives(habit, series_law, "series"):
        history.now += 10_000
        history.start()
        history.checkpoint(6)
        history.evict()
        assert history.sweep(), history.reasons()
        assert not history.sweep(), history.reasons()


@pytest.mark.parametrize("habit", ["best", "directories"])
def test_a_best_model_stays_though_its_run_uploads_only_once(habit):
    for seed in range(SEEDS):
        history = Life(habit, seed, series_law, ["series"], troubled=False).history
        for steps in (history.random.randint(5, 11), history.random.randint(10, 16)):
            history.start()
            history.checkpoint(steps, sends=False)
            history.upload(history.written)
            history.evict()
            for _ in range(2):
                assert min(history.has, key=history.written_at.get) not in history.sweep(), seed


def test_a_job_that_deletes_nothing_keeps_its_current_checkpoint_if_numbering_restarts():
    histories = list(lives("hoarding-recount", series_law, "series", troubled=False))
    assert any(history.taken for history in histories)
