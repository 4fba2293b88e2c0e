"""What the VMware rule takes and keeps, and how it parses VMware's files."""

import struct

import pytest

from janitor.core import Entry, Form, JobId, Status
from janitor.rules.vmware.files import UNTOLD, disk_names, logged_configs, setting_names
from janitor.sweep.publish.statuses import MAX_PROBLEM
from tests.support.jobs import changed
from tests.support.memory import HOUR, MINUTE, Directory

A, B, C = "vmAAAAAA", "vmBBBBBB", "vmCCCCCC"


@pytest.fixture
def job():
    return Directory()


def log(job, stem):
    job.add("vmware.log", content=f"2010 vmx| Config file: /x/{stem}_condor.vmx\n")


def test_all_files_of_an_old_generation_go_but_similarly_named_files_stay(job):
    job.generation(A, 9 * HOUR)
    job.generation(B, HOUR)
    members = [".vmsd", ".VMXF", "-Snapshot12.vmsn", "-Snapshot1.vmem", "-0a1b2c3d.vmss"]
    for suffix in [*members, ".vmx.bak", ".nvram", "-Snapshot.vmsn", ".vmx\n"]:
        job.add(f"{A}_condor{suffix}", 9 * HOUR)
    job.add("vm\u212aAAAAA_condor.vmem", 9 * HOUR)
    assert {name[15:] for name in job.going()} == {*members, ".vmx", ".vmss", ".vmem"}
    assert len(job.going()) == 8
    assert job.plan().paths_going[0] == f"{A}_condor.vmx"


def test_a_newer_vmss_does_not_make_its_generation_the_current_one(job):
    job.generation(A, 9 * HOUR)
    job.generation(B, 2 * HOUR)
    job.add("vmaaaaaa_condor.vmss", HOUR)
    assert job.reasons() == {B: "current", A: "superseded"}


@pytest.mark.parametrize(
    ("gap", "memory", "older"),
    [
        (300, 1, "contender"),
        (301, 1, "superseded"),
        (800, 500 * 10**6, "contender"),
        (801, 500 * 10**6, "superseded"),
    ],
)
def test_a_generation_stays_if_the_next_came_within_five_minutes_plus_its_transfer_time(
    job, gap, memory, older
):
    job.generation(A, HOUR + gap)
    job.generation(B, HOUR, memory=memory)
    assert job.reasons()[A] == older


def test_of_two_close_generations_the_newer_is_current_if_its_iso_came_after_the_older(job):
    job.generation(A, HOUR + 100)
    job.generation(B, HOUR, "isoBBBBBB.iso")
    job.add("isoBBBBBB.iso", HOUR + 100)
    assert job.reasons()[A] == "contender"
    job.add("isoBBBBBB.iso", HOUR + 99)
    assert job.reasons() == {B: "current", A: "superseded"}
    log(job, A)
    assert job.reasons() == {B: "superseded", A: "current"}


def test_a_rotated_vmware_log_is_ignored(job):
    job.generation(A, HOUR + 100)
    job.generation(B, HOUR)
    job.add("vmware-0.log", content=f"Config file: {A}_condor.vmx")
    assert not job.going()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda job: log(job, A), "conflicting-evidence"),
        (lambda job: job.generation("vmaAAAAA", HOUR), "conflicting-evidence"),
        (lambda job: job.generation(C, -6 * MINUTE), "future-time"),
        (lambda job: [job.generation(s, HOUR, vmss="") for s in (A, B)], "no-complete-generation"),
    ],
)
def test_a_job_is_skipped_if_its_current_generation_is_in_doubt(job, change, cause):
    job.generation(A, 9 * HOUR)
    job.generation(B, 2 * HOUR)
    change(job)
    assert job.plan().skip.cause == cause
    assert not job.going()


def test_an_incomplete_generation_stays_unless_it_is_older_than_the_current_one(job):
    job.generation(A, 9 * HOUR, vmss="")
    job.generation(B, 5 * HOUR)
    job.generation(C, HOUR, vmss="")
    assert job.reasons() == {C: "incomplete", B: "current", A: "superseded"}


