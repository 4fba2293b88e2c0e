"""The Jobs of the last sweep, so that an unchanged ad is not read again."""

from typing import Any

from janitor.condor.worker.ads import Findings, Reader
from janitor.model import Job

_Key = tuple[Reader, str, Findings]


class AdCache:
    def __init__(self) -> None:
        self._last: dict[_Key, Job] = {}
        self._this: dict[_Key, Job] = {}

    def begin_sweep(self) -> None:
        """Forgets what the sweep that has ended did not use."""
        self._last, self._this = self._this, {}

    def job(self, reader: Reader, ad: Any) -> Job:
        """For an ad of plain values: only the admin's expressions can then depend on the clock."""
        found = reader.findings(ad)
        try:
            del ad["ServerTime"]
            key = reader, repr(ad), found
        except (KeyError, ValueError):
            return reader.job(ad, found)
        job = self._last.pop(key, None) or self._this.get(key) or reader.job(ad, found)
        self._this[key] = job
        return job
