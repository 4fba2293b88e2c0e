"""Jobs for the tests that need no schedd."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from janitor.core import Job, JobId, Status

_GROUP_OF = {
    fact: name
    for name, group in asdict(Job(JobId(1, 0), Status.IDLE)).items()
    if isinstance(group, Struct)
    for fact in group.__struct_fields__
    if fact not in Job.__struct_fields__
}


def changed(job, **facts):
    """A copy of the job. A fact goes by its own name, without that of its group of fields."""
    job = replace(job, **{name: facts[name] for name in facts.keys() - _GROUP_OF.keys()})
    for name in facts.keys() & _GROUP_OF.keys():
        group = replace(getattr(job, _GROUP_OF[name]), **{name: facts[name]})
        job = replace(job, **{_GROUP_OF[name]: group})
    return job


def make_job(job=JobId(1, 0), status=Status.IDLE, **facts):  # noqa: B008 - it is a tuple
    return changed(Job(job, status), **facts)
