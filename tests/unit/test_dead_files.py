"""A file that its job has deleted goes once two later uploads have brought half its size."""

import os
import random

import pytest
from msgspec.structs import replace

from janitor import config
from janitor.core import Claim, Series, Verdict
from janitor.core.errors import LeaveAloneError
from janitor.core.reasons import Cause, Skip
from janitor.core.units import SECOND
from janitor.rules import guard
from janitor.rules.checkpoints.names import is_numbered_checkpoint
from janitor.rules.planner import decide
from tests.support.checkpoint_kinds import KINDS, MOVING, STEADY, STEPS
from tests.support.histories import AT_ONCE, LIST, History, KindHistory
from tests.support.jobs import changed

WHOLE = 1000
SEEDS = int(os.environ.get("JANITOR_SEEDS", "60"))
SITE = config.parse(b"rules.deleted-by-job.enabled = true").rules


def sent(*uploads, **job):
    """A running job that has sent these uploads, each given as sizes by name."""
    history = History("numbered", **{"drop_deleted": True} | job)
    history.start()
    for sizes in uploads:
        send(history, sizes)
    return history


def send(history, sizes):
    history.now += 600
    history.sent |= sizes
    history.upload(set(sizes))


def single(*sizes):
    return [{f"s{step}.pt": size} for step, size in enumerate(sizes, start=1)]


@pytest.mark.parametrize(
    ("sizes", "going"),
    [
        ((WHOLE, WHOLE), []),
        ((WHOLE, WHOLE, 950), [1]),
        ((WHOLE, 500, 500), [1]),
        ((WHOLE, 500, 499), []),
        ((WHOLE, 499, 5000), []),
        ((WHOLE, 100, 100, 100), [2]),
        ((WHOLE, 0, WHOLE, 0, WHOLE), [1, 2]),
        ((1000, 850, 720, 610), [1, 2]),
        ((0, 0, 0), [1]),
    ],
)
def test_a_dead_file_goes_after_two_uploads_of_half_its_size(sizes, going):
    history = sent(*single(*sizes))
    assert history.sweep() == {f"s{step}.pt" for step in going}
    assert set(history.reasons().values()) == {"contender"}


def test_the_dead_files_of_one_upload_go_together_and_the_largest_sets_the_size():
    history = sent({"model1": WHOLE, "index1": 9}, {"a": 400}, {"b": 400})
    assert history.sweep() == set()
    send(history, {"c": 250, "d": 250})
    send(history, {"e": 500})
    assert history.sweep() == {"model1", "index1", "a", "b"}


@pytest.mark.parametrize("name", ["job.out", "_condor_stdout", ".update.ad"])
def test_logs_and_htcondors_files_do_not_count_for_an_upload(name):
    history = sent(*single(WHOLE, WHOLE), {"s3.pt": 100, name: 10**6}, logs=("job.out",))
    assert history.sweep() == set()


def test_a_file_that_was_written_by_hand_stays_and_is_no_upload():
    history = sent(*single(1))
    for name in ("s0.pt", "copy.pt"):
        history.now += 60
        history.write_by_hand(name)
    send(history, {"s2.pt": 1})
    assert history.sweep() == set()
    send(history, {"s3.pt": 1})
    send(history, {"s4.pt": 1})
    assert history.sweep() == {"s1.pt", "s2.pt"}
    assert history.reasons()["s0.pt"] == "not-uploaded"


@pytest.mark.parametrize("names", ["s{}.pt", "{}f3a.bin"])
def test_where_file_times_are_coarse_checkpoints_go_but_only_to_the_quarantine(names):
    history = sent({"notes.txt": 1}, *({names.format(step): WHOLE} for step in range(1, 5)))
    history.spool = {name: replace(e, ctime=e.mtime) for name, e in history.spool.items()}
    going = {claim.name: claim.always_quarantine for claim in history.plan().assessment.going}
    assert going == {names.format(1): True, names.format(2): True}


@pytest.mark.parametrize(("first", "going"), [(WHOLE, {"s1.pt"}), (100, set())])
def test_an_upload_that_a_commit_saw_counts_though_its_file_was_sent_again(first, going):
    history = sent({"s1.pt": WHOLE}, {"s2.pt": first})
    history.sweep()
    send(history, {"s2.pt": WHOLE, "s3.pt": WHOLE})
    assert history.sweep() == going


