"""A series keeps extra checkpoints if the job's uploads show that the job still wants them."""

import pytest

from janitor.core import Series
from tests.support.histories import History
from tests.support.jobs import changed


def steps(*numbers):
    return {f"step-{number}.ckpt" for number in numbers}


def after(habit, checkpoints, **options):
    history = History.with_series(habit, **options)
    history.start()
    history.checkpoint(checkpoints)
    return history


def restart(history, checkpoints):
    history.evict()
    history.now += 60
    history.start()
    history.checkpoint(checkpoints)


def test_nothing_of_a_running_jobs_latest_upload_goes():
    history = after("hoarder", 6)
    assert history.sweep() == set()
    assert history.reasons()["step-1.ckpt"] == "sent-again"
    history.evict()
    assert history.sweep() == steps(1, 2, 3, 4)


def test_a_job_once_seen_to_delete_files_keeps_its_whole_latest_upload_in_later_sweeps():
    history = after("three", 6, keep=1)
    assert history.sweep() == steps(1, 2, 3)
    history.evict()
    assert history.sweep() == set()
    assert history.reasons()["step-4.ckpt"] == "job-still-has"


def test_more_uploads_than_runs_show_that_a_job_deletes():
    history = after("three", 6, keep=1)
    restart(history, 3)
    history.evict()
    assert history.sweep() == steps(1, 2, 3, 4, 5, 6)


def test_a_restart_is_not_mistaken_for_the_job_deleting_files():
    history = after("hoarder", 3)
    restart(history, 4)
    assert history.sweep() == steps(1, 2, 3)
    history.evict()
    assert history.sweep() == steps(4, 5)


def test_a_deletion_is_still_seen_after_a_run_that_sent_nothing():
    history = after("three", 4, keep=1)
    restart(history, 0)
    history.evict()
    assert history.sweep() == steps(1)
    assert history.sweep() == set()


def test_a_series_declared_after_a_deleted_by_job_sweep_keeps_what_the_job_still_has():
    history = History("best", drop_deleted=True)
    history.start()
    history.checkpoint(6)
    assert history.sweep() == steps(1, 3)
    history.evict()
    history.job = changed(history.job, series=(Series(("step-{n}.ckpt",)),))
    assert history.sweep() == set()
    restart(history, 4)
    assert history.sweep() == steps(4, 5, 6, 7)


def test_an_old_checkpoint_that_the_job_kept_stays_across_sweeps_and_restarts():
    history = after("best", 6)
    assert history.sweep() == steps(1, 3, 4)
    restart(history, 3)
    assert history.sweep() == steps(5, 6, 7)
    assert history.reasons() == {
        "step-9.ckpt": "current",
        "step-8.ckpt": "recent",
        "step-2.ckpt": "cherished",
    }


def test_an_old_checkpoint_that_the_job_kept_goes_once_the_job_deletes_it():
    history = after("best", 11)
    assert "step-2.ckpt" not in history.sweep()
    history.checkpoint()
    assert "step-2.ckpt" in history.sweep()
    assert [fact.what for fact in history.memory] == ["deletes"]


def test_if_the_numbering_restarts_the_newest_of_each_numbering_stay():
    history = after("recount", 12)
    assert history.sweep() == steps(100, 200, 300, 400, 500, 1, 2, 3)
    assert history.reasons() == {
        "step-700.ckpt": "earlier-count",
        "step-600.ckpt": "earlier-count",
        "step-5.ckpt": "current",
        "step-4.ckpt": "recent",
    }


def test_restarted_numbering_is_remembered_when_one_upload_has_old_and_new_numbers():
    history = History.with_series("hoarder")
    history.sent = dict.fromkeys(steps(900, 1000, 1, 2, 3), 1)
    for names in (steps(900, 1000), steps(1), steps(900, 1000, 1, 2, 3)):
        history.start()
        history.now += 600
        history.upload(names)
        history.evict()
        history.now += 60
        history.sweep()
    assert history.spool.keys() == steps(900, 1000, 2, 3)


