"""Each kind of job in `checkpoint_kinds`, run for real with and without a list, beside a twin."""

import itertools
import os
import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from janitor.quarantine import disk
from tests.pool.test_live_file_list import LINE, LIST, SHELL, restart_the_schedd
from tests.support import checkpoint_kinds, spools
from tests.support.checkpoint_kinds import AT_EVICTION, KINDS, MOVING, STEADY, STEPS, TORN
from tests.support.habits import DROP, SETTINGS, Script, ScriptJob, Sweeper
from tests.support.janitor import Janitor
from tests.support.pool import PYTHON, Pool, wait_for

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.xdist_group("dead-files")]

SITE = "rules.deleted-by-job.enabled = true\npublish.enabled = true\n"
NEVER = STEPS + 1
TWIN = f"{LINE}\n+JanitorSkip = true"
# At each start it moves all that it got back into ckpt, and so sends it again.
MOVES_EVERYTHING_BACK = Script(
    count="mkdir -p ckpt; mv step-* count ckpt; cat ckpt/count",
    work='printf "%4000s" $step > ckpt/step-$step; rm -f ckpt/step-$done; echo $step > ckpt/count',
    wrapper=SHELL,
)
HOARDS = Script("cat count", 'printf "%4000s" $step > step-$step; echo $step > count')


def script_of(pool, name, with_list):
    """Before each step and at its end, it logs the last whole checkpoint that it can find."""
    program = pool.work / "checkpoint_kinds.py"
    if not program.exists():
        spools.write(program, Path(checkpoint_kinds.__file__).read_text())
    run = f"{PYTHON} -IS {program} {name} >> ${{0%.step}}"
    collect = "cat /dev/null part-* done/* | tr -d ' ' | sort -un > parts; ls best.pt >> parts"
    wrapper = {"wrapper": SHELL} if with_list else {}
    return Script("cat count", f"{run} $step", f"{run}; {collect}", **wrapper)


def undo_a_move(janitor, pool, job):
    """One `ls` in the job's directory, just after the first of its files has moved."""

    def rename_and_list(*arguments, real=disk.rename_new):
        real(*arguments)
        os.listdir(pool.job_dir(job.id))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(disk, "rename_new", rename_and_list)
        plans = janitor.json_here("--commit")["jobs"]
    return next(plan["skipped"] for plan in plans if plan["id"] == job.id)


def what_a_restart_of_the_schedd_shows(pool, janitor, jobs):
    restart_the_schedd(pool, jobs)
    pool.wait_for_schedd()
    shadows = ("q", "-allusers", "-af", "ShadowBday > JobCurrentStartDate")
    wait_for(lambda: set(pool.tool(*shadows).split()) == {"true"}, "the new shadows")
    with janitor.serve() as daemon:
        daemon.wait_for("sweep", result="success")
        unjudged = daemon.metrics()["unjudged_jobs"]
    janitor.run("--commit")
    return SimpleNamespace(
        unjudged=unjudged,
        dry_run=" ".join(janitor.run("--dry-run").stdout.split()),
        checks=janitor.json("check", code=None)["checks"],
        status={job: pool.ad(job.id).get("JanitorStatus", "") for job in jobs},
    )


def submit_all(pool):
    """Each job's `every` says after how many checkpoints it is evicted."""

    def add(title, script, lines, every):
        made = ScriptJob(pool, title, script, STEPS, lines, range(2, STEPS + 1))
        made.every = every
        return made

    def job(name, role, lines, every=3):
        script = script_of(pool, name, LINE in lines)
        return add(f"{name}-{role}", script, f"{lines}\n{KINDS[name].lines}", every)

    jobs = {}
    for name in KINDS:
        roles = {"twin": TWIN, "list": LINE, "no-list": "" if name in MOVING else DROP}
        jobs |= {(name, role): job(name, role, lines) for role, lines in roles.items()}
    for name, every in itertools.product(STEADY, (1, 2)):
        jobs[name, f"list-{every}"] = job(name, f"list-{every}", LINE, every)
    backlogs = [
        job("hashed", role, f"{lines}\n+JanitorDropDeleted = false", NEVER)
        for role, lines in (("backlog-list", LINE), ("backlog", ""))
    ]
    lines = f"{LINE}\ntransfer_checkpoint_files = ckpt/, {LIST}"
    moves_back = add("moves-back", MOVES_EVERYTHING_BACK, lines, 3)
    series = add("series", HOARDS, f'+JanitorSeries = "step-{{n}}"\n{AT_EVICTION}', 3)
    return SimpleNamespace(jobs=jobs, backlogs=backlogs, moves_back=moves_back, series=series)


