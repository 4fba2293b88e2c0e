"""The job's own list of its files, as the rule and the guard each read it."""

import pytest
from msgspec.structs import replace

from janitor.core import MAX_FILE_READ, Claim, Form, Series, Verdict
from janitor.core.errors import LeaveAloneError
from janitor.inventory import kinds
from janitor.rules import guard
from tests.support.jobs import changed
from tests.support.memory import HOUR, Directory
from tests.support.saved import SAVED_AS

WHOLE = "./step-3\n./done/part-1\n./done\n./files.txt\n.\n"
DUE = {"step-0", "step-1"}


def upload(job, hours, **contents):
    for name, content in contents.items():
        job.add(name, hours * HOUR, content)
        job.entries[name] = replace(job.entries[name], ctime=job.entries[name].mtime + 1)


def listing(text=WHOLE, **job):
    """It has deleted step-0 to step-2, and has moved part-1 into a directory."""
    job = Directory(**{"universe": 5, "has_exit_code": True, "file_list": "files.txt"} | job)
    upload(job, 3.5, **{"step-0": "x"})
    upload(job, 3, **{"step-1": "x", "part-1": "x"})
    upload(job, 2, **{"step-2": "x"})
    upload(job, 1, **{"step-3": "x", "files.txt": text, "_condor_stdout": "x"})
    return job


def sent_with(lines, attribute="checkpoint_list"):
    return listing(lists_files=True, **{attribute: lines})


def with_entry(job, name, **fields):
    job.entries[name] = replace(job.entries[name], **fields)
    return job


def followed_by(name):
    job = listing()
    upload(job, 0.5, **{name: "x"})
    return job


def with_an_unlisted_file_and_later_uploads():
    job = listing(WHOLE.replace("./step-3\n", ""), named=("a", "b"))
    upload(job, 0.5, a="x")
    upload(job, 0.2, b="x")
    return job


def without_the_list():
    job = listing()
    del job.entries["files.txt"]
    return job


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize(
    "text",
    [WHOLE, WHOLE.replace("./", ""), WHOLE.replace("/", "\\"), WHOLE.upper(), f"{WHOLE}\n"],
    ids=["find", "bare", "backslashes", "capitals", "blank-line"],
)
def test_a_name_goes_if_it_is_no_part_of_any_path_in_the_list(form, text):
    assert listing(SAVED_AS[form](text)).going() == DUE


@pytest.mark.parametrize(
    "job",
    [
        listing(uploads_at_eviction=True),
        listing(uploads_at_eviction=True, has_exit_code=False),
        listing(reconnected=1, drop_deleted=True),
        sent_with("ckpt/, files.txt"),
        sent_with("results,./files.txt", "output_list"),
    ],
)
def test_a_list_works_where_times_alone_do_not(job):
    assert job.going() == DUE


@pytest.mark.parametrize(
    "job",
    [
        listing(drop_deleted=False),
        listing(in_spool=True),
        listing(has_destination=True),
        listing(has_exit_code=False),
        listing(named=("step-0", "step-1")),
    ],
)
def test_the_other_protections_still_apply(job):
    assert job.going() == set()


UNTRUSTED = {
    "stale": (
        listing(WHOLE.replace("step-3", "step-2")),
        "is out of date, because it does not list step-3",
    ),
    "left-behind": (followed_by("step-3"), "is out of date, because step-3 arrived later"),
    "cut-off": (listing(WHOLE[:-2]), "is cut off"),
    "cut-after-a-dot": (listing("./step-3\n./files.txt\n."), "is cut off"),
    "empty": (listing(""), "is empty"),
    "link": (with_entry(listing(), "files.txt", form=Form.IRREGULAR), "is a link"),
    "directory": (with_entry(listing(), "files.txt", form=Form.DIRECTORY), "is a directory"),
    "too-large": (with_entry(listing(), "files.txt", size=MAX_FILE_READ + 1), "is too large"),
    "missing": (without_the_list(), "is missing"),
    "ls": (listing("done\nfiles.txt\nstep-3\n"), "output of ls"),
    "ls-a": (listing(".\n..\ndone\nfiles.txt\nstep-3\n"), "output of ls"),
    "ls-ar": (listing("step-3\nfiles.txt\ndone\n..\n.\n"), "output of ls"),
    "ls-R": (listing(".:\ndone\nfiles.txt\nstep-3\n\n./done:\npart-1\n"), "output of ls"),
    "no-depth": (listing(".\n./files.txt\n./step-3\n"), "find without -depth"),
    "from-below": (listing("./step-3\n.\n", named=("files.txt",)), "wrong directory"),
    "of-a-subdirectory": (listing("ckpt/step-3\nckpt\n"), "wrong directory"),
    "absolute": (listing("/x/step-3\n/x/files.txt\n/x\n"), "wrong directory"),
    "inside-ckpt": (sent_with("ckpt/"), "wrong directory"),
    "inside-the-output": (sent_with("out/", "output_list"), "add it to transfer_output_files"),
    "by-its-path": (listing(file_list="ckpt/files.txt"), "wrong directory"),
}


