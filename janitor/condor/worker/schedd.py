"""Queries to this machine's schedd.

A query can have a "projection", which is a list of the attributes to return. Without a projection,
the schedd returns whole ads. `plain_values.py` explains why a projection can be dangerous.
"""

import contextlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import classad2

from janitor.condor.long_lists import LongLists
from janitor.condor.messages import (
    JOBS_PER_QUERY,
    AdminExpressions,
)
from janitor.condor.versions import dotted, lacks_fs_fix, version_numbers
from janitor.condor.worker import ads, constraint, expressions, named_files, plain_values, settings
from janitor.condor.worker.attributes import Attributes
from janitor.core import Job, JobId
from janitor.core.errors import ScheddError
from janitor.core.queue_log import RunningSchedd

T = TypeVar("T")

IDS = ("ClusterId", "ProcId")
# The bindings hold the whole result of a query in memory. So the limits on the number of ads in
# one query apply to ads of up to this many characters, and longer ads are fetched in fewer.
SHORT_AD = 2**13
WHOLE_ADS_PER_QUERY = 2000
# With SEC_USE_LOW_DATA_MODE, a query must fit into one packet unless its sender has authenticated.
_PACKET = 4096
_SHORT_CONSTRAINT = 2500  # This leaves room for the rest of the query.
# An ad with any of these attributes is fetched whole, because it has attributes of interest that
# are not in the projection.
NEED_THE_WHOLE_AD = ads.LIKELY_MISSPELLINGS | {named_files.CATALOGS}
_UNKNOWN_SESSION = "Server rejected our session id"

# The attribute OsUser names a job's account. It is trusted only from this version of the schedd on,
# because an older schedd may let a job's owner set it to any account.
_OS_USER_TRUSTED_SINCE = (25,)
# For each HTCondor release series, the newest version of the bindings that is available as a wheel
# and can still authenticate to an older schedd.
_COMPATIBLE_BINDINGS = {(24, 0): "24.0.21", (24, 12): "24.12.21", (25, 0): "25.0.11"}


def address() -> tuple[str, str]:
    """Returns the schedd's address and version, from the address file that the schedd writes.

    janitor looks for the schedd in no other way. It might otherwise reach another machine's schedd,
    whose queue says nothing about this spool.
    """
    path = settings.setting("SCHEDD_ADDRESS_FILE")
    try:
        with open(path, encoding="utf-8", errors="replace") as stream:
            location, version = stream.readline().strip(), stream.readline().strip()
    except OSError as error:
        raise ScheddError(
            f"Cannot find the schedd: {error.strerror}: {path or 'SCHEDD_ADDRESS_FILE'}. Check "
            "that HTCondor runs on this machine, and that `condor_q` works."
        ) from error
    if _is_in_low_data_mode(version):
        settings.prefer_authentication()
    return location, version


@contextlib.contextmanager
def about_itself() -> Iterator[tuple[Any, Callable[[str], str]]]:
    """Yields the schedd's own ad, and a way to look up the settings with which it runs now."""
    bindings = settings.bindings()
    location, version = address()
    try:
        # A schedd that is queried as if it were the collector returns the ad that describes itself.
        (ad,) = bindings.Collector(location).query(bindings.AdType.Schedd)
        # The whole ad can carry a key for administering the schedd, which the bindings would then
        # use for every later request.
        bare = {"MyType": "Scheduler", "MyAddress": location, "CondorVersion": version}
        values = bindings.RemoteParam(classad2.ClassAd(bare))
        # The schedd lists its keys in the letter case in which they were first written.
        keys = {key.lower(): key for key in values}
        yield ad, lambda key: str(values[keys[key.lower()]]) if key.lower() in keys else ""
    except (bindings.HTCondorException, ValueError, KeyError) as error:
        raise ScheddError(refusal(str(error), version, bindings.version())) from error


def running() -> RunningSchedd:
    with about_itself() as (ad, its_settings):
        return RunningSchedd(int(its_settings("PID")), int(ad.get("JobQueueBirthdate", 0)))


def _is_in_low_data_mode(version: str) -> bool:
    """Whether the schedd refuses long queries from a client that has not authenticated."""
    is_set = settings.setting("SEC_USE_LOW_DATA_MODE").lower() not in ("", "false", "0")
    return is_set and version_numbers(version) >= (25, 8)