def take_every_step(pool, sweeper, seen):
    jobs, seen.most_dead = list(sweeper.jobs.values()), Counter()
    for step in range(2, STEPS + 2):
        wait_for(lambda s=step: all(s in j.events("waiting") for j in jobs), "a step", 400)
        sweeper.until_paused(pool, jobs, step)
        for (name, role), each in seen.jobs.items():
            dead = dead_checkpoints(pool, each, KINDS[name], step - 1)
            seen.most_dead[name, role] = max(len(dead), seen.most_dead[name, role])
            if (step, name) == (2, "keep-one"):
                (pool.job_dir(each.id) / "step-0.ckpt").write_text("")
        if step > STEPS:
            return
        if due := [each for each in jobs if (step - 1) % each.every == 0]:
            sweeper.hold(pool, due)
            if step == 7:
                seen.evicted_with = pool.ad(seen.series.id)["SpooledOutputFiles"]
                seen.taken_while_held = set(seen.series.taken)
            pool.tool("release", *(each.id for each in due))
        for each in jobs:
            each.go(step)


def turn_the_rule_on_for_the_backlogs(pool, sweeper, seen):
    sweeper.hold(pool, seen.backlogs)
    seen.first_dry_run, seen.undone = [], []
    for each in seen.backlogs:
        pool.edit(each.id, JanitorDropDeleted="true")
        seen.first_dry_run.append(set(sweeper.janitor.job(each.id)["remove"]))
        seen.undone.append(undo_a_move(sweeper.janitor, pool, each))
        sweeper.until_quiet()
    sweeper.release(pool, seen.backlogs, NEVER)
    wait_for(lambda: not any(pool.ad(each.id) for each in seen.backlogs), "their ends")


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    with Pool(f"{SETTINGS}NUM_CPUS = 100\nMEMORY = 12800\n") as pool:
        seen = submit_all(pool)
        running = [*seen.jobs.values(), seen.moves_back, seen.series]
        janitor = Janitor(pool, tmp_path_factory.mktemp("dead"))
        janitor.configure(SITE, action="delete")
        sweeper = Sweeper(janitor, running + seen.backlogs, lambda *_: None)
        take_every_step(pool, sweeper, seen)

        seen.in_spool = {each: spools.names(pool.job_dir(each.id)) for each in running}
        seen.kinds = janitor.json("explain", seen.jobs["keep-one", "list"].id)["kinds"]
        seen.usage = janitor.json("usage", "--by", "job,kind")["rows"]
        seen.hints = janitor.json("explain", seen.jobs["moves", "no-list"].id)["undeclared_series"]
        seen.quarantined = janitor.json("quarantine", "list")["entries"]
        turn_the_rule_on_for_the_backlogs(pool, sweeper, seen)
        seen.after_restart = what_a_restart_of_the_schedd_shows(pool, janitor, running)
        for each in running:
            each.go(each.end)
        wait_for(lambda: not pool.tool("q", "-allusers", "-af", "ClusterId"), "the ends", 400)
        yield seen


def dead_checkpoints(pool, job, kind, step):
    ever = {kind.checkpoint(each) for each in kind.written(step)}
    return (ever - kind.has(step)) & spools.names(pool.job_dir(job.id))


@pytest.mark.parametrize("role", ["list", "no-list"])
@pytest.mark.parametrize("name", KINDS)
def test_a_swept_job_resumes_and_ends_as_its_unswept_twin_does(lived, name, role):
    job, twin = lived.jobs[name, role], lived.jobs[name, "twin"]
    assert job.events("step") == twin.events("step") == list(range(1, STEPS + 1))
    assert job.events("found") == twin.events("found")
    assert job.result["parts"] == twin.result["parts"]
    assert not twin.taken
    assert bool(job.taken) == (role == "list" or not KINDS[name].lines)


