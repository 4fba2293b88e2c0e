"""Reading job_queue.log: compared with a simple reference parser, and with damaged logs."""

import os
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from janitor.condor.worker import queuelog
from janitor.core import JobId

HEADER = "107 1 CreationTimestamp 1700000000\n"
JOBS = {"1.0": JobId(1, 0), "1.1": JobId(1, 1), "10.0": JobId(10, 0)}
CLUSTERS = {"01.-1": 1, "010.-1": 10, "02.-1": 2}
KEYS = st.sampled_from([*JOBS, *CLUSTERS, "0.0", "0.1", "1.-2", "1.-100"])
NAMES = st.sampled_from(["Out", "OUT", "out", "Output", "Ou", "JobStatus", "Other"])
VALUES = st.sampled_from(["1", "105", '"é 106 "', '"a\\"b"', "1 + 2", "undefined"])
RECORDS = st.one_of(
    st.tuples(st.just("101"), KEYS, st.just("Job Machine")),
    st.tuples(st.just("102"), KEYS),
    st.tuples(st.just("103"), KEYS, NAMES, VALUES),
    st.tuples(st.just("103"), KEYS, NAMES, VALUES).map(tuple),
    st.tuples(st.just("104"), KEYS, NAMES),
)
ASKED = ["OUT", "output", "JobStatus"]
SOUND = HEADER + (
    '105 \n101 01.-1 Job Machine\n103 01.-1 Owner "alice"\n101 1.0 Job Machine\n'
    "103 1.0 JobStatus 1\n106 \n105 \n101 1.1 Job Machine\n103 1.1 JobStatus 5\n106 \n"
)


@st.composite
def logs(draw):
    """Records alone and in transactions, and at the end perhaps an open one."""
    records = [("101", key, "Job Machine") for key in draw(st.lists(KEYS, min_size=4))]
    for group in draw(st.lists(st.lists(RECORDS, max_size=8), min_size=2, max_size=10)):
        end = draw(st.sampled_from([None, "", "#a comment"]))
        records += group if end is None else [("105", ""), *group, ("106", end)]
    if draw(st.booleans()):
        records += [("105", ""), *draw(st.lists(RECORDS, max_size=3))]
    return records


def written(records):
    return (HEADER + "".join(" ".join(record) + "\n" for record in records)).encode()


def cluster_key(key):
    return f"0{key.split('.')[0]}.-1"


def model(records):
    """The jobs, and the clusters that have an ad."""
    ads, pending = {}, None

    def play(op, key, name="", value=""):
        name = name.lower()
        if op == "101":
            ads.setdefault(key, {})
        elif op == "102":
            ads.pop(key, None)
        elif key in ads and name in map(str.lower, ASKED):
            ads[key].pop(name, None)
            if op == "103":
                ads[key][name] = value
            elif key in JOBS and name in ads.get(cluster_key(key), {}):
                ads[key][name] = "undefined"

    for record in records:
        if record[0] == "105":
            pending = []
        elif record[0] == "106":
            for committed in pending:
                play(*committed)
            pending = None
        elif pending is None:
            play(*record)
        else:
            pending.append(record)
    jobs = {
        job: ads.get(cluster_key(key), {})
        | ads[key]
        | {"clusterid": str(job.cluster), "procid": str(job.proc)}
        for key, job in JOBS.items()
        if key in ads
    }
    clusters = {cluster: ads[key] for key, cluster in CLUSTERS.items() if key in ads}
    return jobs, clusters


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("spool") / "job_queue.log"

    def read(content, names=("Owner", "JobStatus"), wanted=None, **limits):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with pytest.MonkeyPatch.context() as patch:
            for name, limit in limits.items():
                patch.setattr(queuelog, name, limit)
            return queuelog.read(str(path), names, wanted)

    return read


BLOCKS = st.sampled_from([1, 2, 3, 7, 50, 2**18])


@given(logs(), st.none() | st.sets(st.sampled_from([*JOBS.values(), JobId(9, 9)])), BLOCKS)
def test_an_undamaged_log_gives_the_same_jobs_as_a_simple_reference_parser(
    read, records, wanted, block
):
    jobs, clusters = model(records)
    log = read(written(records), ASKED, wanted, BLOCK_BYTES=block, TIDY_EVERY_BYTES=block)
    assert dict(log.jobs()) == {j: ad for j, ad in jobs.items() if wanted is None or j in wanted}
    assert log.ids == sorted(jobs)
    assert log.cluster_ids == sorted({*clusters, *(job.cluster for job in jobs)})
    for cluster, ad in clusters.items():
        assert log.cluster(cluster) == ad | {"clusterid": str(cluster), "procid": "-1"}
    assert log.damage == ()


@given(logs(), st.data(), BLOCKS)
def test_a_truncated_log_gives_the_transactions_committed_before_the_cut(
    read, records, data, block
):
    whole = written(records)
    torn = whole[: data.draw(st.integers(len(HEADER), len(whole)))]
    log = read(torn, ASKED, BLOCK_BYTES=block)
    jobs, _ = model(records[: torn.count(b"\n") - 1])
    assert dict(log.jobs()) == jobs
    assert (log.damage, log.last_line_is_incomplete) == ((), not torn.endswith(b"\n"))
    assert log.whole


