"""Telling the service which ads have changed, so that an unchanged ad is not converted again."""

from typing import Any

from janitor.condor.messages import Answer, AskChangedJobs
from janitor.condor.worker.ads import Reader
from janitor.condor.worker.schedd import NEED_THE_WHOLE_AD, Schedd
from janitor.core import JobId
from janitor.core.job import Matches


def find(request: AskChangedJobs) -> Answer:
    schedd, known, answer = Schedd(request.rules), dict(request.known), Answer()
    reader = schedd.reader

    def add(ad: Any, is_plain: bool) -> tuple[JobId, None]:
        # An ad that is not plain has an expression, whose value could depend on the time.
        findings = reader.matches(ad) if is_plain else None
        fingerprint = fingerprint_of(ad, reader, findings) if findings else None
        if fingerprint is not None and fingerprint in known:
            answer.unchanged.append(fingerprint)
            return known[fingerprint], None
        job = reader.job(ad, findings)
        answer.jobs.append(job)
        answer.fingerprints.append(fingerprint)
        return job.id, None

    schedd.fetch(request.ids, reader.projection, add, NEED_THE_WHOLE_AD)
    return answer


def fingerprint_of(ad: Any, reader: Reader, findings: Matches) -> int | None:
    """A hash of everything that the ad's Job depends on. It is valid in this process only.

    The results of the admin's expressions are part of it, because they can depend on the time.
    """
    try:
        del ad["ServerTime"]  # The schedd adds the current time to every ad that it sends.
        return hash((reader.fingerprint, repr(ad), findings))
    except (KeyError, ValueError):
        return None
