"""Fetching a page of jobs. An ad that the service already knows is not converted again."""

from typing import Any

from janitor.condor.job_table import JobTable, Page
from janitor.condor.messages import AdminExpressions
from janitor.condor.worker.ads import Reader
from janitor.condor.worker.schedd import NEED_THE_WHOLE_AD, Schedd
from janitor.core import Job, JobId
from janitor.core.job import Matches


def find(admin: AdminExpressions, ids: list[JobId], known: list[tuple[int, JobId]] | None) -> Page:
    schedd, by_fingerprint, page = Schedd(admin), dict(known or ()), Page(JobTable())
    reader = schedd.reader
    jobs: list[Job] = []

    def add(ad: Any, is_plain: bool) -> tuple[JobId, None]:
        # An ad that is not plain has an expression, whose value could depend on the time.
        findings = reader.matches(ad) if is_plain and known is not None else None
        fingerprint = fingerprint_of(ad, reader, findings) if findings else None
        if fingerprint is not None and fingerprint in by_fingerprint:
            page.unchanged.append(by_fingerprint[fingerprint])
            return by_fingerprint[fingerprint], None
        jobs.append(reader.job(ad, findings))
        page.fingerprints.append(fingerprint)
        return jobs[-1].id, None

    schedd.fetch(ids, reader.projection, add, NEED_THE_WHOLE_AD, page.postponed)
    page.table = JobTable.of(jobs)
    return page


def fingerprint_of(ad: Any, reader: Reader, findings: Matches) -> int | None:
    """A hash of everything that the ad's Job depends on. It is valid in this process only.

    The results of the admin's expressions are part of it, because they can depend on the time.
    """
    try:
        del ad["ServerTime"]  # The schedd adds the current time to every ad that it sends.
        return hash((reader.fingerprint, repr(ad), findings))
    except (KeyError, ValueError):
        return None
