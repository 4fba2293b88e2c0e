"""Real jobs that a careless sweep would harm. Each is evicted once, as is an unswept copy."""

from types import SimpleNamespace

import pytest

from tests.pool.test_recipes import WITH_A_SLASH, block
from tests.support import spools
from tests.support.habits import DROP, SETTINGS, Script, ScriptJob, Sweeper
from tests.support.janitor import Janitor
from tests.support.pool import OWNER, Pool
from tests.support.reports import levers_of

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.xdist_group("what-owners-need")]

STEPS, EVICTED_AT = 6, 5
# The site turns the rule on for all jobs but those whose owners only follow janitor's advice.
SITE = "rules.deleted-by-job = {enabled = true, constraint = 'FollowsAdvice =!= true'}"
FOLLOWS_ADVICE = "+FollowsAdvice = true"
HIGHEST = "ls | sed -n 's/^step-\\([0-9]*\\)\\.ckpt$/\\1/p' | sort -n | tail -1"


def moving_parts(sent, finished, ending):
    """It works on one part in the directory `sent`, and moves the part before it to `finished`."""
    return Script(
        count=f"cat {sent}/count || cat count",
        work=f"mkdir -p {sent} {finished}; mv {sent}/part-* {finished}\n"
        f"echo part $step > {sent}/part-$step; echo $step > {sent}/count",
        ending=f"mkdir -p results; mv part-* {sent}/part-* {finished}/part-* results; {ending}",
    )


def tearing(size, beside=":"):
    """It keeps only its newest checkpoint, and cuts the last one before the eviction short."""
    return Script(
        count=HIGHEST,
        work=f"{beside}\nwhole=$(grep -l end step-*.ckpt | tail -1)\n"
        'history="$(head -1 "$whole") $step"; rm -f step-*.ckpt\n'
        "printf '%s\\n%4000s\\n' \"$history\" end > step-$step.ckpt\n"
        f"[ $step != {EVICTED_AT - 1} ] || truncate -s {size} step-$step.ckpt",
        ending="head -1 step-$done.ckpt > history",
    )


def training(wrapper="python train.py"):
    """As Trainer does, it keeps two checkpoints in out, and adds a line to a file beside them."""
    return Script(
        count="ls out | sed -n 's/^checkpoint-//p' | sort -n | tail -1",
        work="mkdir -p out/checkpoint-$step; echo $step > out/checkpoint-$step/state\n"
        "ls -d out/checkpoint-* | head -n -2 | xargs rm -rf; echo $step >> out/metrics.csv",
        wrapper=wrapper,
    )


UP = moving_parts("ckpt", ".", "mv results/* .; touch part-*"), "transfer_checkpoint_files = ckpt/"
MOVING = {
    "up": UP,
    "into-a-directory": (
        moving_parts("ckpt", "done", ":"),
        "transfer_checkpoint_files = ckpt/\ntransfer_output_files = results",
    ),
    "out-of-the-output": (
        moving_parts("work", "done", "mv results/* work"),
        "transfer_output_files = work/",
    ),
}
TORN = {
    "empty": (tearing(0), ""),
    "cut-short": (tearing(3000), ""),
    "cut-short-beside-a-large-file": (tearing(1000, "truncate -s 1M table; touch table"), DROP),
}
# It keeps its newest checkpoint and step 4, which is the newest at the eviction.
MILESTONES = Script(
    HIGHEST,
    "echo step $step > step-$step.ckpt\n"
    "for old in 1 2 3 5; do [ $old -ge $step ] || rm -f step-$old.ckpt; done",
    "cat step-*.ckpt > milestones",
)
ADVISED = {
    "milestones": (MILESTONES, FOLLOWS_ADVICE),
    "milestones-without-the-rule": (MILESTONES, f"{FOLLOWS_ADVICE}\n+JanitorDropDeleted = false"),
    "milestones-at-eviction": (
        MILESTONES,
        f"{FOLLOWS_ADVICE}\nwhen_to_transfer_output = ON_EXIT_OR_EVICT",
    ),
}
RECIPES = {
    "trainer": (training(), block("Hugging Face Trainer")),
    "trainer-with-a-slash": (training(block(WITH_A_SLASH, "sh")), block(WITH_A_SLASH)),
}
PAIRS = MOVING | TORN | ADVISED | RECIPES


def follow_advice(pool, janitor, jobs, advice):
    for job in jobs:
        for hint in janitor.json("explain", job.id)["undeclared_series"]:
            advice[job.name].append(hint["submit_line"])
            name, value = hint["submit_line"].removeprefix("+").split(" = ")
            pool.edit(job.id, **{name: value})


