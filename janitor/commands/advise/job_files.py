"""What some jobs have in the spool, on the volume that the advice is about."""

from collections.abc import Sequence
from typing import NamedTuple

from janitor.commands.advise.options import QUARANTINE, Option
from janitor.core import Amount, ClusterId, Job, JobId
from janitor.core.reasons import Cause
from janitor.inventory.query import Of
from janitor.inventory.rows import By, Sort
from janitor.inventory.sizes import OF_EVERY_JOB
from janitor.inventory.usage import Usage

Whose = JobId | ClusterId | None


class Files(NamedTuple):
    amounts: dict[Whose, Amount]  # What is freed if the job leaves.
    elsewhere: set[Whose]  # The jobs whose files are all on other volumes.
    taken_earlier: dict[Whose, Amount]  # The part of `amounts` that earlier options take.

    @property
    def with_subdirectories(self) -> set[Whose]:
        return {job for job, amount in self.amounts.items() if amount.directories > OF_EVERY_JOB}


def find(usage: Usage, jobs: Sequence[Job], device: int | None, earlier: Sequence[Option]) -> Files:
    clusters = {job.id.cluster for job in jobs}
    # Removing a job does not free a directory that HTCondor does not use for it.
    misplaced = {r.plan.id for r in usage.results if r.plan.is_skipped(Cause.ELSEWHERE)}

    def amounts_on(volume: int | None) -> dict[Whose, Amount]:
        if not clusters:
            return {}
        rows = usage.inventory.rows(
            By.JOB, sort=Sort.FILES, of=Of.OWNERS, device=volume, clusters=clusters
        )
        return {row.id: row.amount for row in rows if row.id not in misplaced}

    amounts = amounts_on(device)
    elsewhere = set() if device is None else amounts_on(None).keys() - amounts.keys()
    taken: dict[Whose, Amount] = {}
    for option in earlier:
        for job, amount in option.going.jobs.items() if option.key != QUARANTINE else ():
            taken[job] = taken.get(job, Amount()) + amount
    return Files(amounts, elsewhere, taken)
