"""Asking the child process about many jobs, one page of ids at a time.

The child then never holds more than one page of ads, however long the queue is.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from janitor.condor.child import Child
from janitor.condor.messages import AskChangedJobs, AskJobs, Rules
from janitor.core import Job, JobId

Page = list[JobId]


def split(ids: Iterable[JobId], size: int) -> list[Page]:
    """Even with no ids there is one page, so that a queue that cannot answer is noticed."""
    ordered = sorted(ids)
    return [ordered[start : start + size] for start in range(0, len(ordered) or 1, size)]


def fetch_in_turns(
    pages: Sequence[Page], children: tuple[Child, Child], rules: Rules, seconds: float
) -> dict[JobId, Job]:
    """The two children work at the same time, so that a second CPU is used."""
    requests = [AskJobs(seconds, rules, page, with_alternates=False) for page in pages]
    found: dict[JobId, Job] = {}
    for child, request in zip(children, requests, strict=False):
        child.send(request)
    for index, page in enumerate(pages):
        child = children[index % 2]
        jobs = child.receive().jobs
        if index + 2 < len(requests):
            child.send(requests[index + 2])
        found.update((job.id, job) for job in _compacted(jobs, page))
    return found


class RememberedJobs:
    """For the service, which asks about the same jobs at every sweep.

    It keeps each Job with a fingerprint of its ad. The child sends only the jobs that have changed.
    """

    def __init__(self) -> None:
        self._previous_sweep: dict[JobId, tuple[int, Job]] = {}
        self._current_sweep: dict[JobId, tuple[int, Job]] = {}

    def begin_sweep(self) -> None:
        """Forgets the jobs that the previous sweep did not ask about."""
        self._previous_sweep, self._current_sweep = self._current_sweep, {}

    def fetch(
        self, pages: Sequence[Page], child: Child, rules: Rules, seconds: float
    ) -> dict[JobId, Job]:
        found: dict[JobId, Job] = {}
        previous, current = self._previous_sweep, self._current_sweep
        for page in pages:
            known = dict(filter(None, (previous.pop(i, None) or current.get(i) for i in page)))
            ids = [(fingerprint, job.id) for fingerprint, job in known.items()]
            answer = child.ask(AskChangedJobs(seconds, rules, page, ids))
            changed = zip(answer.fingerprints, _compacted(answer.jobs, page), strict=True)
            unchanged = ((fingerprint, known[fingerprint]) for fingerprint in answer.unchanged)
            for fingerprint, job in (*changed, *unchanged):
                found[job.id] = job
                if fingerprint is not None:
                    current[job.id] = fingerprint, job
        return found


def _compacted(jobs: list[Job], page: Page) -> list[Job]:
    """Makes the jobs share the values that are equal, such as their owner's name.

    Decoding an answer gives each Job its own copy of every value, which takes far more memory.
    """
    values: dict[Any, Any] = {job: job for job in page}
    share = values.setdefault
    return [
        replace(
            job,
            id=share(job.id, job.id),
            owner=share(job.owner, job.owner),
            submitted=share(job.submitted, job.submitted),
            since=share(job.since, job.since),
            run=share(job.run, job.run),
            hold=share(job.hold, job.hold),
            names=share(job.names, job.names),
            checkpointing=share(job.checkpointing, job.checkpointing),
            instructions=share(job.instructions, job.instructions),
            matches=share(job.matches, job.matches),
            published=share(job.published, job.published),
        )
        for job in jobs
    ]
