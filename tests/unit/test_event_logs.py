"""Reading a job's runs from event logs in every format, including damaged ones."""

import html
import io
import json
import time
import tracemalloc
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from janitor.condor.worker import eventlog, events
from janitor.core import JobId, Status
from tests.support.jobs import make_job

DATA = Path(__file__).parents[1] / "data/inputs"
NOW = "2026-06-01 12:00:00"
SKIPPED_ONE = ["Skipped 1 unreadable event in the event log."]
SUBMIT, EXECUTE, EVICT, END, CRASH, ABORT, HOLD, RELEASE = 0, 1, 4, 5, 7, 9, 12, 13
DISCONNECT, RECONNECT = 22, 23
# Each event's words in a text log, and the attribute that holds their variable part in the others.
WORDS = {
    SUBMIT: ("Job submitted from host: {}", "SubmitHost"),
    EXECUTE: ("Job executing on host: {}", "ExecuteHost"),
    EVICT: ("Job was evicted.\n\t(0) CPU times\n\t0  -  Run Bytes Sent By Job\n\t{}", "Reason"),
    END: ("Job terminated.\n\t(1) Normal termination (return value {})", "ReturnValue"),
    CRASH: ("Shadow exception!\n\t{}", "Message"),
    ABORT: ("Job was aborted.\n\t{}", "Reason"),
    HOLD: ("Job was held.\n\t{}\n\tCode 1 Subcode 0", "HoldReason"),
    RELEASE: ("Job was released.\n\t{}", "Reason"),
    DISCONNECT: ("Job disconnected, attempting to reconnect\n    {}", "DisconnectReason"),
    RECONNECT: ("Job reconnected to {}", "StartdName"),
}


def as_text(number, when, detail="", cluster=1):
    date = when if len(when) > 8 else f"2026-03-02 {when}"
    return f"{number:03} ({cluster:03}.000.000) {date} {WORDS[number][0].format(detail)}\n...\n"


def as_ad(number, when, detail="", cluster=1):
    ad = {"Cluster": cluster, "Proc": 0, "EventTime": f"2026-03-02T{when}.250"}
    return ad | {"EventTypeNumber": number, WORDS[number][1]: detail}


def as_json(*event, **more):
    return json.dumps(as_ad(*event, **more) | {"Nested": {"Cluster": 7}}, indent=2) + "\n"


def as_xml(*event, **more):
    lines = [
        f'    <a n="{name}">'
        + (f"<i>{value}</i>" if type(value) is int else f"<s>{html.escape(value)}</s>")
        + "</a>\n"
        for name, value in as_ad(*event, **more).items()
    ]
    return f"<c>\n{''.join(lines)}</c>\n"


FORMS = [as_text, as_json, as_xml]


def moment(date):
    return datetime.fromisoformat(date).timestamp()


def history_from_stream(log, status=Status.HELD, now=NOW, **facts):
    return eventlog.history_from_stream(
        io.StringIO(log), make_job(JobId(1, 0), status, **facts), moment(now)
    )


def told(log, **facts):
    runs, _ = history_from_stream(log, **facts)
    return [(r.ended and r.ended - r.started, r.ending, r.detail) for r in runs]


@pytest.fixture
def berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("name", "run", "remarks"),
    [
        ("evicted-then-held", (600, "evicted", "It used more memory than it asked for"), []),
        ("new-year", (7200, "evicted", ""), []),
        ("neighbour-unreadable", (600, "evicted", ""), SKIPPED_ONE),
        (
            "run-never-ends",
            (None, "lost", "the log does not show the end of this run, but the job is held"),
            [],
        ),
    ],
)
def test_each_sample_log_gives_the_expected_run(name, run, remarks):
    log = (DATA / f"{name}.log").read_text()
    assert (told(log), history_from_stream(log)[1]) == ([run], remarks)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("after", "ending", "detail"),
    [
        ([(EVICT, "10:10:00"), (HOLD, "10:10:01", 'a <b> & "é"')], "evicted", 'a <b> & "é"'),
        ([(EVICT, "10:10:00"), (ABORT, "10:10:01", "by rm")], "evicted", "by rm"),
        ([(EVICT, "10:10:00", "gone"), (HOLD, "10:10:01", "big")], "evicted", "big; gone"),
        ([(END, "10:10:00", 3), (HOLD, "10:10:00", "retry")], "terminated", "retry; exit code 3"),
        ([(CRASH, "10:10:00", "no a"), (HOLD, "10:10:00", "no a!")], "shadow-exception", "no a!"),
        ([(HOLD, "10:10:00", "big"), (ABORT, "10:10:01", "by rm")], "held", "big"),
        ([(EVICT, "10:10:00"), (HOLD, "13:00:00", "while idle")], "evicted", ""),
        ([(EVICT, "10:10:00"), (HOLD, "10:10:01", "a"), (ABORT, "10:10:02", "b")], "evicted", "a"),
    ],
)
def test_a_run_is_explained_by_the_hold_or_removal_that_ended_it(form, after, ending, detail):
    log = "".join(form(*event) for event in [(EXECUTE, "10:00:00"), *after])
    assert told(log) == [(600, ending, detail)]


