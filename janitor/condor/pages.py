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
