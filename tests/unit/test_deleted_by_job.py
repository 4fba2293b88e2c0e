"""What the rule `deleted-by-job` takes and keeps, and what its guard refuses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from janitor import config, rules
from janitor.core import VM_UNIVERSE, Assessment, Claim, Series, Status, Verdict
from janitor.core.reasons import Reason
from janitor.rules import deleted_by_job
from janitor.rules.deleted_by_job import unsent
from janitor.rules.planner import decide
from janitor.rules.rule import Rule
from tests.support.histories import AT_ONCE, History
from tests.support.jobs import changed
from tests.unit.test_series_job_behaviour import restart, steps

SITE = config.parse(b"rules.deleted-by-job.enabled = true").rules
UNFIT = [
    {"uploads_at_eviction": True},
    {"has_exit_code": False},
    {"has_destination": True},
    {"in_spool": True},
    {"universe": VM_UNIVERSE},
    {"upload_finished": 0},
]


def best(**job):
    """It has 2, 5 and 6."""
    history = History("best", drop_deleted=True)
    history.start()
    history.checkpoint(6)
    history.job = changed(history.job, **job)
    return history


def test_a_file_goes_once_a_later_upload_of_the_same_run_lacks_it():
    assert best().sweep() == steps(1, 3)


def test_a_file_from_an_earlier_run_stays():
    history = best()
    restart(history, 4)
    assert history.sweep() == steps(7)


def test_an_upload_in_the_second_of_the_restart_counts_for_the_earlier_run():
    history = best()
    history.start()
    history.checkpoint(2)
    assert history.sweep() == set()


@pytest.mark.parametrize("job", [*UNFIT, {"status": Status.COMPLETED}, {"clock_set_back": True}])
def test_the_rule_takes_nothing_from_an_unsuitable_job_and_says_why(job):
    assert deleted_by_job.RULE.why_not_judged(best(**job).evidence())
    assert best(**job).sweep() == set()


def test_an_owner_is_told_why_drop_deleted_has_no_effect():
    (remark,) = best(has_exit_code=False).plan().assessment.remarks
    assert remark == "+JanitorDropDeleted has no effect, since it has no checkpoint_exit_code"
    for job in ({}, {"status": Status.COMPLETED}, {"in_spool": True, "drop_deleted": None}):
        assert best(**job).plan().assessment.remarks == ()


def test_frequent_checkpoints_go_even_if_htcondors_rename_left_their_ctimes_unchanged():
    history = History("numbered", tick=10**9, pace=1.2, drop_deleted=True)
    history.start()
    history.checkpoint(6)
    history.spool = {name: replace(e, ctime=e.mtime) for name, e in history.spool.items()}
    assert history.sweep() == steps(1, 2, 3)


def test_nothing_goes_while_the_latest_upload_is_unfinished():
    history = best()
    history.job = changed(history.job, upload_started=history.job.run.upload_finished + 1)
    assert history.sweep() == set()


@pytest.mark.parametrize("written_after", [None, 1, 600])
def test_a_late_upload_date_in_the_ad_removes_no_file_that_the_job_still_has(written_after):
    history = best()
    late = int(history.now) + 1
    history.job = changed(history.job, upload_started=late, upload_finished=late)
    if written_after:
        history.now += written_after
        history.write_by_hand("notes.txt")
    # The wait for two uploads would keep a live name too, so this looks before it.
    assert {entry.name for entry in unsent.files(history.evidence())} == steps(1, 3, 4)
    assert history.sweep() == steps(1, 3)


@pytest.mark.parametrize(("milliseconds", "in_upload"), [(2, True), (500, False)])
def test_an_upload_can_be_dated_just_after_the_second_that_the_ad_gives(milliseconds, in_upload):
    history = best()
    newest = max(entry.mtime for entry in history.spool.values())
    shift = (history.job.run.upload_finished + 1) * 10**9 + milliseconds * 10**6 - newest
    history.spool = {
        name: replace(entry, mtime=entry.mtime + shift, ctime=entry.ctime + shift)
        for name, entry in history.spool.items()
    }
    history.now += 2
    assert history.sweep() == (steps(1, 3) if in_upload else set())


def test_an_upload_that_the_ad_does_not_record_makes_no_more_files_go():
    history = best()
    history.checkpoint(2, heard=False)
    assert history.sweep() <= steps(1, 3, 4)


def test_a_clock_that_was_set_back_is_remembered_for_the_rest_of_the_run():
    history = best()
    history.evict()
    history.now -= 3600
    history.start()
    history.sweep()
    history.checkpoint(8)
    history.evict()
    assert history.sweep() == set()


def test_what_the_ad_names_and_htcondors_own_files_stay():
    history = best(named=("step-1.ckpt",))
    history.spool["_condor_x"] = replace(history.spool.pop("step-3.ckpt"), name="_condor_x")
    assert history.sweep() == set()


@pytest.mark.parametrize(
    ("wish", "settings", "quarantines", "priced"),
    [
        (True, SITE, {False}, False),
        (None, SITE, {True}, False),
        (False, SITE, set(), False),
        (None, {}, set(), True),
    ],
)
def test_the_owners_choice_overrides_the_sites_and_the_site_alone_can_only_quarantine(
    wish, settings, quarantines, priced
):
    history = best(drop_deleted=wish)
    history.spool = {name: replace(e, ctime=e.ctime + 1) for name, e in history.spool.items()}
    evidence = replace(history.evidence(), settings=settings)
    plan = decide("/job", evidence, None, AT_ONCE)
    assert {claim.always_quarantine for claim in plan.assessment.going} == quarantines
    assert bool(plan.estimates) == priced


@pytest.mark.parametrize("settings", [SITE, {}], ids=["on", "off"])
def test_a_job_with_a_transfer_list_is_not_swept_and_gets_no_estimate(settings):
    evidence = replace(best(lists_files=True, drop_deleted=None).evidence(), settings=settings)
    plan = decide("/job", evidence, None, AT_ONCE)
    assert (list(plan.paths_going), plan.estimates, plan.waiting, plan.failed) == ([], (), 0, False)
    assert "may only have moved" in deleted_by_job.RULE.why_not_judged(evidence)


def test_a_job_with_a_transfer_list_is_swept_if_its_owner_asks():
    history = best(lists_files=True)
    assert deleted_by_job.RULE.why_not_judged(history.evidence()) == ""
    assert history.sweep() == steps(1, 3)


def test_a_running_job_that_cannot_be_judged_says_why():
    history = best()
    assert history.plan().assessment.cannot_judge == ""
    history.now += 60
    history.reconnect()
    assert "restart of the schedd" in history.plan().assessment.cannot_judge
    history.evict()
    assert history.plan().assessment.cannot_judge == ""


def taken(history, rule, names):
    """What goes if this rule claims these names."""
    claim = Claim("x", Verdict.REMOVE, Reason.DELETED, "", 0, 0, tuple(names))
    saved, rules.RULES = (
        rules.RULES,
        (Rule(name=rule, summary="", judge=lambda *_: [Assessment(rule, (claim,))]),),
    )
    try:
        return set(decide("/job", history.evidence(), None, AT_ONCE).paths_going)
    finally:
        rules.RULES = saved


def restarted():
    """It has 2 from its first run, and 9 and 10."""
    history = best(series=(Series(("step-{n}.ckpt",)),))
    restart(history, 4)
    return history


@given(st.sets(st.sampled_from(sorted(restarted().spool)), min_size=1, max_size=3))
def test_the_guard_allows_only_files_that_this_run_sent_and_then_left_out(names):
    assert taken(restarted(), deleted_by_job.NAME, names) == (names if names <= steps(7) else set())


@given(st.sets(st.sampled_from(sorted(restarted().spool)), min_size=1))
def test_the_guard_of_a_series_refuses_to_remove_the_current_checkpoint(names):
    assert bool(taken(restarted(), "series", names)) == ("step-10.ckpt" not in names)


@pytest.mark.parametrize("job", UNFIT)
def test_the_guard_refuses_jobs_whose_uploads_cannot_show_a_deletion(job):
    assert taken(best(), deleted_by_job.NAME, steps(1))
    assert not taken(best(**job), deleted_by_job.NAME, steps(1))


def test_the_guard_refuses_a_job_with_a_transfer_list_unless_its_owner_asks():
    assert taken(best(lists_files=True), deleted_by_job.NAME, steps(1))
    assert taken(best(drop_deleted=None), deleted_by_job.NAME, steps(1))
    assert not taken(best(lists_files=True, drop_deleted=None), deleted_by_job.NAME, steps(1))


def test_the_guard_refuses_a_file_that_only_uploads_unknown_to_the_ad_came_without():
    history = best()
    history.checkpoint(3, heard=False)
    assert taken(history, deleted_by_job.NAME, steps(4))
    assert not taken(history, deleted_by_job.NAME, steps(5))
