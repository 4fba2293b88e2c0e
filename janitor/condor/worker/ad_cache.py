"""A cache of the last sweep's Job objects, so that an unchanged ad is not converted again."""

from typing import Any

from janitor.condor.worker.ads import Findings, Reader
from janitor.model import Job

_Key = tuple[Reader, str, Findings]


class AdCache:
    def __init__(self) -> None:
        self._previous_sweep: dict[_Key, Job] = {}
        self._current_sweep: dict[_Key, Job] = {}

    def begin_sweep(self) -> None:
        """Drops the cached jobs that the previous sweep did not use."""
        self._previous_sweep, self._current_sweep = self._current_sweep, {}

    def job(self, reader: Reader, ad: Any) -> Job:
        """Converts the ad to a Job, or returns the cached Job if the ad is unchanged.

        The ad must hold only plain values, because an expression in it could depend on the time.
        The admin's expressions can also depend on the time, so they are evaluated at every call and
        their results are part of the cache key.
        """
        findings = reader.findings(ad)
        try:
            del ad["ServerTime"]  # The schedd adds the current time to every ad that it sends.
            key = reader, repr(ad), findings
        except (KeyError, ValueError):
            return reader.job(ad, findings)
        job = (
            self._previous_sweep.pop(key, None)
            or self._current_sweep.get(key)
            or reader.job(ad, findings)
        )
        self._current_sweep[key] = job
        return job
