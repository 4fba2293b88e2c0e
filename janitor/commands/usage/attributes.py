"""Fetching the job attributes that `janitor usage --by` names."""

import difflib
from collections.abc import Sequence

from janitor.condor.queue import HostQueue
from janitor.core import ClusterId, JobId, Source
from janitor.core.errors import ConfigError
from janitor.inventory.query import Of
from janitor.inventory.rows import By, Key, Sort
from janitor.inventory.usage import Usage

_JOBS_FOR_SUGGESTION = 300
_KEYS = (*By, "file")


def fetch(keys: Sequence[Key], usage: Usage, queue: HostQueue) -> None:
    """Adds to the inventory each key that is a job attribute. Raises if no job has one of them."""
    names = [key for key in keys if key not in list(By)]
    if not names:
        return
    if queue.source is Source.DISK:
        problem = (
            "The schedd does not answer and the job queue log cannot be read, so janitor knows "
            "no job attributes."
        )
        raise _unknown_key(names[0], problem, [])
    in_spool = {row.id for row in usage.inventory.rows(By.JOB, sort=Sort.FILES, of=Of.OWNERS)}
    (queued,) = queue.matching(["true"])
    # A cluster's files get the values of its first job.
    first = {job.cluster: job for job in sorted(queued, reverse=True)}
    of_clusters = {
        each: job for number, job in first.items() if (each := ClusterId(number)) in in_spool
    }
    of_jobs = queue.values(
        {*(job for job in queued if job in in_spool), *of_clusters.values()}, names
    )
    for index, name in enumerate(names):
        values: dict[JobId | ClusterId, str] = {job: row[index] for job, row in of_jobs.items()}
        if not any(values.values()):
            _require_some_job_to_have(name, queue, sorted(first.values()))
        values |= {cluster: values[job] for cluster, job in of_clusters.items() if job in values}
        usage.inventory.set_attribute(name, values)


def _require_some_job_to_have(name: str, queue: HostQueue, sample: list[JobId]) -> None:
    """It may be a job without files in the spool, so this asks about the whole queue."""
    (have_it,) = queue.matching([f'unparse({name}) != ""'])
    if not have_it:
        # The jobs of a cluster have nearly the same attributes, so one of each is enough.
        step = 1 + len(sample) // _JOBS_FOR_SUGGESTION
        known = queue.attribute_names(sample[::step])
        raise _unknown_key(name, "No job has an attribute of that name.", known)


def _unknown_key(name: str, problem: str, attributes: list[str]) -> ConfigError:
    by_lower_case = {key.lower(): str(key) for key in (*attributes, *_KEYS)}
    alike = difflib.get_close_matches(name.lower(), by_lower_case, 1)
    guess = f" Did you mean {by_lower_case[alike[0]]}?" if alike else ""
    return ConfigError(
        f"--by {name}: {problem}{guess} A key is a job attribute, or one of {', '.join(_KEYS)}."
    )
