"""Reading a job's ad into a Job."""

from unittest import mock

import classad2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from janitor.condor.messages import AdminExpressions
from janitor.condor.worker import ads, constraint
from janitor.core import JobId, Series, Status

DOUBLING = "A0 = 1;" + "".join(f"A{n + 1} = A{n} + A{n};" for n in range(40))


def job(text="", rules=None):
    status = "" if "JobStatus" in text else "JobStatus = 2;"
    ad = classad2.ClassAd(f'[ClusterId = 7; ProcId = 0; Owner = "ann"; {status} {text}]')
    return ads.Reader(rules or AdminExpressions()).job(ad)


def run(started=100, began=100, shadow=100, **more):
    facts = {"JobCurrentStartDate": started, "JobCurrentStartExecutingDate": began}
    facts |= {"ShadowBday": shadow, **more}
    return job(";".join(f"{name} = {value}" for name, value in facts.items()))


@pytest.mark.parametrize(
    ("facts", "executing"),
    [
        ({}, True),
        ({"shadow": "undefined", "began": 105}, False),  # matched, with the last run's dates
        ({"began": 99}, False),
        ({"began": 99, "TransferOutStarted": 150}, False),
        ({"NumShadowStarts": 2}, False),
        ({"NumShadowStarts": 2, "NumJobReconnects": 1, "shadow": 500}, True),
        ({"JobLastStartDate": 100, "LastRemoteWallClockTime": 0.0}, False),
        ({"JobLastStartDate": 90, "LastRemoteWallClockTime": 10.0}, False),
        ({"JobLastStartDate": 90, "LastRemoteWallClockTime": 9.0}, True),
        ({"JobLastStartDate": 90, "LastRemoteWallClockTime": 1.0, "NumJobReconnects": 1}, False),
        ({"JobLastStartDate": 90, "LastRemoteWallClockTime": 900.0, "began": 101}, True),
        ({"JobLastStartDate": 90}, False),
        ({"JobLastStartDate": 100, "began": 101}, True),
        ({"JobLastStartDate": 100, "TransferOutStarted": 100}, False),
        ({"JobLastStartDate": 100, "TransferOutStarted": 101}, True),
        ({"JobLastStartDate": 3000, "began": 3000}, False),  # the clock was set back
        ({"JobLastStartDate": 3000, "began": 3005}, False),
    ],
)
def test_a_job_counts_as_executing_only_by_a_date_from_its_current_run(facts, executing):
    assert run(**facts).run.executing is executing


def test_a_run_that_begins_before_the_last_ended_shows_a_clock_set_back():
    assert run(JobLastStartDate=101).run.clock_set_back
    assert run(JobLastStartDate=50, LastRemoteWallClockTime=60.0).run.clock_set_back
    assert not run(JobLastStartDate=50, LastRemoteWallClockTime=50.0).run.clock_set_back
    assert not run(shadow=0, JobLastStartDate=50, LastRemoteWallClockTime=60.0).run.clock_set_back


def test_a_reconnect_is_never_dated_before_the_run():
    assert run().run.reconnected == 0
    assert run(shadow=500).run.reconnected == 500
    assert run(NumJobReconnects=1).run.reconnected == 100


@pytest.mark.parametrize(
    "text",
    [
        'SpooledOutputFiles = "a,Step-1,b"; SUBMIT_Iwd = "/home/ann"',
        'SpooledOutputFiles = "a,logStep-1"; JobStatus = 4',
        'SpooledOutputFiles = "step-1"; JobStatus = 3',
        'SpooledOutputFiles = "step-1"; TerminationPending = true',
        'CommonInputFiles = "a, /data/step-1"',
        'TransferOutputRemaps = "a=b;step-1=/home/ann/best"',
        'SUBMIT_TransferOutputRemaps = "a = step-1 ; b = c"',
        'TransferPlugins = "tar,zip=/opt/step-1;x=y"',
        'ContainerImage = "images/step-1/"',
        'DAGManNodesLog = "/spool/7/0/cluster7.proc0.subproc0/./step-1"',
        'ManifestDir = "step-1"',
        'ScitokensFile = strcat("step", "-1")',
        'CommonInputCatalogs = "mine"; _x_catalog_mine = "step-1"',
        'TransferQueueInputList = {TransferQueueInput_a}; TransferQueueInput_a = "osdf://step-1"',
    ],
)
def test_every_attribute_that_names_a_file_protects_it(text):
    assert job(text).barred is None
    assert job(text).mentions("STEP-1")
    assert not job(text).mentions("step-2")