@pytest.mark.parametrize(("job", "words"), UNTRUSTED.values(), ids=UNTRUSTED)
def test_a_list_that_cannot_be_trusted_takes_nothing_and_the_owner_is_told_why(job, words):
    job.job = changed(job.job, drop_deleted=True)
    plan = job.plan()
    (remark,) = plan.assessment.remarks
    assert (plan.paths_going, words in remark) == ([], True), remark
    assert "find . -depth > files.txt" in remark or "ls" not in words


def test_an_owner_is_not_blamed_before_the_first_checkpoint_or_for_a_file_that_was_put_back():
    new = Directory(universe=5, has_exit_code=True, file_list="files.txt")
    put_back = listing()
    with_entry(put_back, "step-2", ctime=put_back.entries["step-3"].ctime + 60 * 10**9)
    for job in (new, put_back):
        assert (job.going(), job.plan().assessment.remarks) == (set(), ())


def test_a_sites_series_takes_nothing_that_the_job_has_listed():
    text = f"./step-0\n./step-1\n./step-2\n{WHOLE}"
    series = (Series(("step-{n}",), keep=1),)
    assert listing(text, series=series).going() == set()
    assert listing(text, series=series, declares_series=True).going() == {*DUE, "step-2"}


def test_a_name_that_the_list_cannot_spell_stays():
    job = listing(b"./caf\xe9\n" + WHOLE.encode())
    upload(job, 4, **{"two\nlines": "x", "café": "x"})
    assert job.reasons() == dict.fromkeys(DUE, "deleted-by-job") | {"step-2": "contender"}


@pytest.mark.parametrize("name", ["a b ", "a\\b", "-n", "数据-1", "é", "\udcff", "*"])
def test_any_other_name_stays_while_it_is_listed(name):
    job = listing(f"./{name}\n{WHOLE}".encode(errors="surrogateescape"))
    upload(job, 4, **{name: "x"})
    assert job.reasons() == dict.fromkeys(DUE, "deleted-by-job") | {"step-2": "contender"}


@pytest.mark.parametrize("hours", [5, 0.5], ids=["before-the-list", "after-it"])
def test_a_file_that_was_written_by_hand_stays_and_stops_nothing(hours):
    job = listing()
    upload(job, hours, notes="x")
    with_entry(job, "notes", ctime=job.entries["notes"].mtime)
    assert (job.going(), job.plan().assessment.remarks) == (DUE, ())


@pytest.mark.parametrize(("name", "is_in_ad"), [("step-4", False), ("final", True)])
def test_an_upload_without_a_list_is_not_taken_for_a_file_written_by_hand(name, is_in_ad):
    job = followed_by(name)
    arrived = job.entries[name].mtime
    with_entry(job, name, ctime=arrived)
    if is_in_ad:
        second = arrived // 10**9
        job.job = changed(job.job, upload_started=second, upload_finished=second)
    assert job.going() == set()
    assert f"{name} arrived later without a new list" in job.plan().assessment.remarks[0]


def test_a_list_is_not_trusted_if_the_ad_dates_the_last_upload_of_its_run_earlier():
    job = listing()
    arrived = job.entries["files.txt"].mtime // 10**9
    job.job = changed(job.job, upload_finished=arrived, started=arrived + 600)
    assert job.going() == DUE
    job.job = changed(job.job, upload_finished=arrived - 600)
    assert (job.going(), job.plan().assessment.remarks) == (set(), ())


@pytest.mark.parametrize("sent_by_the_job", [False, True])
def test_a_file_that_was_written_by_hand_still_stays_after_a_copy_of_the_spool(sent_by_the_job):
    job = listing()
    upload(job, 5, notes="x")
    with_entry(job, "notes", ctime=job.entries["notes"].mtime)
    memory = job.plan().assessment.memory
    upload(job, 4 if sent_by_the_job else 5, notes="x")  # A copy makes the ctime later too.
    assert ("notes" in job.plan(memory=memory).paths_going) == sent_by_the_job