def prices(pool, home, jobs):
    """What a site that has not turned the rule on is told."""
    janitor = Janitor(pool, home)
    return SimpleNamespace(
        of_job={
            job.name: [price["rule"] for price in janitor.json("--job", job.id)["rules_off"]]
            for job in jobs
        },
        reclaimable={row["key"]: row["reclaimable_bytes"] for row in janitor.json("usage")["rows"]},
        lever=levers_of(janitor.json("advise"))["deleted-by-job"],
    )


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """Runs all the jobs side by side, and keeps what janitor said of them on the way."""
    with Pool(SETTINGS) as pool:

        def job(name, script, lines):
            return ScriptJob(pool, name, script, STEPS, lines, [EVICTED_AT, STEPS])

        swept = {name: job(name, *how) for name, how in PAIRS.items()}
        twins = {
            name: job(f"{name}-twin", script, f"{lines}\n+JanitorSkip = true")
            for name, (script, lines) in PAIRS.items()
        }
        mistaken = job("mistaken", UP[0], f"{UP[1]}\n{DROP}")
        hoarder = job("hoarder", Script(HIGHEST, "truncate -s 100K step-$step.ckpt"), "")
        jobs = [*swept.values(), *twins.values(), mistaken, hoarder]
        janitor = Janitor(pool, tmp_path_factory.mktemp("on"))
        janitor.configure(SITE)
        sweeper = Sweeper(janitor, jobs, lambda *_: None)
        seen = SimpleNamespace(swept=swept, twins=twins, mistaken=mistaken)

        sweeper.until_paused(pool, jobs, EVICTED_AT)
        sweeper.hold(pool, jobs)
        movers = [swept[name] for name in MOVING]
        seen.estimates = prices(
            pool, tmp_path_factory.mktemp("off"), [*movers, swept["milestones"]]
        )
        seen.explained = janitor.run("explain", swept["up"].id).stdout
        seen.reports = {report["id"]: report for report in janitor.json()["jobs"]}
        seen.spool = {each.name: spools.snapshot(pool.job_dir(each.id)) for each in jobs}
        commands = f"explain {hoarder.id}", "usage --by kind", f"usage --owner {OWNER.pw_name}"
        seen.told_of_hoarder = [janitor.run(*command.split()).stdout for command in commands]
        seen.advice = {name: [] for name in ADVISED}
        owners = [swept[name] for name in ADVISED]
        follow_advice(pool, janitor, owners, seen.advice)
        sweeper.until_quiet()
        sweeper.release(pool, jobs, EVICTED_AT)

        # One checkpoint into the next run, no upload of this run shows a deletion.
        sweeper.until_paused(pool, jobs, STEPS)
        follow_advice(pool, janitor, owners, seen.advice)
        for each in jobs:
            each.go(STEPS)
        sweeper.finish(pool)
        yield seen


def parts(job):
    return {path.rpartition("/")[2] for path in job.result if "part-" in path}


@pytest.mark.parametrize("name", PAIRS)
def test_a_swept_job_returns_the_same_output_as_an_unswept_copy(lived, name):
    job, twin = lived.swept[name], lived.twins[name]
    assert job.events("step") == twin.events("step") == list(range(1, STEPS + 1))
    assert not twin.taken
    # HTCondor also brings home the checkpoints that a job deleted, if they are in the spool.
    dead = job.taken - job.result.keys() if name not in MOVING else set()
    assert job.result == {path: text for path, text in twin.result.items() if path not in dead}


@pytest.mark.parametrize("name", MOVING)
def test_files_that_a_job_moves_out_of_its_transfer_list_are_still_returned(lived, name):
    job = lived.swept[name]
    assert parts(job) == {f"part-{step}" for step in range(1, STEPS + 1)}
    assert not job.taken


def test_an_owner_who_sets_drop_deleted_loses_moved_files_as_the_manual_warns(lived):
    assert lived.mistaken.taken >= {"part-1", "part-2"}
    assert not parts(lived.mistaken) & {"part-1", "part-2"}


def test_files_that_a_job_moved_are_not_counted_as_reclaimable_and_explain_says_why(lived):
    found = lived.estimates
    assert found.of_job == {name: [] for name in MOVING} | {"milestones": ["deleted-by-job"]}
    assert {found.reclaimable[lived.swept[name].id] for name in MOVING} == {0}
    assert found.lever["jobs"] == 1
    assert "a file that it no longer sends may only have moved" in " ".join(lived.explained.split())


@pytest.mark.parametrize("name", TORN)
def test_a_job_resumes_from_the_checkpoint_before_an_incomplete_one(lived, name):
    job = lived.swept[name]
    assert {"step-3.ckpt", "step-4.ckpt"} <= lived.spool[name].keys()
    kept = lived.reports[job.id]["generations"][0]
    assert (kept["name"], kept["reason"]) == ("step-3.ckpt", "contender")
    assert "step-1.ckpt" in job.taken
    assert job.result["history"].split() == ["1", "2", "3", "5", "6"]


@pytest.mark.parametrize("name", ADVISED)
def test_an_owner_who_follows_the_advice_keeps_the_checkpoints_that_the_job_kept(lived, name):
    assert lived.swept[name].result["milestones"] == "step 4\nstep 6\n"
    assert "step-4.ckpt" not in lived.swept[name].taken
    assert set(lived.advice[name]) <= {DROP, '+JanitorFileList = "janitor-files.txt"'}


def test_the_advice_for_a_job_that_deletes_frees_what_it_deleted(lived):
    assert lived.advice["milestones"] == [DROP]
    assert lived.swept["milestones"].taken >= {"step-1.ckpt", "step-2.ckpt", "step-3.ckpt"}


def test_usage_warns_of_moved_files_where_it_offers_to_drop_deleted_ones(lived):
    _, usage, _ = lived.told_of_hoarder
    assert DROP in usage
    assert "only moved elsewhere" in usage


def test_advice_for_a_series_says_that_results_are_lost(lived):
    for told in lived.told_of_hoarder:
        words = " ".join(told.split())
        assert "+JanitorSeries" in words, told
        assert "lost as results too" in words, told


@pytest.mark.parametrize("name", RECIPES)
def test_a_job_that_uses_a_trainer_recipe_returns_its_complete_metrics_file(lived, name):
    result = lived.swept[name].result
    assert result["out/metrics.csv"].split() == [str(step) for step in range(1, STEPS + 1)]
    at_eviction = {path.split("/")[-2] for path in lived.spool[name] if path.endswith("/state")}
    piles_up = name == "trainer-with-a-slash"
    assert at_eviction == {f"checkpoint-{step}" for step in range(2 if piles_up else 3, 5)}
    assert bool(lived.swept[name].taken) == piles_up