def test_only_isos_of_old_generations_and_old_unreferenced_isos_go(job):
    job.generation(A, 9 * HOUR, "isoAAAAAA.iso", "isoSHARED.iso")
    job.generation(B, 2 * HOUR, "C:\\VMs\\ISOSHARED.ISO")
    job.add("isoAAAAAA.iso", HOUR)
    job.add("isoSHARED.iso", 9 * HOUR)
    job.add("isoOLDONE.iso", 9 * HOUR)
    job.add("isoNEWONE.iso", 2 * HOUR)
    job.add("input.iso", 9 * HOUR)
    assert job.going(".iso") == {"isoAAAAAA.iso", "isoOLDONE.iso"}


@pytest.fixture
def disks(job):
    job.generation(
        A, 9 * HOUR, "d-000002.vmdk", "old.vmdk", "é-000001.vmdk", "isoAAAAAA.iso", "nvram"
    )
    job.generation(B, HOUR, "d-000001.vmdk")
    job.disk("d.vmdk")
    job.disk("d-000003.vmdk", "d.vmdk")
    job.disk("d-000001.vmdk", "d-000003.vmdk")
    job.disk("d-000002.vmdk", "d-000003.vmdk", "d-000002-s001.vmdk")
    job.add("d-000002-s001.vmdk", content=b"KDMV" + bytes(60))
    for name in ("old.vmdk", "é-000001.vmdk", "unreached-000001.vmdk"):
        job.disk(name)
    job.add("isoAAAAAA.iso", 9 * HOUR)
    job.add("nvram")
    return job


def test_only_delta_disks_that_only_old_generations_use_go(disks):
    assert disks.going((".vmdk", "nvram")) == {"d-000002.vmdk", "d-000002-s001.vmdk"}


@pytest.mark.parametrize("name", ["unreached-000001.vmdk", "a disk by another name"])
def test_any_disk_that_stays_keeps_its_parents_and_extents(disks, name):
    disks.disk(name, "d-000002.vmdk")
    assert not disks.going(".vmdk")


def test_a_loop_in_a_disk_chain_is_handled(disks):
    disks.disk("d-000003.vmdk", "d-000001.vmdk")
    disks.disk("d-000002.vmdk", "d-000002.vmdk")
    assert disks.going(".vmdk") == {"d-000002.vmdk"}


@pytest.mark.parametrize(
    "change",
    [
        lambda job: job.add("d-000001.vmdk", content=bytes(100)),
        lambda job: job.add("d-000003.vmdk", form=Form.IRREGULAR),
        lambda job: job.add(f"{B}_condor.vmsd", content=bytes(100)),
        lambda job: job.generation(B, HOUR),
        lambda job: [job.generation(B, HOUR), job.add(f"{B}_condor.vmsd", HOUR, 'a = "d.vmdk"')],
        lambda job: job.add("data.dsk", content='parentCID=1234abcd\nRW 1 SPARSE "x"'),
        lambda job: job.add("data.dsk", content=b"KDMV" + bytes(24) + struct.pack("<QQ", 9, 1)),
        lambda job: job.add("d-000001.vmdk", content='parentCID=1234abcd\nRW 1 SPARSE "x"'),
        lambda job: job.add(
            "d-000001.vmdk",
            content=(b"KDMV" + bytes(24) + struct.pack("<QQ", 1, 1)).ljust(1024, b"\0"),
        ),
    ],
)
def test_no_disk_goes_if_it_is_unclear_which_disks_the_remaining_files_use(disks, change):
    change(disks)
    assert disks.going(".vmx")
    assert not disks.going(".vmdk")


def test_the_disks_and_the_newest_iso_stay_if_timestamps_are_the_only_evidence(disks):
    disks.add(f"{B}_condor.vmx", content=bytes(100))
    disks.add("isoNEWEST.iso", 8 * HOUR)
    assert disks.plan().assessment.timestamps_only
    assert disks.going((".iso", ".vmdk", ".vmx")) == {"isoAAAAAA.iso", f"{A}_condor.vmx"}


@pytest.mark.parametrize("status", [Status.RUNNING, Status.SUSPENDED])
def test_a_running_job_keeps_its_isos_and_disks(disks, status):
    disks.job = Directory(status=status, executing=True).job
    assert {name[15:] for name in disks.going()} == {".vmx", ".vmss", ".vmem"}