@pytest.mark.parametrize("status", [1, 2, 5])
def test_what_an_eviction_wrote_into_spooled_output_files_is_not_protected(status):
    evicted = job(f'SpooledOutputFiles = "step-1,result"; JobStatus = {status}; Out = "result"')
    assert (evicted.mentions("step-1"), evicted.mentions("result")) == (False, True)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('Out = strcat("step.", ClusterId, ".out")', "step.7.out"),
        ('Out = strcat("a40", "[1]")', "a40[1]"),
        ('Out = strcat("eval(", "out)")', "eval(out)"),
        (r'Out = strcat("out\"", "a40")', 'out"a40'),
        ('Out = strcat("it\'s", ".out")', "it's.out"),
        ('Err = strcat("err"); Strcat = A40', "err"),
    ],
)
def test_a_word_inside_a_string_is_not_an_attribute_reference(text, name):
    found = job(DOUBLING + text)
    assert (found.barred, found.mentions(name)) == (None, True)


@pytest.mark.parametrize(
    "text",
    [
        """Out = strcat("x", 'A40')""",
        r'Out = strcat("x\\", A40, "y")',
        """Out = strcat('a"b', A40, 'c"d')""",
        """'a b' = A40; Out = strcat('a b')""",
    ],
)
def test_quoting_cannot_hide_a_reference_to_an_expensive_attribute(text):
    assert job(DOUBLING + text).barred.cause == "bad-ad"


def test_names_are_sorted_into_inputs_results_and_logs():
    found = job('Cmd = "run"; TransferOutput = "r"; Err = "e"; TransferCheckpoint = "c"')
    assert (found.names.inputs, found.names.results, found.names.logs) == (("run",), ("r",), ("e",))
    assert found.names.named == ("c", "e", "r", "run")


@pytest.mark.parametrize(
    ("text", "in_spool"),
    [
        ('Iwd = "/home/ann"', False),
        ('Iwd = "/spool/6/0/cluster6.proc0.subproc0"', False),
        ('Iwd = "/link/7/0//cluster7.proc0.subproc0/"', True),
        ('Iwd = "/elsewhere"; SUBMIT_Iwd = undefined', True),
    ],
)
def test_a_job_that_works_in_its_spool_directory_is_recognised_by_any_path(text, in_spool):
    assert job(text).in_spool is in_spool


@pytest.mark.parametrize("value", ["1.5", "{1}", "[a = 1]", "error", "A40"])
def test_a_bad_value_in_an_informational_attribute_does_not_skip_the_job(value):
    names = ("EnteredCurrentStatus", "HoldReason", "JanitorSpoolBytes", "JanitorStatus")
    found = job(DOUBLING + ";".join(f"{name} = {value}" for name in names))
    assert (found.barred, found.since, found.hold.reason) == (None, 0, "")
    assert (found.published.size, found.published.status) == (-1, "")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('JanitorSeries = "a{n}"; JanitorKeep = A40', "bad-ad"),
        ('JanitorSeries = {"a{n}", A40}', "bad-ad"),
        ('JanitorSeries = {"a{n}", 3}', "bad-series"),
        ('JanitorSeries = {"a{n}", "b"}', "bad-series"),
        ('JanitorDropDeleted = "false"', "bad-ad"),
        ("SpooledOutputFiles = 3", "bad-ad"),
    ],
)
def test_a_faulty_ad_skips_its_job_but_its_other_attributes_are_still_read(text, cause):
    found = job(f"{DOUBLING} EnteredCurrentStatus = 5; {text}")
    assert (found.barred.cause, found.instructions.series, found.since) == (cause, (), 5)