@pytest.mark.parametrize(
    ("words", "detail"),
    [
        ("\t(1) Job was checkpointed.\n\t0  -  Run Bytes Sent By Job", "with a checkpoint"),
        ("\t(0) CPU times\n\t0  -  Run Bytes Sent By Job\n\tPartitionable Resources : Usage", ""),
        ("\t(0) CPU times\n\t0  -  Run Bytes Sent By Job\n\tReason: drained", "drained"),
        (
            "\t(0) Job terminated and was requeued\n\t0  -  Run Bytes Sent By Job\n"
            "\t(0) Abnormal termination (signal 9)\n\t(0) No core file\n\tOnExitRemove is false",
            "OnExitRemove is false",
        ),
    ],
)
def test_an_eviction_gives_its_own_reason(words, detail):
    evicted = f"004 (001.000.000) 2026-03-02 10:10:00 Job was evicted.\n{words}\n...\n"
    assert told(as_text(EXECUTE, "10:00:00") + evicted) == [(600, "evicted", detail)]


@pytest.mark.parametrize("status", Status)
def test_only_a_job_that_may_be_running_has_an_open_run(status):
    may_run = (Status.RUNNING, Status.SUSPENDED, Status.TRANSFERRING_OUTPUT, Status.UNKNOWN)
    (run,), _ = history_from_stream(as_text(EXECUTE, "10:00:00"), status)
    assert run.ending == ("running" if status in may_run else "lost")


def test_a_run_that_began_after_the_queue_was_asked_is_not_lost():
    assert told(as_text(EXECUTE, NOW), status=Status.IDLE) == [(None, "running", "")]


def test_a_run_is_marked_as_disconnected_until_it_reconnects():
    log = as_text(EXECUTE, "10:00:00") + as_text(DISCONNECT, "10:01:00")
    assert told(log, status=Status.RUNNING) == [(None, "running", "disconnected")]
    log += as_text(RECONNECT, "10:02:00")
    assert told(log, status=Status.RUNNING) == [(None, "running", "")]


@pytest.mark.usefixtures("berlin")
@pytest.mark.parametrize(
    ("submitted", "start", "end", "started", "seconds"),
    [
        (None, "12/31 23:00:00", "01/01 01:00:00", "2025-12-31T22:00Z", 7200),
        (NOW, "12/31 23:00:00", "01/01 01:00:00", "2025-12-31T22:00Z", 7200),
        (None, "05/30 10:00:00Z", "05/30 11:00:00.500Z", "2026-05-30T10:00Z", 3600),
        ("2022-12-01", "01/05 10:00:00", "01/05 11:00:00", "2023-01-05T09:00Z", 3600),
        ("2024-02-01", "02/29 23:00:00", "03/01 01:00:00", "2024-02-29T22:00Z", 7200),
        (None, "02/29 23:00:00", "03/01 01:00:00", "2024-02-29T22:00Z", 7200),
        (None, "2026-03-02 10:00:00Z", "2026-03-02 12:00:00", "2026-03-02T10:00Z", 3600),
        (None, "2026-03-29 01:30:00", "2026-03-29 03:30:00", "2026-03-29T00:30Z", 3600),
        (None, "2025-10-26 02:50:00", "2025-10-26 02:10:00", "2025-10-26T00:50Z", 1200),
        (None, "2026-03-02 10:00:00", "2026-03-02 09:00:00", "2026-03-02T09:00Z", 0),
    ],
)
def test_a_date_without_a_year_or_time_zone_is_resolved_correctly(
    submitted, start, end, started, seconds
):
    log = as_text(EXECUTE, start) + as_text(EVICT, end)
    (run,), _ = history_from_stream(log, submitted=int(moment(submitted)) if submitted else 0)
    assert (run.started, run.ended - run.started) == (moment(started), seconds)


