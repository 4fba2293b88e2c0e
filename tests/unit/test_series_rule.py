"""What the rule for a series of numbered checkpoints takes and keeps."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from janitor.core import Form, Series
from janitor.core.pattern import Pattern
from tests.support.jobs import changed
from tests.support.memory import HOUR, NOW, Directory


def series(numbers, pattern="s{n}", keep=2, pointers=()):
    """These numbers arrived in this order, an hour apart."""
    job = Directory(universe=5, series=(Series((pattern,), keep, pointers),))
    for age, number in enumerate(reversed(numbers), start=1):
        job.add(f"s{number}", age * HOUR)
    return job


@given(st.text("ab*", max_size=5), st.text("ab*", max_size=5), st.text("ab01", max_size=9))
def test_a_pattern_matches_as_its_regular_expression_would(before, after, name):
    left, right = (re.compile(side.replace("*", ".*")) for side in (before, after))
    expected = {
        int(run[0])
        for run in re.finditer("[0-9]+", name)
        if left.fullmatch(name[: run.start()]) and right.fullmatch(name[run.end() :])
    }
    assert Pattern(f"{before}{{n}}{after}").numbers(name) == expected


def test_regular_expression_syntax_in_a_pattern_is_literal():
    assert Pattern("a.[b]{n}").numbers("a.[b]07") == {7}
    assert not Pattern("a.[b]{n}").numbers("axb7")
    assert not Pattern("a{n}").numbers("a\u0663")
    assert not Pattern("*a" * 100 + "b{n}").numbers("a" * 254 + "1")


def test_checkpoint_numbers_are_compared_as_numbers_and_not_as_text():
    assert series([8, 9, 10, 100]).going() == {"s8", "s9"}
    assert series([8, 9, 10, 100], keep=1).going() == {"s8", "s9", "s10"}


def test_all_names_with_one_number_are_one_generation():
    job = series([], "r.*.{n}", keep=1)
    for name in ("r.0.5", "r.base.05", "r.0.6", "r.base.6"):
        job.add(name)
    assert job.reasons() == {"r.*.6": "current", "r.*.5": "superseded"}


@pytest.mark.parametrize("unusable", [{"content": ""}, {"form": Form.IRREGULAR}])
def test_an_empty_or_special_file_does_not_count_towards_keep(unusable):
    job = series([1, 2, 3, 4])
    job.add("s4", HOUR, **unusable)
    assert job.going() == {"s1"}


def test_a_job_whose_numbering_restarted_is_skipped():
    assert series([7, 8, 9, 1]).plan().skip.cause == "out-of-order"


def test_the_order_of_files_within_one_transfer_is_ignored():
    job = series([])
    for number in (1, 2, 3):
        job.add(f"s{number}", HOUR + 100 * number)
    assert job.going() == {"s1"}


def test_a_pointer_file_keeps_the_checkpoint_with_exactly_that_name_in_addition_to_keep():
    job = series([1, 5, 50, 60, 70], pointers=("best",))
    job.add("best", content='{"path": "/out/s50", "other": "xs1"}')
    assert job.going() == {"s1", "s5"}


def test_htcondors_manifests_are_never_a_series():
    job = series([], "*.{n}", keep=1)
    for number in range(3):
        job.add(f"_condor_checkpoint_MANIFEST.000{number}")
    assert job.reasons() == {}


def test_restarted_numbering_is_noticed_even_if_the_files_look_like_one_transfer():
    job = series([900, 1000, 1, 2, 3])
    for name, entry in job.entries.items():
        job.entries[name] = replace(entry, size=4 * 10**9)
    assert job.plan().skip.cause == "out-of-order"


@pytest.mark.parametrize("started_ago", [2000, 60], ids=["one restart", "and another"])
def test_restarted_numbering_is_noticed_as_soon_as_the_job_has_restarted(started_ago):
    job = series([1000])
    job.add("s900", HOUR + 60)
    job.add("s1", HOUR / 2)
    job.entries = {name: replace(entry, size=10**10) for name, entry in job.entries.items()}
    assert job.going() == {"s1"}
    job.job = changed(job.job, started=NOW - started_ago)
    assert job.plan().skip.cause == "out-of-order"


def test_a_pointer_file_may_give_an_escaped_name_or_a_prefix():
    job = series([], "é-{n}.*", keep=1, pointers=("best",))
    for name in (f"é-{number}.{part}" for number in (1, 2, 10, 11) for part in ("data", "index")):
        job.add(name)
    job.add("best", content=json.dumps(["é-10", "é-2.data"]))
    assert job.going() == {"é-1.data", "é-1.index"}


def test_a_long_transfer_in_falling_order_is_not_mistaken_for_restarted_numbering():
    job = series([])
    for number in (1, 2, 3, 4):
        job.add(f"s{number}", HOUR + 240 * number)
    assert job.going() == {"s1", "s2"}


def test_an_input_file_does_not_count_towards_keep():
    job = series([1, 2, 9000], keep=1)
    job.job = changed(job.job, named=("s9000",))
    assert job.going() == {"s1"}


def test_a_pointer_pattern_that_matches_no_file_is_reported():
    detail = series([1, 2, 3], pointers=("lastest",)).plan().assessment.going[0].detail
    assert detail.endswith("no file matches the pointer lastest")