def test_a_file_that_was_restored_stays_and_stops_nothing():
    job = listing()
    with_entry(job, "step-0", ctime=job.entries["step-3"].ctime + 60 * 10**9)
    assert job.plan(restored=frozenset({"step-0"})).paths_going == ["step-1"]


@pytest.mark.parametrize(
    ("paths", "staying"),
    [
        (["done/step-1.final"], {"step-1"}),
        (["STEP-1_final.h5"], {"step-1"}),
        (["done\\step-1.tar.gz"], {"step-1"}),
        (["done/step-10.final", "done/my-step-1"], set()),
        (["plots/step-0.png", "plots/step-1.png", "plots/step-3.png"], set()),
        (["plots/step-0.png", "plots/step-1.png"], set()),
        (["eval/step-1.npz", "eval/step-3.npz"], set()),
        (["plots/step-0.png", "plots/step-3.png", "done/step-1.final"], {"step-1"}),
    ],
)
def test_a_name_that_may_have_been_renamed_stays(paths, staying):
    job = listing("".join(f"./{path}\n" for path in paths) + WHOLE)
    assert job.going() == DUE - staying
    assert not staying & {f.name for f in job.plan().assessment.memory if f.what == "unlisted"}


@pytest.mark.parametrize(
    ("name", "paths", "stays"),
    [
        ("results.csv", ["done/results.csv.gz"], True),
        ("results.csv", ["done/results.final"], True),
        ("results.csv", ["done/results-old.csv"], False),
        ("run-1.dat", ["done/run-1.csv", "run-2.dat", "done/run-2.csv"], True),
        ("run-1.dat", ["done/run-1.final", "run-2.dat", "done/run-2.final"], True),
        ("run-1.dat", ["plots/run-1.png", "run-2.dat", "plots/run-2.png"], False),
    ],
)
def test_a_result_may_have_been_renamed_unless_the_job_keeps_a_plot_beside_each(name, paths, stays):
    job = listing("".join(f"./{path}\n" for path in paths) + WHOLE)
    upload(job, 5, **{name: "x"})
    upload(job, 1, **{path: "x" for path in paths if "/" not in path})
    assert (name not in job.going()) == stays


@pytest.mark.parametrize("job", [{}, {"series": (Series(("part-{n}",)),), "declares_series": True}])
def test_a_name_that_now_looks_renamed_stays_although_it_was_noted_as_dead(job):
    memory = listing().plan().assessment.memory
    plan = listing(f"./done/step-1.final\n{WHOLE}", **job).plan(memory=memory)
    assert plan.paths_going == ["step-0"]
    assert {f.name for f in plan.assessment.memory if f.what == "unlisted"} == {"step-0", "step-2"}


def test_reports_call_listed_files_current_and_dead_ones_superseded():
    job = listing()
    upload(job, 1, **{".update.ad": "x", ".chirp.config": "x"})
    plan = job.plan()
    claimed, others = kinds.claimed(plan), kinds.Unclaimed(job.job, plan)
    assert {name: claimed.get(name) or others.kind_of(name) for name in job.entries} == {
        **dict.fromkeys(("step-0", "step-1", "step-2"), "superseded"),
        **dict.fromkeys(("step-3", "part-1", "files.txt"), "current-checkpoint"),
        **dict.fromkeys((".update.ad", ".chirp.config"), "htcondor"),
        "_condor_stdout": "log",
    }


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (listing(), "part-1"),
        (listing(), "files.txt"),
        (listing(drop_deleted=False), "step-1"),
        (with_an_unlisted_file_and_later_uploads(), "step-3"),
        *((job, "step-1") for job, _ in UNTRUSTED.values()),
    ],
    ids=["moved", "the-list", "owner-said-no", "came-with-it", *UNTRUSTED],
)
def test_the_guard_refuses_by_itself_what_a_list_does_not_justify(job, name):
    def verify(job, name):
        claim = Claim(name, Verdict.REMOVE, "", "", 0, 1, (name,), rule="deleted-by-job")
        guard.verify([claim], job.evidence())

    verify(listing(), "step-1")
    with pytest.raises(LeaveAloneError):
        verify(job, name)