def test_a_generation_stays_whole_if_the_current_one_names_part_of_it(job):
    job.generation(A, 9 * HOUR, "isoAAAAAA.iso")
    job.add("isoAAAAAA.iso", 9 * HOUR)
    job.generation(B, HOUR, "vmaaaaaa_condor.vmss")
    assert job.reasons()[A] == "referenced"
    assert not job.going()


@pytest.mark.parametrize(
    "content",
    [
        b'a.fileName = "X.vmdk"\n',
        b'\xef\xbb\xbfA.FILENAME="/vm/x.vmdk"\r\n',
        b'# comment\rb = 1\ra = "C:\\new\\x.vmdk"\r',
        b"a = x.vmdk  # bare\n",
        b'a = "dir|2F|78.vmdk"',
        b'a = "\xb0\xa1\\x.vmdk"\0\0\0',
        'a = "x.vmdk"\r\n'.encode("utf-16"),
    ],
)
def test_vmx_settings_are_parsed_in_any_encoding_and_line_ending(content):
    assert "x.vmdk" in setting_names(content)


@pytest.mark.parametrize("content", [b"", bytes(900), b'# a = "b"\n', b"prose\n"])
def test_a_file_with_no_vmx_settings_parses_as_none(content):
    assert setting_names(content) is None


def test_the_config_file_line_of_vmware_log_is_found_after_any_prefix():
    head = b"2021-01-01T00:00:00Z In(05) vmx Config file: D:\\a b\\VM1.vmx \r\nnext"
    assert logged_configs(head) == {"vm1.vmx"}


DESCRIPTOR = (
    b'# Disk DescriptorFile\r\nparentFileNameHint="/a/P.vmdk"\r\nRW 42 SPARSE "e 1.vmdk"\r\n'
)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (DESCRIPTOR, {"p.vmdk", "e 1.vmdk"}),
        (b"# Disk DescriptorFile\n" + b"#\n" * 5000 + DESCRIPTOR, {"p.vmdk", "e 1.vmdk"}),
        (
            (b"KDMV" + bytes(24) + struct.pack("<QQ", 1, 2)).ljust(512, b"\0") + DESCRIPTOR,
            {"p.vmdk", "e 1.vmdk"},
        ),
        (b"KDMV" + bytes(600), set()),
        (b"KDMV" + bytes(24) + struct.pack("<QQ", 2**60, 1), {UNTOLD}),
        (b'parentCID=1234abcd\nRW 1 SPARSE "x"', {UNTOLD, "x"}),
        (b"COWD" + bytes(28) + b"P.vmdk\0junk", {"p.vmdk"}),
        (bytes(9000), None),
    ],
)
def test_a_disk_and_the_files_that_it_uses_are_recognised_by_content(content, expected):
    assert disk_names(lambda length, at: content[at : at + length], len(content)) == expected


def test_isos_of_a_resumed_generation_are_not_removed_by_their_timestamps(job):
    for index, stem in enumerate((A, B)):
        job.generation(stem, HOUR - index)
        job.add(f"{stem}_condor.vmx", HOUR - index, bytes(9))
        job.add(f"iso{stem[2:]}.iso", (9 - index) * HOUR)
    assert not job.going()
    log(job, A)
    assert job.going((".iso", ".vmx")) == {f"{B}_condor.vmx"}


def test_a_job_is_skipped_if_its_disks_have_too_many_references_to_follow(job):
    job.generation(A, HOUR, "d-000000.vmdk")
    for number in range(500):
        job.generation(f"vm{number:06}", 9 * HOUR, "d-000000.vmdk")
        job.disk(f"d-{number:06}.vmdk", f"d-{number + 1:06}.vmdk")
    assert job.plan().skip.cause == "limit"


def test_a_vmx_above_the_size_limit_is_not_read(job):
    job.generation(A, 9 * HOUR)
    job.generation(B, HOUR)
    job.add(f"{B}_condor.vmx", content='a = "b"', size=4 * 2**20 + 1)
    assert job.plan().skip.cause == "limit"


