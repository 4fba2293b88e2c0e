"""Properties that hold for any job directory, and parsers that accept any bytes."""

import contextlib
import json
import os
import re
import struct

import classad2
from hypothesis import given, settings
from hypothesis import strategies as st

from janitor.condor.worker import constraint
from janitor.core import Form, JobId, Series, Status
from janitor.core.errors import LeaveAloneError
from janitor.quarantine import record
from janitor.rules.vmware import files
from tests.support.memory import Directory

STEMS = [f"vm{letter * 6}" for letter in "ABCDE"]
ISOS = [f"iso{letter * 6}.iso" for letter in "ABCD"]
DISKS = ["d.vmdk", *(f"d-00000{number}.vmdk" for number in range(1, 5))]
AGES = st.sampled_from([100, 200, 400, 650, 900, 5000, 5200, 90_000]).map(lambda age: age + 60)
RARELY = st.sampled_from([False] * 9 + [True])


@st.composite
def vm_directories(draw):
    status = draw(st.sampled_from([Status.IDLE, Status.HELD, Status.RUNNING]))
    members = [f"{stem.lower()}_condor.vmss" for stem in STEMS]
    named = tuple(draw(st.lists(st.sampled_from(members + ISOS).map(str.lower), max_size=1)))
    job = Directory(status=status, executing=True, named=named if draw(RARELY) else ())
    for stem in STEMS[: draw(st.integers(2, 5))]:
        age = draw(AGES)
        names = [draw(st.sampled_from(ISOS)), draw(st.sampled_from(DISKS))]
        names += [draw(st.sampled_from(members))] * draw(RARELY)
        job.generation(stem, age, *names, vmss="" if draw(RARELY) else "x")
        if draw(RARELY):
            job.add(f"{stem}_condor.vmx", age, bytes(9), form=draw(st.sampled_from(Form)))
    for iso in draw(st.sets(st.sampled_from(ISOS))):
        job.add(iso, draw(AGES))
    for disk in DISKS:
        job.disk(disk, draw(st.sampled_from([None, None, *DISKS])))
    if logged := draw(st.sampled_from([None, *STEMS[:2]])):
        job.add("vmware.log", content=f"Config file: /x/{logged}_condor.vmx")
    return job


@st.composite
def series_directories(draw):
    series = Series(("s{n}",), draw(st.integers(1, 3)), ("latest",))
    job = Directory(universe=5, series=(series,))
    numbers = sorted(draw(st.sets(st.integers(0, 12), min_size=2)), reverse=True)
    for rank, number in enumerate(numbers):
        age = draw(AGES) if draw(RARELY) else 100 + rank * 250
        job.add(f"s{number}", age, "" if draw(RARELY) else "x")
    job.add("latest", content=f'"s{draw(st.integers(0, 12))}"')
    return job


directories = st.one_of(vm_directories(), vm_directories(), series_directories())
thoroughly = settings(max_examples=500)


@thoroughly
@given(directories)
def test_a_complete_generation_always_stays(job):
    plan = job.plan()
    if not plan.paths_going:
        return
    job.sweep()
    solid = {name.lower() for name, entry in job.entries.items() if entry.size}
    if job.job.instructions.series:
        assert len(solid - {"latest"}) >= 1
    else:
        assert any({f"{s}_condor.vmx", f"{s}_condor.vmss"} <= solid for s in map(str.lower, STEMS))


@thoroughly
@given(directories)
def test_no_file_that_stays_refers_to_a_file_that_goes(job):
    going = {name.lower() for name in job.going()}
    job.sweep()
    named = set(job.job.names.named)
    for name in job.entries:
        named.update(re.findall(r'"(.*?)"', job.data[name].decode().lower()))
    assert not named & going


@given(directories, st.randoms())
def test_listing_order_does_not_matter(job, random):
    assert job.plan(random.sample(list(job.entries), len(job.entries))) == job.plan()


@thoroughly
@given(directories)
def test_a_second_sweep_takes_nothing(job):
    job.sweep()
    assert not job.going()


@given(
    st.sets(st.tuples(st.integers(1, 6), st.integers(0, 5)).map(lambda pair: JobId(*pair))),
    st.sampled_from([2, 2000]),
)
def test_a_constraint_built_from_job_ids_matches_all_of_those_jobs(ids, most):
    saved, constraint.MAX_RANGES = constraint.MAX_RANGES, most
    try:
        expression = classad2.ExprTree(constraint.covering(sorted(ids)))
    finally:
        constraint.MAX_RANGES = saved
    everyone = [JobId(cluster, proc) for cluster in range(8) for proc in range(7)]
    met = {
        j
        for j in everyone
        if expression.eval(classad2.ClassAd({"ClusterId": j.cluster, "ProcId": j.proc}))
    }
    assert met == ids if most > 2 else met >= ids


PIECES = [
    b'"',
    b"=",
    b"\n",
    b"\r",
    b"#",
    b"|",
    b"|2f",
    b"\\",
    b"/",
    b"\0",
    b" ",
    b"\xff\xfe",
    b"\xef\xbb\xbf",
    b"a",
    b"RW 1 FLAT ",
    b"parentFileNameHint=",
    b"Config file: ",
    b"KDMV",
    b"COWD",
]
junk = st.lists(st.sampled_from(PIECES) | st.binary(max_size=40)).map(b"".join)


def assert_names(names):
    assert all(name and "/" not in name and "\\" not in name for name in names or ())


@given(junk)
def test_the_vmx_parser_finds_a_file_name_among_any_bytes(data):
    assert_names(files.setting_names(data))
    assert "x.iso" in files.setting_names(b"\n" + data + b'\nk = "X.iso"\n')


@given(junk)
def test_the_vmware_log_parser_finds_its_line_among_any_bytes(data):
    assert_names(files.logged_configs(data))
    assert "x.vmx" in files.logged_configs(b"\n" + data + b"\nvmx| Config file: /a/x.vmx\n")


@given(
    junk,
    st.integers(0, 2**64 - 1) | st.integers(0, 3),
    st.integers(0, 2**64 - 1) | st.integers(0, 3),
    st.booleans(),
)
def test_the_vmdk_parser_reads_within_bounds(data, start, length, sparse):
    if sparse:
        data = (b"KDMV" + bytes(24) + struct.pack("<QQ", start, length)).ljust(512, b"\0") + data

    def read(count, offset):
        assert count <= 4 * 2**20
        assert offset <= len(data)
        return data[offset : offset + count]

    with contextlib.suppress(LeaveAloneError):
        assert_names(files.disk_names(read, len(data)))


RECORD = record.Record(1, JobId(1, 0), "a", 2, 3, False, 4.0, (record.Item("n", "g", 5, 6),))
values = st.recursive(st.none() | st.integers() | st.text() | st.floats(), st.lists, max_leaves=4)


@given(junk, st.integers(0, 150), st.sampled_from(record.Record.__struct_fields__), values)
def test_a_quarantine_record_is_read_whole_or_refused(data, cut, key, value):
    good = record.encode(RECORD)
    assert record.decode(good, record.Record) == RECORD
    for bad in (
        good[:cut] + data + good[cut + 1 :],
        json.dumps(json.loads(good) | {key: value}).encode(),
    ):
        with contextlib.suppress(ValueError):
            read = record.decode(bad, record.Record)
            assert record.decode(record.encode(read), record.Record) == read


@given(st.binary(min_size=1))
def test_any_file_name_survives_escaping_for_a_quarantine_record(raw):
    escaped = record.escape(os.fsdecode(raw))
    assert escaped.isascii()
    assert os.fsencode(record.unescape(escaped)) == raw
