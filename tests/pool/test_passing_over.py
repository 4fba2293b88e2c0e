"""A dry run of a large spool passes over most jobs, and still shows all that a commit does."""

import json
import random

import pytest

from janitor import rules, sweep
from janitor.cli import sweep_document
from janitor.config import Mode
from janitor.control import Control
from janitor.survey import passing_over
from janitor.text import to_json
from tests.support import spools
from tests.support.faults import real_queue
from tests.support.spools import ALL_RULES, CORE, ago, beside, vanilla_job, write
from tests.support.varied_spool import deleting_job

PROGRAM = "executable = /bin/true\ntransfer_executable = false\nhold = true\n"
ORDINARY_ATTRIBUTES = (
    {},
    {"JanitorSkip": "true"},
    {"JanitorKeep": "1"},
    {"TransferInput": '"core.1"'},
)
ATTRIBUTES = (
    *ORDINARY_ATTRIBUTES,
    {"JobUniverse": "13", "JobVMType": '"vmware"'},
    {"JobUniverse": "6 + 7", "JobVMType": '"vmware"'},
    {"JanitorSeries": '"step-{n}"'},
    {"janitorseries": 'strcat("step-", "{n}")'},
    {"JanitorSerie": '"step-{n}"'},
    {"JanitorDropDeleted": "true"},
    {"JanitorFileList": '"files.txt"'},
    {"SuccessCheckpointExitCode": "85"},
)


def four_steps(directory):
    for step in range(1, 5):
        write(directory / f"step-{step}", when=ago(9 - step))


ORDINARY_FILES = (
    lambda directory: write(directory / "input.tar"),
    lambda directory: write(directory / "out/core.1", CORE, ago(50)),
    lambda directory: write(beside(directory, ".swap") / "old"),
    four_steps,
    spools.two_generations,
)
FILES = (
    *ORDINARY_FILES,
    lambda directory: [write(directory / f"core.{n}", CORE, ago(50 - n)) for n in range(1, 4)],
    lambda directory: write(beside(directory, ".tmp") / "half", when=ago(40)),
)


@pytest.fixture
def however_few(monkeypatch):
    monkeypatch.setattr(passing_over, "WORTH_A_QUERY", 0)


def dry_run(janitor, *, reading_every_job=False):
    """Its JSON, and the jobs that it passed over."""
    with real_queue(janitor) as queue:
        done = sweep.run(janitor.config, queue, Control(), Mode.DRY_RUN, measure=reading_every_job)
    assert not done.failure
    document = json.loads(to_json(sweep_document.sweep(done))) | {"sweep": ""}
    return document, {str(job) for job in done.survey.passed_over}


def test_passing_over_jobs_changes_nothing_in_a_dry_run(pool, janitor, however_few):
    chance, ordinary = random.Random(1), set()
    for traits in [[each] for each in ATTRIBUTES] + [chance.sample(ATTRIBUTES, 2) for _ in FILES]:
        contents = [[add] for add in FILES] + [chance.sample(FILES, n) for n in (0, 2, 2, 3)]
        lines = "".join(f"+{name} = {value}\n" for each in traits for name, value in each.items())
        cluster = pool.submit(PROGRAM + lines, len(contents)).split(".")[0]
        is_ordinary_ad = all(each in ORDINARY_ATTRIBUTES for each in traits)
        for proc, adders in enumerate(contents):
            directory = pool.job_dir(f"{cluster}.{proc}")
            for add in adders:
                add(directory)
            if is_ordinary_ad and set(adders) <= set(ORDINARY_FILES):
                ordinary.add(f"{cluster}.{proc}")
        write(directory.parent.parent / f"cluster{cluster}.ickpt.subproc0", when=ago(100))
    deleting_job(pool, "")
    orphan = int(spools.orphan_job(pool)[0].split(".")[0])
    ordinary.add(f"{orphan + 1}.0")  # It was queued with the orphan.
    not_a_directory = beside(vanilla_job(pool)[1], ".tmp")
    not_a_directory.rmdir()
    write(not_a_directory)

    found_something = set()
    for settings in ("", ALL_RULES):
        janitor.configure(settings)
        (quick, passed_over), full = dry_run(janitor), dry_run(janitor, reading_every_job=True)
        assert (quick, set()) == full
        assert passed_over == ordinary
        found_something |= {each["rule"] for each in quick["rules"] + quick["rules_off"]}
    assert found_something == {rule.name for rule in rules.RULES} - {"libvirt"}


def test_a_series_table_makes_a_dry_run_read_every_job(pool, janitor, however_few):
    job, directory = vanilla_job(pool)
    four_steps(directory)
    assert dry_run(janitor)[1] == {job}
    janitor.configure('[[series]]\nconstraint = "true"\npattern = "step-{n}"')
    assert dry_run(janitor)[0]["totals"]["files"] == 2


def test_a_rule_without_signs_makes_a_dry_run_read_every_job(
    pool, janitor, however_few, monkeypatch
):
    job, _ = vanilla_job(pool)
    assert dry_run(janitor)[1] == {job}
    new_rule = rules.Rule(name="new", summary="nothing", judge=lambda *_: [])
    monkeypatch.setattr(rules, "RULES", (*rules.RULES, new_rule))
    assert dry_run(janitor)[1] == set()


def test_a_job_that_is_read_for_publishing_does_not_count_as_passed_over(
    pool, janitor, however_few
):
    janitor.configure("publish.enabled = true")
    published, other = (vanilla_job(pool)[0] for _ in range(2))
    pool.edit(published, JanitorSpoolBytes="5")
    assert dry_run(janitor)[1] == {other}


def test_a_costly_ad_does_not_hang_the_query_for_signs(pool, janitor, however_few):
    chain = "".join(f"+A{n + 1} = A{n} + A{n}\n" for n in range(40))
    job, _ = vanilla_job(pool, f"+A0 = 1\n{chain}+JanitorSeries = A40")
    (report,) = dry_run(janitor)[0]["jobs"]
    assert (report["id"], report["skipped"]) == (job, "bad-ad")


def test_a_dry_run_of_a_large_spool_shows_what_the_commit_then_takes(pool, janitor):
    janitor.configure(ALL_RULES)
    count = passing_over.WORTH_A_QUERY
    cluster = pool.submit(PROGRAM, count).split(".")[0]
    for proc in range(count):
        pool.job_dir(f"{cluster}.{proc}")
    for add_job in (spools.vm_job, spools.series_job, spools.core_job, spools.transfer_job):
        add_job(pool)
    spools.orphan_job(pool)
    assert f"Passed over {count + 1:,} jobs" in janitor.run().stdout  # One came with the orphan.
    assert "Passed over" not in janitor.run("--constraint", "true").stdout
    planned = janitor.json()
    assert planned["totals"]["jobs"] == 5
    assert janitor.json("--commit")["jobs"] == planned["jobs"]
