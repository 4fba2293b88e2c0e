"""Asking the child process about many jobs, one page of ids at a time.

The child then never holds more than one page of ads, however long the queue is.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

from janitor.condor.calls import Call
from janitor.condor.child import Child
from janitor.condor.job_table import Page
from janitor.condor.long_lists import LongLists
from janitor.core import Job, JobId

Ids = list[JobId]
Answers = Iterator[tuple[Ids, Page]]


def split(ids: Iterable[JobId], size: int) -> list[Ids]:
    """Even with no ids there is one page, so that a queue that cannot answer is noticed."""
    ordered = sorted(ids)
    return [ordered[start : start + size] for start in range(0, len(ordered) or 1, size)]


def ask(
    children: Sequence[Child],
    question: Callable[[Ids], Call[Page]],
    pages: Iterable[Ids],
    seconds: float,
) -> Answers:
    """The children work at the same time, and go on while the caller deals with an answer."""
    waiting, idle = deque(pages), list(children)
    busy: deque[tuple[Child, Ids, Callable[[], Page]]] = deque()

    def give_out_work() -> None:
        while waiting and idle:
            child, ids = idle.pop(), waiting.popleft()
            busy.append((child, ids, child.send(question(ids), seconds)))

    give_out_work()
    while busy:
        child, ids, receive = busy.popleft()
        page = receive()
        waiting.extend(page.postponed)
        idle.append(child)
        give_out_work()
        yield ids, page


def jobs_in(answers: Answers) -> dict[JobId, Job]:
    lists = LongLists()
    return {job.id: lists.fit(job) for ids, page in answers for job in page.table.jobs(ids)}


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

    def known(self, ids: Ids) -> list[tuple[int, JobId]]:
        found = (self._current_sweep.get(job) or self._previous_sweep.get(job) for job in ids)
        return [(fingerprint, job.id) for fingerprint, job in filter(None, found)]

    def jobs_in(self, answers: Answers) -> dict[JobId, Job]:
        found, lists = {}, LongLists()
        previous, current = self._previous_sweep, self._current_sweep
        for ids, page in answers:
            changed = zip(page.fingerprints, page.table.jobs(ids), strict=True)
            unchanged = (current.get(job) or previous[job] for job in page.unchanged)
            for fingerprint, as_sent in (*changed, *unchanged):
                job = found[as_sent.id] = lists.fit(as_sent)
                previous.pop(job.id, None)
                if fingerprint is not None and not job.names.is_incomplete:
                    current[job.id] = fingerprint, job
        return found