def start_stamp() -> int:
    """A number that changes when the schedd restarts, even if its address stays the same."""
    try:
        return os.stat(settings.setting("SCHEDD_ADDRESS_FILE")).st_mtime_ns
    except OSError:
        return 0


def reader_for(admin: AdminExpressions, schedd_version: str) -> ads.Reader:
    trust_os_user = version_numbers(schedd_version) >= _OS_USER_TRUSTED_SINCE
    return _cached_reader(admin, settings.setting("ALTERNATE_JOB_SPOOL"), trust_os_user)


_cached_reader = lru_cache(maxsize=1)(ads.Reader)


class Schedd:
    _takes_long_queries: bool | None = None  # One answer serves all queries of this process.

    def __init__(self, admin: AdminExpressions) -> None:
        self.bindings = settings.bindings()
        location, self._version = address()
        self.reader = reader_for(admin, self._version)
        self.handle = self.bindings.Schedd(
            classad2.ClassAd({"MyAddress": location, "CondorVersion": self._version})
        )

    def ask(self, wanted: str, projection: Sequence[str] = (), **options: Any) -> list[Any]:
        """Returns the ads that match the constraint `wanted`.

        The projection must be empty or IDS, unless `wanted` matches only ads in which the projected
        attributes are plain values. Otherwise one job's ad could make the query run for ever.
        """
        is_first_try = True
        while True:
            try:
                found: list[Any] = self.handle.query(wanted, list(projection), **options)
                return found
            except self.bindings.HTCondorException as error:
                # A schedd that has restarted rejects the old session. The bindings then drop it.
                if not (is_first_try and _UNKNOWN_SESSION in str(error)):
                    raise self.failure(error) from error
                is_first_try = False

    def failure(self, error: Exception) -> ScheddError:
        return ScheddError(refusal(str(error), self._version, self.bindings.version()))

    def ids(self, wanted: str, **options: Any) -> list[JobId]:
        """The ids of the ads that match. The shared ad of a whole cluster is given proc -1."""
        found = self.ask(wanted, IDS, **options)
        return [JobId(ad["ClusterId"], ad.get("ProcId", -1)) for ad in found]

    @property
    def longest_constraint(self) -> int | None:
        """None if there is no limit. This is the usual case, even with SEC_USE_LOW_DATA_MODE."""
        if Schedd._takes_long_queries is None and _is_in_low_data_mode(self._version):
            self.ids("true", limit=1)  # This raises if the schedd answers nothing at all.
            try:
                self.ids(f'"{"x" * _PACKET}" != ""', limit=1)
                Schedd._takes_long_queries = True
            except ScheddError:
                Schedd._takes_long_queries = False
        return _SHORT_CONSTRAINT if Schedd._takes_long_queries is False else None

    def pages(self, ids: Iterable[JobId], size: int) -> Iterator[str]:
        return constraint.pages(ids, size, self.longest_constraint)

    def jobs(
        self, ids: Collection[JobId], postponed: list[list[JobId]] | None = None
    ) -> dict[JobId, Job]:
        """Fetches these jobs, leaving out any that are not in the queue. See `fetch`."""
        lists = LongLists()

        def convert(ad: Any) -> tuple[JobId, Job]:
            job = lists.fit(self.reader.job(ad))
            return job.id, job

        return self.fetch(ids, self.reader.projection, convert, NEED_THE_WHOLE_AD, postponed)

    def fetch(
        self,
        ids: Collection[JobId],
        projection: Sequence[str],
        convert: Callable[[Any], tuple[JobId, T]],
        need_the_whole_ad: Collection[str] = (),
        postponed: list[list[JobId]] | None = None,
    ) -> dict[JobId, T]:
        """Fetches ads in a way that no ad can make slow, and converts each one.

        The projection is used only for ads in which the projected attributes are plain values. The
        others are fetched whole, because the schedd follows no references when it sends a whole ad.

        With `postponed`, only one page of long or whole ads is fetched. The rest go into that list.
        """
        found: dict[JobId, T] = {}

        def fetch_plain(wanted: Iterable[JobId], shorter_than: int | None) -> None:
            # The schedd applies the constraint and the projection to the same snapshot of an ad, so
            # an owner cannot add an expression between the check and the projection.
            simple = plain_values.values(projection, shorter_than)
            if need_the_whole_ad:
                simple += f" && !({plain_values.present(need_the_whole_ad)})"
            # The projection and its test are too long for one packet.
            for page in () if self.longest_constraint else self.pages(wanted, JOBS_PER_QUERY):
                plain_ads = self.ask(f"{page} && {simple}", projection)
                found.update(map(convert, _pop_each(plain_ads)))

        if not ids:
            # Send a query anyway, so that a schedd that is down is not reported as having answered.
            self.ids("true", limit=1)
        fetch_plain(ids, SHORT_AD)
        for index, some in enumerate(self.split_by_size(set(ids) - found.keys())):
            if index and postponed is not None:
                postponed.append(some)
                continue
            fetch_plain(some, None)
            for page in self.pages(set(some) - found.keys(), len(some)):
                found.update(map(convert, _pop_each(self.ask(page))))
        return found

    def whole_ads(self, ids: Iterable[JobId]) -> Iterator[Any]:
        for some in self.split_by_size(ids):
            for page in self.pages(some, len(some)):
                yield from _pop_each(self.ask(page))

    def split_by_size(self, ids: Iterable[JobId]) -> Iterator[list[JobId]]:
        """Yields the jobs that are in the queue, in lists whose whole ads take about 16 MB."""
        rest = sorted(job for page in self.pages(ids, JOBS_PER_QUERY) for job in self.ids(page))
        length, count = SHORT_AD, WHOLE_ADS_PER_QUERY
        while rest:
            longer = self._longer_than(length, rest) if min(count, len(rest)) > 1 else set()
            fitting = [job for job in rest if job not in longer]
            yield from (fitting[start : start + count] for start in range(0, len(fitting), count))
            rest, length, count = sorted(longer), length * 4, max(count // 4, 1)

    def _longer_than(self, length: int, ids: Sequence[JobId]) -> set[JobId]:
        """Those of the sorted jobs whose own ad, or whose cluster's ad, is longer than this."""
        clusters = f"ClusterId >= {ids[0].cluster} && ClusterId <= {ids[-1].cluster}"
        is_long, found = plain_values.ad_longer_than(length), set()
        for page in self.pages(ids, JOBS_PER_QUERY):
            wanted = f"((ProcId ?: -1) < 0 ? {clusters} : {page}) && {is_long}"
            found.update(self.ids(wanted, opts=self.bindings.QueryOpt.IncludeClusterAd))
        return {job for job in ids if job in found or JobId(job.cluster, -1) in found}

    def elsewhere(self) -> list[JobId]:
        if self.reader.alternate is None:
            return []
        all_plain = plain_values.values(expressions.references(self.reader.alternate))
        return self.ids(f"!{all_plain} || isString({self.reader.alternate})")


def _pop_each(found: list[Any]) -> Iterator[Any]:
    """Empties the list while yielding its ads, so that each ad is freed once it has been read."""
    while found:
        yield found.pop()


def unknown_attributes(admin: AdminExpressions) -> list[str]:
    """The attributes that --constraint names but that no job in the queue has."""
    schedd = Schedd(admin)
    names = schedd.reader.selection_attributes
    return [name for name in names if not schedd.ids(plain_values.present([name]), limit=1)]


def misspelt(admin: AdminExpressions, job: JobId) -> tuple[str, ...]:
    found = Schedd(admin).ask(constraint.covering([job]))
    return tuple(name for ad in found for name in ads.misspelt(Attributes(ad)))


def refusal(error: str, schedd_version: str, bindings_version: str) -> str:
    """Turns the bindings' error for a failed query into a message that says what to do."""
    cause = error.partition("errmsg=")[2].strip() or "it closed the connection"
    schedd_release = version_numbers(schedd_version)
    bindings_release = version_numbers(bindings_version)
    if "Directory name doesn't match" in cause and lacks_fs_fix(schedd_release):
        matching = _COMPATIBLE_BINDINGS[
            max(
                (s for s in _COMPATIBLE_BINDINGS if s <= schedd_release),
                default=min(_COMPATIBLE_BINDINGS),
            )
        ]
        return (
            f"The schedd refused the query ({cause}). "
            f"The htcondor bindings ({dotted(bindings_release)}) have the fix for "
            f"HTCONDOR-2026-0001 and the schedd ({dotted(schedd_release)}) does not, which breaks "
            "FS authentication. Upgrade HTCondor. Until then, use bindings without that fix: "
            f"install janitor again with BINDINGS={matching}, or in its environment run "
            f"`pip install 'htcondor=={matching}'`."
        )
    return (
        f"Cannot query the schedd ({cause}). See whether it is running, and whether `condor_q` "
        "works for this account."
    )
