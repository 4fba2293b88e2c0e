"""Programs that were written for release 1.0.0 do today what they did then."""

import json

import pytest

from tests.compat.releases import PYTHON_RELEASE, script, source_of
from tests.support import spools
from tests.support.janitor import REPOSITORY
from tests.support.spools import snapshot


def sources():
    return source_of(PYTHON_RELEASE), REPOSITORY


def result_of(program, source, *arguments, env=None):
    done = script(f"programs/{program}.py", source, *arguments, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])  # Log lines come before it.


def test_a_program_that_runs_a_sweep_gets_the_same_result_as_with_1_0_0(pool, janitor):
    results = []
    for source in sources():
        stale = spools.vm_job(pool)[2] | spools.series_job(pool)[2]
        results.append(result_of("plain_sweep", source, env=janitor.env))
        janitor.run("quarantine", "purge", "--all", "--commit")
        pool.clear()
    then, now = results
    assert [done["removed"] for done in then] == [sorted(stale), sorted(stale), []]
    assert now == then


def vm_job_with_a_log(pool):
    job, directory, stale = spools.vm_job(pool)
    spools.write(directory / "vmware-0.log", when=spools.ago(30))
    return job, directory, stale


def undeclared_job(pool):
    job, directory = spools.vanilla_job(pool)
    for name in ("first", "second"):
        spools.write(directory / name)
    return job, directory, set()


def series_job_with_an_input(pool):
    spools.write(pool.work / "given")
    job, directory, stale = spools.series_job(pool, "transfer_input_files = given")
    spools.write(directory / "given")
    return job, directory, stale


def own_plan(pool, janitor, make_job, arguments):
    """The result that both sources give. Each must leave the job's files as they were."""
    results = []
    for source in sources():
        _, directory, stale = make_job(pool)
        before = snapshot(directory)
        results.append(result_of("own_plan", source, *arguments.split(), env=janitor.env))
        assert snapshot(directory) == before
        pool.clear()
    then, now = results
    assert now == then
    return now, stale


@pytest.mark.parametrize("make_job", [spools.vm_job, spools.series_job])
def test_a_program_can_commit_a_copy_of_a_plan(pool, janitor, make_job):
    result, stale = own_plan(pool, janitor, make_job, "")
    assert (result["moved"], result["skip"]) == (sorted(stale), None)


@pytest.mark.parametrize(
    ("make_job", "kind", "name"),
    [(undeclared_job, "mine", "first"), (vm_job_with_a_log, "vmware", "vmware-0.log")],
)
def test_a_program_can_commit_a_plan_that_it_built_itself(pool, janitor, make_job, kind, name):
    result, _ = own_plan(pool, janitor, make_job, f"{kind} {name}")
    assert (result["moved"], result["skip"]) == ([name], None)


@pytest.mark.parametrize(
    ("make_job", "arguments", "why"),
    [
        (series_job_with_an_input, "series given", "it would remove given"),
        (spools.series_job, "series step-1 step-2 step-3 step-4", "no complete generation"),
        (spools.vm_job, "vmware vmOLD000_condor.vmx vmnew000_condor.vmss", "no complete"),
    ],
)
def test_an_unsafe_plan_built_by_a_program_is_refused(pool, janitor, make_job, arguments, why):
    result, _ = own_plan(pool, janitor, make_job, arguments)
    cause, detail = result["skip"]
    assert (result["moved"], cause) == ([], "error")
    assert why in detail