def test_a_large_file_that_is_sent_each_time_counts_only_once():
    history = sent({"s1.pt": WHOLE})
    for step in range(2, 6):
        send(history, {f"s{step}.pt": 100, "table": 10**6})
        assert "s1.pt" not in history.sweep()


@pytest.mark.parametrize(
    ("ending", "size", "scratch"), [("", 0, 0), ("", 300, 0), (".tmp", 10, 0), ("", 0, 1200)]
)
def test_new_results_do_not_make_up_for_incomplete_checkpoints(ending, size, scratch):
    history = sent({"s1.pt": WHOLE, "frame-1": scratch})
    for step in (2, 3):
        send(history, {f"s{step}.pt{ending}": size, f"frame-{step}": 1200})
    assert "s1.pt" not in history.sweep()
    send(history, {"s4.pt": WHOLE})
    assert "s1.pt" in history.sweep()


def test_a_file_with_equal_times_still_sets_the_size_for_its_upload():
    history = sent({"model-1.data": WHOLE, "model-1.index": 9}, {"a": 20}, {"b": 20})
    data, index = history.spool["model-1.data"], history.spool["model-1.index"]
    history.spool[data.name] = replace(data, mtime=index.ctime, ctime=index.ctime)
    assert history.sweep() == set()


def test_a_move_that_is_undone_changes_nothing():
    history = sent(*single(*[WHOLE] * 5))
    history.evict()
    for _ in range(3):
        history.now += 60
        assert history.sweep(rolled_back=True) == {"s1.pt", "s2.pt", "s3.pt"}


def test_a_file_that_was_due_stays_if_the_later_checkpoints_have_gone():
    history = sent(*single(*[WHOLE] * 3))
    assert history.sweep(rolled_back=True) == {"s1.pt"}
    del history.spool["s3.pt"]
    assert history.sweep() == set()


def test_after_a_chown_dead_files_wait_for_two_more_uploads():
    history = sent(*single(*[WHOLE] * 3))
    history.now += 60
    history.chown()
    send(history, {"s4.pt": WHOLE})
    assert history.sweep() == set()
    send(history, {"s5.pt": WHOLE})
    assert history.sweep() == {"s1.pt", "s2.pt", "s3.pt"}


def test_a_name_that_was_taken_in_this_run_goes_again_when_it_is_dead_again():
    evidence = replace(sent(*single(1, 1, 1)).evidence(), swept_this_run=frozenset({"s1.pt"}))
    assert decide("/job", evidence, None, AT_ONCE).paths_going == ["s1.pt"]


def given_back(kind="keep-one", steps=2, **options):
    """A sweep has seen the last step, and then the job has restarted."""
    history = KindHistory(KINDS[kind], 0, **{"with_list": True} | options)
    history.start()
    for _ in range(steps):
        history.checkpoint()
    history.sweep()
    history.evict()
    history.start()
    return history


@pytest.mark.parametrize("with_list", [True, False])
def test_a_dead_file_that_a_restart_gave_back_goes_but_only_to_the_quarantine(with_list):
    history = given_back(with_list=with_list, drop_deleted=True)
    history.checkpoint()
    (claim,) = history.plan().assessment.going
    assert (claim.name, claim.always_quarantine) == ("step-1.ckpt", True)


def test_a_dead_file_that_is_sent_again_is_a_new_file():
    history = given_back()
    history.sandbox["step-1.ckpt"] = 4000, "changed"
    for _ in range(3):
        history.checkpoint()
        history.evict()
        history.start()
    assert "step-1.ckpt" not in history.reasons()


def test_what_a_job_only_stopped_sending_is_not_held_against_its_later_list():
    history = given_back("moves", with_list=False, drop_deleted=True)
    assert "part-1.dat" in history.reasons()
    history.job = changed(history.job, file_list=LIST)
    history.checkpoint()
    assert "part-1.dat" not in history.reasons()


def test_a_series_does_not_make_janitor_forget_a_dead_file():
    history = given_back(series=(Series(("step-{n}.ckpt",)),), declares_series=True)
    history.sweep()
    history.checkpoint()
    assert "step-1.ckpt" in {fact.name for fact in history.memory if fact.identity}


def test_nothing_is_learnt_while_htcondor_puts_an_upload_in_place():
    evidence = sent(*single(1, 1)).evidence()
    assert decide("/job", evidence, None, AT_ONCE).assessment.memory
    pending = Skip(Cause.COMMIT_PENDING, "")
    assert decide("/job", evidence, pending, AT_ONCE).assessment.memory is None


