"""Real jobs with a file list, evicted after every one, two and three checkpoints."""

import os
import re
import signal
from types import SimpleNamespace

import pytest

from tests.pool.test_recipes import block
from tests.support.habits import SETTINGS, Script, ScriptJob, Sweeper
from tests.support.janitor import Janitor
from tests.support.pool import PYTHON, Pool, wait_for

pytestmark = [pytest.mark.long, pytest.mark.slow, pytest.mark.xdist_group("file-list")]

STEPS, SCHEDD_RESTARTS_AT = 8, 6
EVERY_STEP = range(2, STEPS + 1)
LIST = "janitor-files.txt"
YES = "Yes, it deletes them"
LINE = '+JanitorFileList = "janitor-files.txt"'
SHELL = block(YES, "sh").removeprefix("#!/bin/sh\n")
PYTHON_LINES = block("A job in Python", "python").replace("sys.exit(85)", "")
IN_PYTHON = f"python train.py\nstatus=$?\n{PYTHON} - <<'END'\n{PYTHON_LINES}\nEND\nexit $status\n"


def keeping(wrapper, kept=(), name="step-$1.ckpt"):
    """It keeps its two newest checkpoints and those in `kept`, and needs them all at its end."""
    define = f'name() {{ echo "{name}"; }}\n'
    needed = " ".join(map(str, [*kept, STEPS - 1, STEPS]))
    script = Script(
        count="cat count",
        work=f'{define}sum=$(cat "$(name $((step - 1)))" | cksum)\n'
        'printf "%4000s" "$sum" > "$(name $step)"; echo $step > count\n'
        f'case " {" ".join(map(str, kept))} " in *" $((step - 2)) "*) ;;\n'
        '*) rm -f "$(name $((step - 2)))" ;; esac',
        ending=f'{define}for n in {needed}; do cat "$(name $n)" || echo lost; done > summary',
        wrapper=wrapper,
    )
    return script, STEPS - 2 - len(kept)


# It moves each finished part out of what its checkpoints hold, and deletes its old states.
MOVING = Script(
    count="cat ckpt/count || cat count",
    work="mkdir -p ckpt done; mv ckpt/part-* part-* done; rm -f ckpt/state-* state-*\n"
    "echo part $step > ckpt/part-$step; echo $step > ckpt/state-$step; echo $step > ckpt/count",
    ending="mkdir -p done; mv ckpt/part-* part-* done; cat done/* > summary",
    wrapper=SHELL,
)
KINDS = {
    "two": (*keeping(SHELL), LINE),
    "milestones-and-best": (*keeping(IN_PYTHON, (2, 4), "loss 0.$((97 * $1 % 89 + 10)).pt"), LINE),
    "at-eviction": (*keeping(SHELL), f"{LINE}\nwhen_to_transfer_output = ON_EXIT_OR_EVICT"),
    "moving": (MOVING, STEPS - 1, f"{LINE}\ntransfer_checkpoint_files = ckpt/, {LIST}"),
}
FIND = "find . -depth > janitor-files.txt"
WRONG = {
    "output of ls": (
        MOVING._replace(wrapper=SHELL.replace(FIND, "ls > janitor-files.txt")),
        "moving",
    ),
    "is out of date": (
        keeping(SHELL.replace(FIND, f"[ -e janitor-files.txt ] || {FIND}"))[0],
        "two",
    ),
    "wrong directory": (MOVING._replace(wrapper=SHELL.replace(FIND, f"cd ckpt; {FIND}")), "moving"),
}