@pytest.mark.parametrize("role", ["list", "no-list"])
@pytest.mark.parametrize("name", TORN)
def test_after_an_incomplete_checkpoint_a_job_resumes_from_the_last_whole_one(lived, name, role):
    assert lived.jobs[name, role].events("found")[6] == min(TORN[name].cut) - 1


@pytest.mark.parametrize("role", ["list", "no-list"])
def test_results_that_a_job_moves_renames_or_puts_back_come_home(lived, role):
    for name in ("moves", "renames"):
        assert lived.jobs[name, role].result["parts"].split() == list("123456789")
    assert lived.jobs["puts-back", role].result["parts"].split() == ["best.pt"]


def test_what_the_site_does_not_take_is_shown_as_what_the_owner_could_free(lived):
    assert [(hint["submit_line"], hint["generations"]) for hint in lived.hints] == [(DROP, 1)]


@pytest.mark.parametrize("role", ["list-1", "list-2", "list"])
@pytest.mark.parametrize("name", STEADY)
def test_a_job_with_a_list_never_has_more_than_one_dead_checkpoint(lived, name, role):
    assert lived.most_dead[name, role] <= 1 < lived.most_dead[name, "twin"]
    assert lived.jobs[name, role].events("found") == list(range(STEPS + 1))


def test_a_job_that_sends_everything_again_keeps_one_checkpoint_for_each_eviction(lived):
    steps = {name for name in lived.in_spool[lived.moves_back] if name.startswith("step")}
    assert steps == {"step-2", "step-5", "step-8", "step-9"}


def test_a_series_is_swept_although_an_eviction_names_its_files_in_the_ad(lived):
    assert "step-4" in lived.evicted_with
    assert {"step-1", "step-4"} <= lived.taken_while_held
    assert lived.series.result["count"] == f"{STEPS}\n"


def test_only_what_a_restart_gave_back_is_quarantined_at_a_site_that_deletes(lived):
    job = lived.jobs["keep-one", "list"]
    entries = [entry for entry in lived.quarantined if entry["job"] == job.id]
    assert [entry["generations"] for entry in entries] == [["step-2.ckpt"], ["step-5.ckpt"]]
    assert len(job.taken) == STEPS - 2


@pytest.mark.parametrize("role", ["list", "no-list"])
def test_a_file_that_was_written_into_the_spool_by_hand_stays(lived, role):
    assert "step-0.ckpt" in lived.in_spool[lived.jobs["keep-one", role]]


def test_a_backlog_shows_in_the_first_dry_run_and_goes_although_a_move_was_undone(lived):
    backlog = {KINDS["hashed"].checkpoint(step) for step in range(1, STEPS - 1)}
    assert lived.first_dry_run == [backlog] * 2
    assert lived.undone == ["rolled-back"] * 2
    assert [job.taken for job in lived.backlogs] == [backlog] * 2
    assert [job.events("found")[-1] for job in lived.backlogs] == [STEPS] * 2


def test_explain_and_usage_call_live_checkpoints_current_and_dead_ones_superseded(lived):
    job = lived.jobs["keep-one", "list"]
    in_usage = {row["keys"]["kind"]: row for row in lived.usage if row["keys"]["job"] == job.id}
    for rows in ({row["key"]: row for row in lived.kinds}, in_usage):
        assert rows["superseded"]["bytes"] == checkpoint_kinds.SIZE
        assert rows["current-checkpoint"]["bytes"] > checkpoint_kinds.SIZE
        assert "unclaimed-checkpoint" not in rows


def test_after_a_restart_of_the_schedd_every_report_says_which_jobs_cannot_be_judged(lived):
    told, words = lived.after_restart, "as after a restart of the schedd"
    unjudged = {lived.jobs[name, "no-list"] for name in KINDS if not KINDS[name].lines}
    assert {job for job, status in told.status.items() if words in status} == unjudged
    assert re.search(f"and {len(unjudged) - 1} more: [^:]*{words}", told.dry_run)
    assert [each["status"] for each in told.checks if words in each["detail"]] == ["warning"]
    # The metric also counts those that asked for the rule, upload at an eviction and have no list.
    assert told.unjudged == len(KINDS)