@pytest.mark.parametrize("status", [Status.IDLE, Status.RUNNING])
@pytest.mark.parametrize("age", [HOUR + 9, HOUR - 9])
def test_the_iso_of_an_unreadable_vmx_stays_even_if_another_generation_has_a_newer_iso(
    job, age, status
):
    job.job = Directory(status=status, executing=True).job
    job.generation(A, age)
    job.add(f"{A}_condor.vmx", age, bytes(9))
    job.add("isoAAAAAA.iso", 9 * HOUR)
    job.add("isoBBBBBB.iso", HOUR)
    log(job, A)
    job.generation(B, HOUR, vmss="")
    assert not job.going()
    job.generation(B, HOUR)
    assert job.plan().skip.cause == "conflicting-evidence"


def test_the_isos_stay_if_the_current_vmx_names_no_file(job):
    job.generation(A, HOUR)
    job.add("isoAAAAAA.iso", 9 * HOUR)
    assert not job.going()
    job.disk("d.vmdk")
    job.add(f"{A}_condor.vmsd", HOUR, 'snapshot0.disk0.fileName = "d.vmdk"')
    assert not job.going()


def delta(job, name, age, parent="d.vmdk", *extents):
    job.disk(name, parent, *extents)
    job.add(name, age, job.data[name])


@pytest.fixture
def swept(job):
    """An old generation went while the job ran, and its delta stayed. The base disk is an input."""
    delta(job, "d-000001.vmdk", 2 * HOUR)
    delta(job, "d-000002.vmdk", 2 * HOUR - 1)
    job.generation(B, HOUR, "d-000002.vmdk")
    log(job, B)
    return job


def test_the_delta_of_a_generation_that_has_gone_goes_with_its_extents(swept):
    assert swept.going() == {"d-000001.vmdk"}
    delta(swept, "d-000001.vmdk", 2 * HOUR, "d.vmdk", "d-000001-s001.vmdk")
    swept.add("d-000001-s001.vmdk", 2 * HOUR, b"KDMV" + bytes(60))
    assert swept.going() == {"d-000001.vmdk", "d-000001-s001.vmdk"}


STILL_NEEDED = {
    "the job runs": lambda job: setattr(
        job, "job", changed(job.job, status=Status.RUNNING, executing=True)
    ),
    "the ad names it": lambda job: setattr(job, "job", changed(job.job, named=("d-000001.vmdk",))),
    "it has no parent": lambda job: delta(job, "d-000001.vmdk", 2 * HOUR, None),
    "it has another parent": lambda job: delta(job, "d-000001.vmdk", 2 * HOUR, "e.vmdk"),
    "it is the parent": lambda job: delta(job, "d-000002.vmdk", HOUR, "d-000001.vmdk"),
    "the vmx has both": lambda job: job.generation(B, HOUR, "d-000001.vmdk", "d-000002.vmdk"),
    "a snapshot has it": lambda job: job.add(f"{B}_condor.vmsd", HOUR, 'a = "d-000001.vmdk"'),
    "a later run wrote it": lambda job: delta(job, "d-000001.vmdk", 2 * HOUR - 2),
    "the last run's vmx is missing": lambda job: log(job, C),
    "a vmx has not arrived": lambda job: job.add(f"{C}_condor.vmem", HOUR),
    "a vmx is cut short": lambda job: job.generation(C, HOUR, vmss=""),
    "a vmx is empty": lambda job: job.add(f"{C}_condor.vmx", HOUR, ""),
}


@pytest.mark.parametrize("case", STILL_NEEDED)
def test_a_delta_that_the_job_may_need_stays(swept, case):
    STILL_NEEDED[case](swept)
    assert not swept.going()


def test_an_extent_of_an_input_disk_stays_although_its_descriptor_is_not_in_the_spool(swept):
    swept.generation(B, HOUR, "d-000002.vmdk", "mine-000001.vmdk")
    swept.add("mine-000001-s002.vmdk", 9 * HOUR, b"KDMV" + bytes(60))
    assert swept.going() == {"d-000001.vmdk"}


