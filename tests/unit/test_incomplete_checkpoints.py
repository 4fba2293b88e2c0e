"""When the newest checkpoint looks incomplete, `deleted-by-job` keeps the one before it."""

import pytest
from msgspec.structs import replace

from janitor.checkpoints import cut_short, unsent
from janitor.model import Form
from janitor.units import SECOND
from tests.support.histories import History

WHOLE = 1000


def sent(*uploads, **job):
    """A running job that has sent these uploads, each given as sizes by name."""
    history = History("numbered", drop_deleted=True, **job)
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


@pytest.mark.parametrize(("size", "is_torn"), [(0, True), (499, True), (500, False), (2000, False)])
def test_a_checkpoint_under_half_the_size_of_the_previous_one_looks_incomplete(size, is_torn):
    assert cut_short.looks_torn(size, WHOLE) == is_torn


@pytest.mark.parametrize("size", [0, 1, 499, 899])
def test_the_checkpoint_before_an_empty_or_short_one_stays(size):
    history = sent(*single(WHOLE, WHOLE, size))
    assert history.reasons() == {"s2.pt": "contender", "s1.pt": "deleted-by-job"}
    assert [entry.name for entry in unsent.removable(history.evidence())] == ["s1.pt"]
    assert history.sweep() == {"s1.pt"}
    assert history.sweep() == set()


@pytest.mark.parametrize("size", [900, WHOLE, 5000])
def test_a_checkpoint_that_shrinks_by_a_tenth_at_most_counts_as_complete(size):
    assert sent(*single(WHOLE, WHOLE, size)).sweep() == {"s1.pt", "s2.pt"}


@pytest.mark.parametrize("sizes", [(0, 0), (100, 100), (400, 0), (100, 100, 100)])
def test_the_last_complete_checkpoint_stays_through_several_incomplete_ones(sizes):
    history = sent(*single(WHOLE, WHOLE))
    for upload in single(WHOLE, WHOLE, *sizes)[2:]:
        send(history, upload)
        history.sweep()
    assert "s2.pt" in history.spool
    assert "s1.pt" not in history.spool


def test_a_checkpoint_kept_as_a_fallback_goes_once_a_complete_one_arrives():
    history = sent(*single(WHOLE, 0))
    assert history.sweep() == set()
    send(history, {"s3.pt": WHOLE})
    assert history.sweep() == {"s1.pt", "s2.pt"}


def test_checkpoints_that_shrink_step_by_step_do_not_pile_up():
    assert sent(*single(1000, 850, 720, 610)).sweep() == {"s1.pt", "s2.pt"}


@pytest.mark.parametrize("names", [("s1.pt", "s2.pt"), ("monday.pt", "tuesday.pt")])
def test_a_large_file_that_is_always_sent_does_not_hide_an_incomplete_checkpoint(names):
    before, after = names
    assert sent({before: WHOLE, "table": 10**6}, {after: 100, "table": 10**6}).sweep() == set()
    assert sent({before: WHOLE, "table": 10**6}, {after: WHOLE, "table": 10**6}).sweep() == {before}


@pytest.mark.parametrize("log", ["job.out", "_condor_stdout"])
def test_a_growing_log_does_not_hide_an_incomplete_checkpoint(log):
    history = sent({"monday": WHOLE, log: 10**6}, {"tuesday": 100, log: 10**7}, logs=("job.out",))
    assert history.sweep() == set()


@pytest.mark.parametrize("sizes", [[WHOLE] * 19 + [0], [WHOLE] * 15], ids=["torn", "missing"])
def test_all_shards_stay_if_a_shard_of_the_next_checkpoint_is_empty_or_missing(sizes):
    whole = {f"s1-rank{rank}.pt": WHOLE for rank in range(20)}
    later = {f"s2-rank{rank}.pt": size for rank, size in enumerate(sizes)}
    assert sent(whole, later).sweep() == set()