def test_a_list_of_patterns_is_one_declaration():
    both = Series(("a{n}", "b{n}"), 3)
    assert job(
        'JanitorSeries = {"a{n}", strcat("b", "{n}")}; JanitorKeep = 3'
    ).instructions.series == (both,)
    assert job(rules=AdminExpressions(series=(("true", both),))).instructions.series == (both,)
    assert job('JanitorSeries = "a{n}"').instructions.declares_series
    assert not job(rules=AdminExpressions(series=(("true", both),))).instructions.declares_series


def test_each_opt_in_rule_has_its_own_constraint():
    rules = AdminExpressions(opt_in=(("a", 'Owner == "ann"'), ("b", "Missing"), ("c", "true")))
    assert job(rules=rules).matches.excluded_from == ("b",)


def test_os_user_the_blocked_status_and_termination_pending_are_understood():
    found = job('OsUser = "ann2"; JobStatus = 9; TerminationPending = true')
    assert (found.owner, found.status, found.barred) == ("ann2", Status.BLOCKED, None)
    assert found.run.ended


def test_attributes_that_look_like_misspelt_janitor_attributes_are_pointed_out():
    found = job('JanitorSereis = 1; JaintorKeep = 1; janitorKEEP = 1; JanitorStatus = ""; Jar = 1')
    assert found.instructions.misspelt == ("JaintorKeep", "JanitorSereis")


@pytest.mark.parametrize(
    ("attributes", "policy", "may_change"),
    [
        ("JanitorKeep = 1; LeaveJobInQueue = time() > 5", "true", False),
        ("Age = 1", "Age > 0", False),
        ("JanitorSkip = time() > 5", "true", True),
        ("Age = time() - QDate", "Age > 0", True),
        ("Age = 1", "time() - QDate > 5", True),
        ("Age = 1", "CurrentTime > 5", True),
    ],
)
def test_a_job_says_whether_it_can_change_without_its_ad(attributes, policy, may_change):
    ad = classad2.ClassAd(f"[ClusterId = 7; ProcId = 0; JobStatus = 1; QDate = 1; {attributes}]")
    assert ads.Reader(AdminExpressions(policy)).job(ad).may_change is may_change


@given(st.sets(st.builds(JobId, st.integers(1, 6), st.integers(0, 6))), st.integers(1, 9))
def test_paged_queries_ask_for_exactly_the_wanted_jobs(ids, size):
    with mock.patch.object(constraint, "MAX_RANGES", 3):
        pages = [classad2.ExprTree(page) for page in constraint.pages(ids, size)]
    every = [JobId(cluster, proc) for cluster in range(8) for proc in range(8)]
    queue = {job: classad2.ClassAd({"ClusterId": job.cluster, "ProcId": job.proc}) for job in every}
    answers = [[job for job, ad in queue.items() if page.eval(ad)] for page in pages]
    assert [job for answer in answers for job in answer] == sorted(ids)
    assert all(len(answer) <= size for answer in answers)


@pytest.mark.parametrize(
    ("attribute", "reason"),
    [
        ("UserLog", None),
        ("JanitorStatus", None),
        ("JobVMType", "bad-ad"),
        ("Iwd", "bad-ad"),
        ("JanitorFileList", "bad-ad"),
        ("JanitorSeries", "bad-series"),
        ("JanitorPointers", "bad-series"),
    ],
)
def test_a_long_text_is_cut_only_if_no_decision_depends_on_it(attribute, reason):
    texts = {"JanitorSeries": "step-{n}", attribute: "x" * 100_000}
    found = job("".join(f'{name} = "{text}";' for name, text in texts.items()))
    assert (found.barred and found.barred.cause) == reason
    assert len(repr(found)) < 20_000


def test_many_short_attributes_take_no_more_room_than_one_long_list():
    files = "".join(f'VMPARAM_{number} = "{"x" * 200}{number}";' for number in range(500))
    found = job(files + "".join(f"Janitor{'x' * 20_000}{number} = 1;" for number in range(50)))
    assert all(found.mentions(f"{'x' * 200}{number}") for number in (0, 499))
    assert found.instructions.misspelt
    assert len(repr(found)) < 20_000