def test_a_delta_stays_if_a_later_run_has_reused_its_name(swept):
    swept.generation(A, 9 * HOUR, "d-000001.vmdk")
    assert swept.going(".vmdk") == {"d-000001.vmdk"}
    delta(swept, "d-000001.vmdk", HOUR - 1)
    assert swept.going((".vmx", ".vmdk")) == {f"{A}_condor.vmx"}


def evicted(**ad):
    job = Directory(**{"raw_output_names": ("nvram",), "starts": 3} | ad)
    job.generation(B, HOUR)
    log(job, B)
    return job


def commands(job, **evidence):
    (remark,) = job.plan(**evidence).assessment.remarks
    assert remark.startswith("it loses all its work at each eviction")
    return [command.split()[0] for command in remark.split("`")[1::2]]


@pytest.mark.parametrize(
    ("ad", "expected"),
    [
        ({}, ["condor_qedit"]),
        ({"status": Status.HELD}, ["condor_qedit"]),
        ({"status": Status.RUNNING}, ["condor_hold", "janitor", "condor_vacate_job"]),
        ({"status": Status.SUSPENDED}, ["condor_hold", "janitor", "condor_vacate_job"]),
        ({"has_shadow": True}, ["condor_hold", "janitor"]),
        ({"status": Status.HELD, "has_shadow": True}, ["janitor"]),
        ({"output_list": "nvram"}, []),
        ({"status": Status.RUNNING, "output_list": "nvram"}, []),
    ],
)
def test_the_mending_line_is_given_only_between_runs(ad, expected):
    assert commands(evicted(**ad)) == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda job: job.generation(A, 9 * HOUR),
        lambda job: job.generation(C, HOUR, vmss=""),
        lambda job: log(job, C),
    ],
)
def test_the_mending_line_is_withheld_if_another_checkpoint_could_be_resumed(change):
    job = evicted()
    change(job)
    assert commands(job) == ["condor_hold", "janitor"]
    job.job = changed(job.job, status=Status.RUNNING)
    assert commands(job) == ["condor_hold", "janitor"]


def test_a_generation_without_a_vmx_does_not_withhold_the_mending_line():
    job = evicted()
    job.add(f"{C}_condor.vmem")
    assert commands(job) == ["condor_qedit"]


@pytest.mark.parametrize(("logged", "going"), [(None, set()), (B, {f"{A}_condor.vmx"})])
def test_a_large_disk_between_two_generations_does_not_make_the_later_one_current(logged, going):
    job = Directory()
    job.generation(B, HOUR + 1000)
    job.add("large.vmdk", HOUR, size=50 * 10**9)
    job.generation(A, HOUR)
    if logged:
        log(job, logged)
    assert job.going(".vmx") == going


def test_the_mending_line_is_withheld_while_another_checkpoint_arrives():
    incoming = [Entry(f"{C}_condor.vmx", Form.FILE, 1, 0)]
    assert commands(evicted(), transfer=incoming) == ["condor_hold", "janitor"]


@pytest.mark.parametrize(
    "ad",
    [
        {"raw_output_names": ()},
        {"in_spool": True},
        {"ended": True},
        {"status": Status.COMPLETED},
        {"status": Status.REMOVED},
        {"vm_type": "kvm"},
    ],
)
def test_a_job_that_resumes_or_will_not_run_again_is_not_said_to_lose_its_work(ad):
    assert not evicted(**ad).plan().assessment.remarks


def test_a_job_with_a_list_of_output_files_gets_no_line_that_sends_its_disk_home():
    job = Directory(raw_output_names=("nvram",), output_list="nvram")
    job.add("nvram")
    assert not job.plan().assessment.remarks
    job.job = changed(job.job, uploads_at_eviction=True)
    assert commands(job) == []
    assert "an empty directory as initialdir" in job.plan().assessment.remarks[0]


@pytest.mark.parametrize("status", [Status.IDLE, Status.RUNNING, Status.HELD])
@pytest.mark.parametrize("output_list", ["", "nvram"])
def test_the_longest_advice_fits_into_a_status(status, output_list):
    job = evicted(status=status, output_list=output_list, starts=2**31)
    job.job = changed(job.job, id=JobId(2**31, 2**31))
    assert len(job.plan().assessment.remarks[0]) <= MAX_PROBLEM