def restart_the_schedd(pool, jobs):
    os.kill(pool.schedd_pid(), signal.SIGQUIT)
    log = pool.home / "log/ShadowLog"
    wait_for(lambda: log.read_text().count("Reconnect SUCCESS") == len(jobs), "the reconnects")


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    with Pool(SETTINGS) as pool:
        evicted_every = {}

        def job(name, script, lines, every):
            made = ScriptJob(pool, name.replace(" ", "-"), script, STEPS, lines, EVERY_STEP)
            evicted_every[made] = every
            return made

        swept, twins, wrong = {}, {}, {}
        for kind, (script, _, lines) in KINDS.items():
            for every in (1, 2, 3):
                name, skip = f"{kind}-{every}", f"{lines}\n+JanitorSkip = true"
                swept[kind, every] = job(name, script, lines, every)
                twins[kind, every] = job(f"{name}-twin", script, skip, every)
        for words, (script, kind) in WRONG.items():
            lines = KINDS[kind][2]
            lines = lines.replace(f", {LIST}", "") if words == "wrong directory" else lines
            wrong[words] = job(words, script, lines, 3)
        hoarding = Script("cat count", "truncate -s 9K step-$step.ckpt; echo $step > count")
        hoarder = job("hoarder", hoarding._replace(wrapper=SHELL), LINE, STEPS + 1)
        jobs = list(evicted_every)
        janitor = Janitor(pool, tmp_path_factory.mktemp("lists"))
        janitor.configure("publish.enabled = true", action="delete")
        sweeper = Sweeper(janitor, jobs, lambda *_: None)

        for step in [*EVERY_STEP, STEPS + 1]:
            wait_for(lambda s=step: all(s in j.events("waiting") for j in jobs), "a step", 400)
            sweeper.until_quiet()
            if step == SCHEDD_RESTARTS_AT:
                restart_the_schedd(pool, jobs)
            if step > STEPS:
                break
            if due := [each for each in jobs if (step - 1) % evicted_every[each] == 0]:
                sweeper.hold(pool, due)
                pool.tool("release", *(each.id for each in due))
            for each in jobs:
                each.go(step)

        seen = SimpleNamespace(swept=swept, twins=twins, wrong=wrong, hoarder=hoarder)
        seen.status = {each: pool.ad(each.id).get("JanitorStatus") for each in jobs}
        seen.explained = janitor.run("explain", swept["two", 1].id).stdout
        seen.evidence = janitor.json("explain", swept["moving", 3].id)["file_list"]
        sweeper.finish(pool)
        yield seen


@pytest.mark.parametrize("every", [1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_a_job_with_a_file_list_ends_as_its_unswept_twin_does(lived, kind, every):
    job, twin = lived.swept[kind, every], lived.twins[kind, every]
    assert job.events("step") == twin.events("step") == list(range(1, STEPS + 1))
    assert not twin.taken
    # HTCondor also brings home the dead checkpoints that are still in the twin's spool.
    dead = job.taken - job.result.keys()
    expected = {path: text for path, text in twin.result.items() if path not in dead}
    assert job.result | {"janitor-files.txt": ""} == expected | {"janitor-files.txt": ""}
    assert "lost" not in job.result["summary"]
    if kind == "moving":
        assert job.result["summary"].count("part") == STEPS


def test_sweeps_between_checkpoints_leave_at_most_one_dead_one(lived):
    left = {key: KINDS[key[0]][1] - len(job.taken) for key, job in lived.swept.items()}
    assert set(left.values()) <= {0, 1}, left


@pytest.mark.parametrize("words", WRONG)
def test_a_wrong_list_takes_nothing_and_the_status_says_what_is_wrong(lived, words):
    job = lived.wrong[words]
    assert (job.taken, words in lived.status[job]) == (set(), True), lived.status[job]
    assert job.result["summary"] == lived.twins[WRONG[words][1], 3].result["summary"]


def test_the_owner_is_told_what_went_or_why_nothing_can(lived):
    assert "So far it has removed 6 files (24.0 kB)." in lived.status[lived.swept["two", 1]]
    assert "can free nothing while the job runs" in lived.status[lived.hoarder]


def test_explain_shows_the_list_as_its_evidence(lived):
    assert "The job's file list: janitor-files.txt, which arrived" in lived.explained
    assert re.search("it names: .*step-7.ckpt, step-8.ckpt", " ".join(lived.explained.split()))
    assert {f"part-{step}" for step in range(1, STEPS + 1)} <= set(lived.evidence["listed"])