def test_a_generation_that_may_be_incomplete_stays_and_does_not_count_towards_keep():
    history = after("torn", 5)
    assert history.sweep() == steps(1, 2)
    assert history.reasons()["step-5.ckpt"] == "incomplete"
    history.checkpoint(2)
    assert history.sweep() == steps(3, 4, 5)


def test_a_file_missing_from_an_upload_at_eviction_does_not_count_as_deleted():
    history = after("best", 6, keep=1, uploads_at_eviction=True)
    history.now += 60
    history.sent["step-7.ckpt"] = 3900
    history.upload(steps(7))
    history.evict()
    history.sweep()
    assert history.spool.keys() == steps(2, 6, 7)


@pytest.mark.parametrize("pace", [2, 60, 7200])
def test_a_chown_loses_no_best_model_and_delays_removal_only_until_the_next_upload(pace):
    history = after("best", 7, pace=pace)
    history.evict()
    history.chown()
    assert not history.sweep() & history.has
    restart(history, 3)
    history.sweep()
    assert "step-2.ckpt" in history.spool
    assert not history.spool.keys() & steps(1, 3, 4, 5, 8)


def test_what_was_rolled_back_goes_at_the_next_sweep():
    history = after("numbered", 6)
    history.now += 60
    assert history.sweep(rolled_back=True) == history.sweep() == steps(1, 2, 3, 4)


def test_a_clock_set_back_within_a_run_loses_nothing_that_the_job_has():
    history = after("best", 8, pace=20)
    history.now -= 150
    history.checkpoint()
    history.now += 200
    assert not history.sweep() & history.has


def test_a_series_is_still_swept_after_a_reconnect():
    history = after("best", 4)
    history.reconnect()
    history.checkpoint(5)
    assert history.sweep() == steps(1, 3, 4, 5, 6, 7)


def test_a_pattern_that_matches_nothing_is_pointed_out_once_the_job_has_files():
    history = History("numbered", series=(Series(("stpe-{n}.ckpt",)),), declares_series=True)
    history.write_by_hand("_condor_stdout")
    assert history.plan().assessment.remarks == ()
    history.start()
    history.checkpoint()
    (remark,) = history.plan().assessment.remarks
    assert "stpe-{n}.ckpt matches no file" in remark
    history.job = changed(history.job, declares_series=False)
    assert history.plan().assessment.remarks == ()


def test_a_site_rule_hidden_by_an_earlier_one_is_reported():
    history = History(
        "buffer", series=tuple(Series((p,)) for p in ("x{n}", "step-{n}.*", "replay-{n}.*"))
    )
    history.start()
    history.checkpoint(4)
    assert history.plan().assessment.hidden == ("replay-{n}.*",)
    assert history.sweep() == steps(1, 2)


def test_a_clock_set_back_between_runs_does_not_lose_a_checkpoint_that_the_job_kept():
    history = after("best", 6)
    history.sweep()
    history.evict()
    history.now -= 100
    history.start()
    history.sweep()
    history.checkpoint(3)
    history.evict()
    assert history.sweep() == steps(5, 6, 7)


def test_a_file_added_by_hand_after_a_chown_does_not_lose_the_best_model():
    history = after("best", 7, pace=20)
    history.chown()
    history.write_by_hand("notes.txt")
    restart(history, 3)
    assert "step-2.ckpt" not in history.sweep()


def run_of(history, *uploads):
    """One run with these uploads, swept after each and after its end. Returns what went."""
    history.start()
    taken = set()
    for numbers in uploads:
        history.sent = dict.fromkeys(steps(*numbers), 100) | history.sent
        history.now += 600
        history.upload(steps(*numbers))
        taken |= history.sweep()
    history.evict()
    history.now += 60
    return taken | history.sweep() | history.sweep()


