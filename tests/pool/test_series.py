"""Declared series, in real directories under a real schedd."""

import pytest

from tests.support import spools
from tests.support.spools import ago, names, series_job, vanilla_job, write


def test_a_job_is_skipped_if_its_pattern_finds_two_numbers_in_one_name(pool, janitor):
    job, directory = vanilla_job(pool, '+JanitorSeries = "*{n}*"')
    for number in (1, 2, 3):
        write(directory / f"epoch{number}-rank9")
    assert janitor.job(job, "--commit")["skipped"] == "bad-series"


def test_a_pointer_file_counts_only_if_the_checkpoint_that_contains_it_stays(pool, janitor):
    job, directory, _ = series_job(pool, '+JanitorPointers = "latest, */best"', steps=7)
    for holder, target in ((7, 4), (4, 3), (2, 1)):
        write(directory / f"step-{holder}/best", f"step-{target}", ago(9 - holder))
    assert set(janitor.job(job, "--commit")["remove"]) == {"step-1", "step-2", "step-5"}


def test_checkpoint_directories_are_quarantined_and_restored_whole(pool, janitor):
    job, directory, stale = series_job(pool)
    before = spools.snapshot(directory)
    assert (
        janitor.json("--commit")["totals"].items() >= {"jobs": 1, "files": 4, "bytes": 24}.items()
    )
    assert names(directory) == {"step-3", "step-4"}
    assert set(spools.quarantined(pool.spool)) == stale
    janitor.run("quarantine", "restore", job)
    assert spools.snapshot(directory) == before


@pytest.mark.parametrize(
    "lines",
    [
        '+JanitorSeries = "step-*"',
        '+JanitorSeries = "{n}-{n}"',
        '+JanitorSeries = "../step-{n}"',
        '+JanitorSeries = "step-0{n}"',
        "+JanitorSeries = 3",
        "+JanitorKeep = 0",
        '+JanitorKeep = "1"',
        "+JanitorKeep = true",
        '+JanitorPointers = "../x"',
        '+JanitorPointers = "/etc/passwd"',
        '+JanitorPointers = "**/x"',
    ],
)
def test_a_job_with_a_bad_series_declaration_is_skipped_with_a_reason(pool, janitor, lines):
    job, directory, stale = series_job(pool, lines)
    assert janitor.job(job, "--commit")["skipped"] == "bad-series"
    assert stale <= names(directory)


def test_site_rules_apply_but_the_jobs_own_declaration_wins(pool, janitor):
    rule = "[[series]]\nconstraint = 'Team == \"{}\"'\npattern = '{}'\nkeep = 1\n"
    janitor.configure(
        rule.format("md", "none{n}") + rule.format("md", "step-{n}") + rule.format("x", "x{n}")
    )
    own = series_job(pool, '+Team = "md"')[0]
    ruled, adjusted, foreign = (
        series_job(pool, f"+JanitorSeries = undefined\n{lines}")[0]
        for lines in ('+Team = "md"', '+Team = "md"\n+JanitorKeep = 3', '+Team = "y"')
    )
    done = janitor.json("--commit")
    assert {j["id"]: len(j["remove"]) for j in done["jobs"]} == {ruled: 3, own: 2, adjusted: 1}
    assert len(names(pool.job_dir(foreign))) == 4
    assert [notice.split()[4] for notice in done["notices"]] == ["none{n}", "x{n}"]


@pytest.mark.parametrize("slash", ["/", "//", "/./", "/out/../"])
def test_a_generation_stays_if_the_ad_names_a_path_inside_it(pool, janitor, slash):
    job, directory, _ = series_job(pool, steps=5)
    absolute, relative = f'"{directory}{slash}step-1/state"', f'".{slash}step-2/state"'
    pool.edit(job, TransferInput=absolute, TransferOutput=relative)
    assert janitor.job(job, "--commit")["remove"] == ["step-3"]


def test_a_generation_stays_if_a_symlink_leads_to_it(pool, janitor):
    job, directory, _ = series_job(pool, steps=5)
    (directory / "good").symlink_to("./step-1/state")
    (directory / "better").symlink_to(directory / "step-2")
    assert janitor.job(job, "--commit")["remove"] == ["step-3"]