def test_an_earlier_job_with_the_same_id_is_left_out():
    steps = [
        (EXECUTE, "08:00:00"),
        (SUBMIT, "09:00:00"),
        (EXECUTE, "10:00:00"),
        (END, "10:00:05", 0),
    ]
    assert told("".join(as_text(*step) for step in steps)) == [(5, "terminated", "exit code 0")]


@given(st.lists(st.sampled_from(FORMS), min_size=4, max_size=4), st.integers(5, 400))
def test_jobs_that_share_a_log_may_each_use_a_different_format(forms, block):
    log = (
        '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
        + forms[0](EXECUTE, "10:00:00")
        + forms[1](EXECUTE, "10:01:00", cluster=11)
        + forms[2](EVICT, "10:02:00", cluster=11)
        + forms[3](END, "10:10:00", 0)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(events, "BLOCK", block)
        assert (told(log), history_from_stream(log)[1]) == (
            [(600, "terminated", "exit code 0")],
            [],
        )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cluster", [1, 2])
def test_an_event_truncated_anywhere_loses_no_other_event(form, cluster):
    start, end = form(EXECUTE, "10:00:00"), form(EVICT, "10:10:00")
    torn = form(RELEASE, "10:05:00", "why", cluster=cluster)
    for length in range(1, len(torn) - 1):
        for log in (start + torn[:length] + end, start + end + torn[:length]):
            assert (told(log), history_from_stream(log)[1]) == (
                [(600, "evicted", "")],
                SKIPPED_ONE,
            ), log


@pytest.mark.parametrize(
    "bad",
    [
        "\0" * 5000,
        "what a program printed\n...\n",
        as_text(EXECUTE, "2026-13-45 10:05:00"),
        as_text(EXECUTE, "02/30 10:05:00"),
        as_text(END, "10:05:00", "many"),
        as_json(END, "10:05:00", "many"),
        as_xml(END, "10:05:00", "many"),
    ],
    ids=range(7),
)
def test_an_unreadable_event_is_skipped_and_counted(bad):
    log = as_text(EXECUTE, "10:00:00") + bad + as_text(EVICT, "10:10:00")
    assert (told(log), history_from_stream(log)[1]) == ([(600, "evicted", "")], SKIPPED_ONE)


@given(st.sampled_from(FORMS), st.lists(st.tuples(st.integers(0, 900), st.text(max_size=3))))
def test_no_damage_crashes_the_event_log_reader_or_gives_a_negative_duration(form, edits):
    log = form(END, "10:05:00", 1) + form(HOLD, "10:05:00", "why")
    log = form(EXECUTE, "10:00:00") + log + as_text(EVICT, "12/31 10:00:00")
    for place, text in edits:
        log = log[: place % len(log)] + text + log[place % len(log) + 1 :] + "\n"
    runs, _ = history_from_stream(as_text(SUBMIT, "09:00:00") + log)
    assert all(run.ended is None or run.ended >= run.started for run in runs)


def test_a_log_with_no_event_of_the_job_is_an_error():
    with pytest.raises(ValueError, match="no event of this job"):
        history_from_stream(as_text(EXECUTE, "10:00:00", cluster=2))


def test_only_the_last_runs_are_kept(monkeypatch):
    monkeypatch.setattr(eventlog, "MAX_RUNS", 2)
    runs, remarks = history_from_stream(
        "".join(as_text(EXECUTE, "10:00:00", host) for host in "abc")
    )
    assert [run.host for run in runs] == ["b", "c"]
    assert remarks == ["These are the last 2 of 3 runs."]


def test_a_huge_line_takes_little_memory(tmp_path):
    (tmp_path / "log").write_text("x" * 40 * 2**20 + as_text(EXECUTE, "10:00:00"))
    tracemalloc.start()
    try:
        with open(tmp_path / "log") as stream:
            runs, remarks = eventlog.history_from_stream(
                stream, make_job(JobId(1, 0), Status.HELD), 0
            )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(runs), remarks) == (1, SKIPPED_ONE)
    assert peak < 16 * 2**20