@pytest.mark.parametrize(
    ("numbers", "going"),
    [
        ((2, 9, 10), ()),
        ((5, 10, 15, 17, 18), ()),
        ((100, 200, 300, 1, 2), (100,)),
        ((100, 200, 300, 400, 1), (100, 200)),
        ((100, 200, 300, 20, 40, 60), (100, 20, 40)),
        ((100, 200, 300, 400, 450), (100, 200, 300)),
        ((97, 205, 311, 398, 410), (97, 205, 311)),
        ((1, 2, 4, 8, 16), (1, 2, 4)),
    ],
    ids=["best", "milestones", "new count", "new 1", "new 60", "early last", "by time", "doubling"],
)
def test_a_gap_in_the_numbers_of_one_upload_shows_which_checkpoints_the_job_chose_to_keep(
    numbers, going
):
    assert run_of(History.with_series("hoarder"), numbers) == steps(*going)


def test_a_gap_in_the_numbers_that_a_sweep_made_protects_nothing():
    history = History.with_series("hoarder", named=("step-2.ckpt",))
    assert run_of(history, range(1, 7)) == steps(1, 3, 4)
    history.job = changed(history.job, named=())
    assert run_of(history, (2, 5, 6, 7)) == steps(2, 5)


def test_a_new_lower_number_restarts_the_numbering_even_if_the_job_deletes_nothing():
    history = History.with_series("hoarder")
    sent = (100, 200, 30, 60, 90)
    assert run_of(history, *(sent[:n] for n in range(1, 6))) == steps(30)


def test_removed_checkpoints_that_come_again_do_not_hide_a_restart_of_the_numbering():
    history = History.with_series("hoarder")
    old = (97, 205, 311, 398, 410)
    assert run_of(history, old) == steps(97, 205, 311)
    assert not run_of(history, (*old, 1)) & steps(1)
    assert not run_of(history, (*old, 1, 2)) & steps(2)
    assert history.reasons()["step-2.ckpt"] == "current"


def test_a_restart_of_the_numbering_is_noticed_if_the_old_one_went_on_since_the_last_sweep():
    history = History.with_series("hoarder")
    assert run_of(history, (97, 205), (97, 205, 311, 398, 25, 51)) == steps(25, 97, 205)


def test_editing_the_pattern_does_not_lose_a_checkpoint_that_the_job_kept():
    history = after("best", 6)
    history.sweep()
    restart(history, 2)
    assert history.sweep() == steps(5, 6)
    for pattern in ("step-{n}", "step-{n}.*"):
        history.job = changed(history.job, series=(Series((pattern,)),))
        history.sweep()
    assert history.spool.keys() == steps(2, 7, 8)


def test_the_last_complete_generation_stays_through_any_number_of_incomplete_ones():
    history = History.with_series("hoarder")
    history.sent = {"step-1.ckpt": 4000, "step-2.ckpt": 4000}
    assert run_of(history, *([n] for n in range(1, 8))) == steps(1, 3, 4, 5)


@pytest.mark.parametrize("seed", range(10))
def test_a_slow_upload_that_the_ad_does_not_date_is_still_one_upload(seed):
    history = History.with_series("best", seed, listed=True)
    history.start()
    history.now += 5
    history.reconnect()
    history.checkpoint(6, sends=False)
    history.checkpoint(speed=800)
    history.now += 70
    assert not history.sweep() & history.has


@pytest.mark.parametrize("seed", range(10))
def test_a_spool_copied_without_its_times_after_a_reconnect_loses_nothing_the_job_has(seed):
    history = History.with_series("best", seed, listed=True)
    history.start()
    history.checkpoint()
    history.reconnect()
    history.checkpoint(6)
    history.now += 70
    history.sweep()
    history.checkpoint(3)
    history.evict()
    history.now += 100
    history.copy_without_times()
    history.now += 100
    assert not history.sweep() & history.has


def test_a_clock_set_back_before_a_chown_loses_nothing_that_the_job_has():
    history = History("best", 0, drop_deleted=True)
    history.start()
    history.checkpoint(4)
    history.evict()
    history.now -= 4000
    history.chown()
    history.now += 60
    history.start()
    history.now += 30
    history.evict()
    history.now += 10
    history.start()
    history.now += 100
    history.sweep()
    history.checkpoint(7)
    history.now += 70
    assert not history.sweep() & history.has