def test_a_full_set_of_shards_stays_through_two_checkpoints_that_lack_most_shards():
    whole = {f"s1-rank{rank}.pt": WHOLE for rank in range(4)}
    assert sent(whole, {"s2-rank0.pt": WHOLE}, {"s3-rank0.pt": WHOLE}).sweep() == {"s2-rank0.pt"}


def test_all_files_of_a_checkpoint_stay_if_one_file_of_the_next_is_empty():
    history = sent({"model1.pt": WHOLE, "state1.json": 9}, {"model2.pt": 0, "state2.json": 9})
    assert history.sweep() == set()


@pytest.mark.parametrize(
    ("whole", "torn_one"),
    [
        ({"s{}.data": WHOLE, "s{}.index": 9}, {"s3.data": WHOLE}),
        ({"model{}.pt": WHOLE, "optimiser{}.pt": 900}, {"model3.pt": WHOLE}),
        ({"s{}.pt": WHOLE}, {"s3.pt.tmp": 600}),
        ({"s{}.pt": WHOLE, "replay": 800}, {"s3.pt.tmp": 0, "replay": 800}),
        ({"s{}.pt": WHOLE, "replay": 800}, {"replay": 800}),
    ],
)
def test_a_checkpoint_stays_while_the_next_lacks_one_of_its_numbered_files(whole, torn_one):
    def step(number):
        return {name.format(number): size for name, size in whole.items()}

    history = sent(step(1), step(2), torn_one)
    history.sweep()
    assert step(2).keys() <= history.spool.keys()
    send(history, step(4))
    assert step(2).keys() - {"replay"} <= history.sweep()


@pytest.mark.parametrize(("files", "going"), [(5, {"s1"}), (4, set())])
def test_a_checkpoint_directory_stays_if_the_next_one_has_fewer_files(files, going):
    history = sent({"s1": WHOLE}, {"s2": WHOLE})
    for name, count in (("s1", 5), ("s2", files)):
        history.spool[name] = replace(history.spool[name], form=Form.DIRECTORY, files=count)
    assert history.sweep() == going


def test_a_file_with_no_similarly_named_successor_is_compared_with_the_whole_upload():
    assert sent({"s1.pt": WHOLE}, {"s2.pt.part": 100}).sweep() == set()
    assert sent({"s1.pt": WHOLE, "scratch": 50}, {"s2.pt": WHOLE}).sweep() == {"s1.pt", "scratch"}


@pytest.mark.parametrize(("size", "going"), [(WHOLE, 5), (100, 0)])
def test_uploads_are_still_compared_one_by_one_after_a_chown_reset_their_ctimes(size, going):
    history = sent(*single(*[WHOLE] * 5))
    history.now += 60
    history.chown()
    send(history, {"s6.pt": size})
    assert len(history.sweep()) == going


@pytest.mark.parametrize(("size", "is_whole"), [(10**10, True), (10**9, False)])
def test_large_checkpoints_that_were_put_back_go_after_a_complete_one_arrives(size, is_whole):
    """Each could have taken longer to arrive than the pause before it, so nothing splits them."""
    history = sent(*single(*[10**10] * 6))
    history.now += 60
    put_back = history.sweep(rolled_back=True)
    for name in ("s7.pt", "s8.pt"):
        send(history, {name: size})
    assert len(put_back) == 5
    assert (put_back <= history.sweep()) == is_whole
    assert ("s6.pt" in history.spool) != is_whole


def shards(step, count):
    return {f"s{step}-rank{rank}.pt": WHOLE for rank in range(count)}


def test_an_upload_that_stalled_is_still_one_checkpoint():
    history = sent(shards(1, 4))
    for name in list(shards(1, 4))[:2]:
        early = history.spool[name]
        history.spool[name] = replace(early, mtime=early.mtime - 5 * SECOND)
    send(history, shards(2, 2))
    assert history.sweep() == set()


def test_a_full_set_of_shards_stays_through_a_chown_and_two_incomplete_checkpoints():
    history = sent(shards(1, 8))
    history.now += 60
    history.chown()
    for step in (2, 3):
        send(history, shards(step, 2))
        history.sweep()
    assert shards(1, 8).keys() <= history.spool.keys()
