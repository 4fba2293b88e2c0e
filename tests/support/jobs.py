"""Jobs for the tests that need no schedd."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from janitor.core import Job, JobId, Status


def changed(job, **facts):
    """A copy of the job. A fact goes by its own name, without that of its group of fields."""
    own = {name: facts.pop(name) for name in facts.keys() & asdict(job).keys()}
    for name, group in asdict(job).items():
        if isinstance(group, Struct) and (here := facts.keys() & asdict(group).keys()):
            own[name] = replace(group, **{key: facts.pop(key) for key in here})
    assert not facts, f"a job has no {facts}"
    return replace(job, **own)


def make_job(job=JobId(1, 0), status=Status.IDLE, **facts):  # noqa: B008 - it is a tuple
    return changed(Job(job, status), **facts)