@pytest.mark.parametrize(
    ("name", "is_taken"),
    [
        *((name, True) for name in ("step-500.pt", "restart.400.bin", "Checkpoint-3", "e7.ckpt")),
        *((name, False) for name in ("part-3.dat", "best.pt", "last.ckpt", "checkpoint.h5")),
        *((name, False) for name in ("snap-3.h5", "step-3.png", "restart.tar.bz2")),
    ],
)
def test_the_site_alone_takes_only_numbered_checkpoints(name, is_taken):
    assert is_numbered_checkpoint(name) == is_taken
    history = sent({name: 1}, {"a": 1}, {"b": 1}, drop_deleted=None, settings=SITE)
    assert history.sweep() == ({name} if is_taken else set())
    history.job = changed(history.job, drop_deleted=True)
    assert history.sweep() == (set() if is_taken else {name})


def by_hand(history):
    history.spool["s1.pt"] = replace(history.spool["s1.pt"], ctime=history.spool["s1.pt"].mtime)
    return history


@pytest.mark.parametrize(
    ("history", "words"),
    [
        (sent(*single(1, 1)), "fewer than two uploads"),
        (sent({"s1.pt": 1}, {"a": 1, "b": 1}), "fewer than two uploads"),
        (sent(*single(WHOLE, 400, 400)), "too small"),
        (by_hand(sent(*single(1, 1, 1))), "came in no upload"),
    ],
)
def test_the_guard_refuses_by_itself_a_dead_file_that_is_not_due(history, words):
    claim = Claim("", Verdict.REMOVE, "", "", 0, 1, ("s1.pt",), rule="deleted-by-job")
    guard.verify([claim], sent(*single(1, 1, 1)).evidence())
    with pytest.raises(LeaveAloneError, match=words):
        guard.verify([claim], history.evidence())


def live(name, seed, evidence):
    """Checkpoints, evictions, sweeps and troubles in a random order."""
    dice, kind = random.Random(f"{name}{seed}"), KINDS[name]
    history = KindHistory(
        kind,
        seed,
        with_list=evidence == "list",
        drop_deleted=True if evidence == "owner" else None,
        settings=SITE,
        tick=dice.choice([1, 4_000_000, SECOND]),
        pace=dice.choice([2, 60, 7200]),
    )
    history.write_by_hand("notes.txt")

    def sweep():
        history.now += 0.5
        if dice.random() < 0.05:
            history.chown()
        taken = history.sweep(rolled_back=dice.random() < 0.2) if dice.random() < 0.8 else set()
        needed = {*kind.has(history.step), kind.last_whole(history.step), "best.pt", "table"}
        assert not taken & {*needed, "count", "notes.txt", LIST}, seed
        assert not [each for each in taken if each.startswith("part-")], seed

    history.start()
    for step in range(1, STEPS + 1):
        history.checkpoint(heard=dice.random() < 0.9)
        sweep()
        if dice.random() < 0.05:
            history.reconnect()
        if dice.random() < 0.3 or step == 3:
            history.evict()
            sweep()
            history.start()
    return history


@pytest.mark.parametrize(
    ("name", "evidence"),
    [
        (name, evidence)
        for name in KINDS
        for evidence in ("list", "site", "owner")
        if evidence != "owner" or name not in MOVING
    ],
)
def test_no_kind_of_job_loses_its_last_whole_checkpoint_or_a_file_that_it_moved(name, evidence):
    taken = [live(name, seed, evidence).taken for seed in range(SEEDS)]
    is_spared = (evidence != "list" and KINDS[name].lines) or (
        evidence == "site" and not is_numbered_checkpoint(KINDS[name].checkpoint(1))
    )
    assert any(taken) != bool(is_spared)


@pytest.mark.parametrize("every", [1, 2, 3])
@pytest.mark.parametrize("name", [*STEADY, *MOVING])
def test_a_job_with_a_list_has_at_most_one_dead_checkpoint_however_often_it_is_evicted(name, every):
    for seed in range(SEEDS // 6):
        history = KindHistory(KINDS[name], seed, with_list=True)
        history.start()
        for step in range(1, 3 * STEPS):
            history.checkpoint()
            history.now += 5
            if seed % 2:
                history.sweep(rolled_back=True)
            history.sweep()
            assert len(history.dead_checkpoints) <= 1, history.reasons()
            if step % every == 0:
                history.evict()
                history.start()
