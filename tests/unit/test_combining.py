"""How the verdicts of several rules combine, and what a rule that is off would free."""

import pytest
from msgspec.structs import replace

from janitor import config, rules
from janitor.core import Assessment, Entry, Form, Series, Status
from janitor.core.reasons import Cause, Skip
from janitor.rules.planner import decide
from janitor.rules.policy import Policy
from janitor.rules.rule import Rule, Settings
from tests.support.memory import HOUR, NOW, Directory
from tests.support.spools import ALL_RULES, CORE

ON = config.parse(ALL_RULES.encode()).rules
DAY = 24 * HOUR
DEAD = [Entry("half", Form.FILE, 7, (NOW - 2 * DAY) * 10**9)]
SERIES, CORES, TRANSFER = {"s1", "s2"}, {"core.1"}, {"../cluster1.proc0.subproc0.tmp/half"}


def busy_job(pattern="s{n}", **job):
    directory = Directory(**{"universe": 5, "series": (Series((pattern,)),)} | job)
    for step in range(1, 5):
        directory.add(f"s{step}", (10 - step) * DAY)
    for pid in (1, 2):
        directory.add(f"core.{pid}", (4 - pid) * DAY, CORE)
    return directory


def going(directory, settings=ON):
    return set(directory.plan(settings=settings, transfer=DEAD).paths_going)


def test_several_rules_can_take_files_from_one_job():
    assert going(busy_job()) == SERIES | CORES | TRANSFER


def test_a_rule_that_is_off_estimates_what_it_would_free_and_takes_nothing():
    plan = busy_job().plan(transfer=DEAD)
    assert set(plan.paths_going) == SERIES
    prices = {price.rule: price.beyond_sweep.size for price in plan.estimates}
    assert prices == {"core-dumps": len(CORE), "dead-transfers": 7}


def test_a_file_stays_if_any_rule_keeps_it():
    job = busy_job("core.{n}")
    assert going(job) == TRANSFER
    claims = job.plan(settings=ON).assessment.claims
    assert [(g.rule, g.name) for g in claims if g.reason == "kept-by-another-rule"] == [
        ("core-dumps", "core.1")
    ]


def test_a_rule_that_is_off_keeps_no_file():
    job = busy_job("core.{n}")
    job.add("core.3", HOUR, "no core", len(CORE))
    job.add("core.4", HOUR / 2, "no core", len(CORE))
    assert going(job, {}) == {"core.1", "core.2"}
    assert going(job) == {"core.1"} | TRANSFER


def test_a_name_that_two_rules_take_counts_once():
    job = busy_job("core.{n}")
    job.add("core.3", HOUR, "no core", len(CORE))
    assert job.plan(settings=ON).amount_going.size == len(CORE)
    (price,) = job.plan().estimates
    assert (price.total.size, price.beyond_sweep.size) == (len(CORE), 0)


def test_one_rules_doubt_does_not_stop_other_rules_from_taking_their_files():
    job = busy_job()
    job.add("s9", -DAY)
    assert going(job) == CORES | TRANSFER


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ({"barred": Skip(Cause.OPTED_OUT, "")}, set()),
        ({"status": Status.COMPLETED}, set()),
        ({"status": Status.BLOCKED}, set()),
        ({"ended": True}, set()),
        ({"status": Status.RUNNING}, set()),
        ({"status": Status.RUNNING, "executing": True}, SERIES | CORES),
        ({"in_spool": True}, CORES | TRANSFER),
        ({"in_spool": True, "status": Status.RUNNING, "executing": True}, set()),
        ({"in_spool": True, "status": Status.RUNNING, "universe": 7}, CORES),
        ({"status": Status.RUNNING, "universe": 12}, CORES),
        ({"excluded_from": ("core-dumps",)}, SERIES | TRANSFER),
        ({"named": ("core.1",)}, SERIES | TRANSFER),
    ],
)
def test_a_jobs_state_decides_which_rules_may_take_its_files(job, expected):
    assert going(busy_job(**job)) == expected


def test_a_job_that_may_not_be_touched_gets_no_estimate():
    assert busy_job(status=Status.COMPLETED).plan(transfer=DEAD).estimates == ()


def test_only_checkpoints_wait_for_a_directory_to_settle():
    job = busy_job()
    job.add("log", 1)
    assert going(job) == CORES | TRANSFER


@pytest.mark.parametrize(
    ("cause", "age", "moves"),
    [
        (Cause.TRANSFERRING, "1d", False),
        (Cause.TRANSFERRING, "10m", True),
        (Cause.COMMIT_PENDING, "10m", False),
    ],
)
def test_a_recent_transfer_blocks_all_rules_unless_it_is_older_than_the_dead_transfer_age(
    cause, age, moves
):
    settings = config.parse(f'{ALL_RULES}rules.dead-transfers.age = "{age}"'.encode()).rules
    recent = [replace(DEAD[0], mtime=(NOW - HOUR // 2) * 10**9)]
    evidence = busy_job().evidence(settings=settings, transfer=recent)
    plan = decide("/job", evidence, Skip(cause, ""), Policy())
    assert set(plan.paths_going) == (SERIES | CORES | TRANSFER if moves else set())


@pytest.mark.parametrize(
    ("name", "content", "goes"),
    [
        ("core", CORE, True),
        ("solver.core", CORE, True),
        ("core.solver.17.1700000000", CORE, True),
        ("core.7", CORE[:5] + b"\x02" + CORE[6:16] + b"\x00\x04" + CORE[18:], True),
        ("core.7", CORE[:16] + b"\x02\x00" + CORE[18:], False),
        ("core.7", CORE[:16] + b"\x00\x04" + CORE[18:], False),
        ("core.py", b"import os\n" * 20, False),
        ("core", b"", False),
        ("score", CORE, False),
        ("cores", CORE, False),
    ],
)
def test_a_core_dump_is_taken_only_if_both_its_name_and_its_header_match(name, content, goes):
    job = Directory(universe=5)
    job.add("core.newest", 2 * DAY, CORE)
    job.add(name, 3 * DAY, content)
    assert job.plan(settings=ON).paths_going == ([name] if goes else [])


def test_a_recent_core_dump_stays_even_with_keep_set_to_zero():
    job = Directory(universe=5)
    job.add("core.1", DAY + 1, CORE)
    job.add("core.2", DAY - 1, CORE)
    settings = config.parse(f"{ALL_RULES}rules.core-dumps.keep = 0".encode()).rules
    assert job.plan(settings=settings).paths_going == ["core.1"]


def test_an_error_in_a_rule_that_is_off_does_not_fail_the_job(monkeypatch):
    def unreadable(*_):
        raise PermissionError

    off = Rule(name="faulty", summary="", judge=unreadable, defaults=Settings())
    monkeypatch.setattr(rules, "RULES", (*rules.RULES, off))
    assert set(busy_job().plan().paths_going) == SERIES


def test_a_rule_with_no_guard_takes_nothing(monkeypatch):
    job = busy_job(series=())
    claims = busy_job().plan().assessment.claims
    monkeypatch.setattr(
        rules,
        "RULES",
        (Rule(name="new", summary="", judge=lambda *_: [Assessment("new", claims)]),),
    )
    plan = decide("/job", job.evidence(), None, Policy())
    assert (plan.paths_going, plan.failed) == ([], True)