@given(logs(), st.data(), BLOCKS)
def test_garbage_is_reported_and_loses_no_job(read, records, data, block):
    lines = written(records).splitlines(keepends=True)
    place = data.draw(st.integers(1, len(lines)))
    garbage = data.draw(
        st.sampled_from([b"", b"\0" * 99, b"103 1.0 Other", b"103 1.0 Other 1\0\0 2", b"102 1.0x"])
        | st.binary().map(lambda noise: b"x" + noise.replace(b"\n", b""))
    )
    before = b"".join(lines[:place])
    log = read(before + garbage + b"\n" + b"".join(lines[place:]), ASKED, BLOCK_BYTES=block)
    assert log.damage == (f"1 line is garbled, the first at byte {len(before):,}",)
    assert not log.whole
    assert set(log.ids) >= set(model(records)[0])


@given(logs(), st.lists(st.tuples(st.integers(4, 3000), st.integers(0, 40), st.binary(max_size=9))))
def test_no_damage_crashes_the_queue_log_reader_or_makes_its_block_size_matter(
    read, records, edits
):
    content = bytearray(written(records))
    for place, length, noise in edits:
        start = max(4, place % (len(content) + 1))
        content[start : start + length] = noise
    small, large = (read(content, ASKED, BLOCK_BYTES=size) for size in (5, 2**18))
    assert (dict(small.jobs()), small.damage) == (dict(large.jobs()), large.damage)


def test_a_job_is_found_even_if_the_line_that_created_it_is_damaged(read):
    log = read(SOUND.replace("101 1.1", "1#1 1.1"))
    assert log.job(JobId(1, 1)).items() >= {"owner": '"alice"', "jobstatus": "5"}.items()


@pytest.mark.parametrize(
    ("content", "damage"),
    [
        (SOUND.replace("106 \n", "", 1), "a transaction lacks its beginning or its end"),
        (SOUND.replace("105 \n", "", 1), "a transaction lacks its beginning or its end"),
        (SOUND.removeprefix(HEADER), "its beginning is missing"),
    ],
)
def test_missing_lines_are_reported(read, content, damage):
    log = read(content)
    assert (log.ids, log.damage) == ([JobId(1, 0), JobId(1, 1)], (damage,))
    assert not log.whole


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "it is empty"), ("ClusterId = 1\n", "not a job queue log"), ("\0" * 999, "not a job")],
)
def test_a_file_that_is_not_a_queue_log_is_an_error_and_not_an_empty_queue(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_pipe_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "log")
    with pytest.raises(ValueError, match="not a plain file"):
        queuelog.read(str(tmp_path / "log"), [])


REFERRING = SOUND + (
    "103 01.-1 Base 2\n103 1.0 Quoted 1\n103 1.0 Max 1\n103 1.0 Wish MY.base + Skip\n"
    '103 1.0 Skip max({WISH, size("Quoted")}) > 1\n'
)


def test_references_to_earlier_attributes_and_circular_references_are_followed(read):
    log = read(REFERRING, ["Skip"])
    assert log.job(JobId(1, 0)).keys() == {"clusterid", "procid", "skip", "wish", "base"}
    assert log.damage == ()


@pytest.mark.parametrize("limit", ["MAX_REREADS", "MAX_REREAD_BYTES", "MAX_REFERENCES"])
def test_references_that_are_not_followed_are_reported(read, limit):
    log = read(REFERRING, ["Skip"], **{limit: 1})
    assert "base" not in log.job(JobId(1, 0))
    assert log.damage == ("some attributes that others refer to were too costly to look up",)


def test_references_near_the_start_of_the_log_need_no_second_full_read(read):
    filler = "103 1.0 Other 1\n" * 1000
    log = read(REFERRING + filler, ["Skip"], SAMPLE_BYTES=1000, MAX_REREAD_BYTES=8000)
    assert (log.job(JobId(1, 0))["base"], log.damage) == ("2", ())


def test_a_huge_value_takes_little_memory_and_only_that_value_is_lost(tmp_path):
    huge = f'103 1.0 Owner "{"x" * 40 * 2**20}"\n'
    (tmp_path / "log").write_text(SOUND + huge + "103 1.0 JobStatus 2\n" + huge[:-1])
    tracemalloc.start()
    try:
        log = queuelog.read(str(tmp_path / "log"), ["Owner", "JobStatus"])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert log.job(JobId(1, 0)).items() >= {"owner": "error", "jobstatus": "2"}.items()
    assert peak < 4 * 2**20


def test_deleted_or_replaced_long_values_do_not_count_against_the_memory_limit(read):
    def log_of(ending):
        job = '101 2.{0} Job Machine\n103 2.{0} Owner "{0:01000}"\n' + ending
        return read(
            SOUND + "".join(map(job.format, range(50))),
            MAX_ADS_BYTES=9000,
            TIDY_EVERY_BYTES=1000,
            BLOCK_BYTES=99,
        )

    assert log_of("102 2.{0}\n").damage == ()
    assert log_of('103 2.{0} Owner "a"\n').damage == ()
    full = log_of("")
    assert full.damage == ("it holds too many long values to read them all",)
    assert (len(full.ids), full.job(JobId(2, 49))["owner"]) == (52, "error")
