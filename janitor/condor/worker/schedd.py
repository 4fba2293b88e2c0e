"""Queries to this machine's schedd."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

import classad2

from janitor.condor.messages import JOBS_PER_QUERY, PUBLISHED, AskJobs, Rules
from janitor.condor.worker import ads, constraint, expressions, named_files, plain_values, settings
from janitor.condor.worker.ad_cache import AdCache
from janitor.condor.worker.attributes import Attributes
from janitor.errors import ScheddError
from janitor.model import Job, JobId

IDS = ("ClusterId", "ProcId")
WHOLE_ADS_PER_QUERY = 2000
_NEED_THE_WHOLE_AD = ads.LIKELY_SLIPS | {named_files.CATALOGS}
# An older schedd may let an owner set OsUser to any account.
_VOUCHES_FOR_OS_USER = (25,)
# For each series of releases: the last that breaks no older schedd, and has a wheel.
_BINDINGS = {(24, 0): "24.0.21", (24, 12): "24.12.21", (25, 0): "25.0.11"}

cache = AdCache()


def address() -> tuple[str, str]:
    """From its address file alone: another machine's queue says nothing of this spool."""
    path = settings.setting("SCHEDD_ADDRESS_FILE")
    try:
        with open(path, encoding="utf-8", errors="replace") as stream:
            return stream.readline().strip(), stream.readline().strip()
    except OSError as error:
        raise ScheddError(
            f"Cannot find the schedd: {error.strerror}: {path or 'SCHEDD_ADDRESS_FILE'}. "
            "Start HTCondor on this machine, and see whether `condor_q` works."
        ) from error


def incarnation() -> int:
    """Changes when the schedd restarts, though its address may stay the same."""
    try:
        return os.stat(settings.setting("SCHEDD_ADDRESS_FILE")).st_mtime_ns
    except OSError:
        return 0


def reader_for(rules: Rules, schedd_version: str) -> ads.Reader:
    vouched = _numbers(schedd_version) >= _VOUCHES_FOR_OS_USER
    return _reader(rules, settings.setting("ALTERNATE_JOB_SPOOL"), vouched)


_reader = lru_cache(maxsize=1)(ads.Reader)


class Schedd:
    def __init__(self, rules: Rules) -> None:
        self.bindings = settings.bindings()
        location, self._version = address()
        self.reader = reader_for(rules, self._version)
        self.handle = self.bindings.Schedd(
            classad2.ClassAd({"MyAddress": location, "CondorVersion": self._version})
        )

    def ask(self, wanted: str, projection: Sequence[str] = (), **options: Any) -> list[Any]:
        """Project only on IDS, unless `wanted` makes sure that the attributes are plain."""
        try:
            found: list[Any] = self.handle.query(wanted, list(projection), **options)
        except self.bindings.HTCondorException as error:
            raise self.failure(error) from error
        return found

    def failure(self, error: Exception) -> ScheddError:
        return ScheddError(refusal(str(error), self._version, self.bindings.version()))

    def ids(self, wanted: str, **options: Any) -> list[JobId]:
        """A cluster's own ad has proc -1."""
        found = self.ask(wanted, IDS, **options)
        return [JobId(ad["ClusterId"], ad.get("ProcId", -1)) for ad in found]

    def jobs(
        self, ids: Collection[JobId], remember: bool, per_query: int = JOBS_PER_QUERY
    ) -> dict[JobId, Job]:
        """Ads that are plain come projected. The others come whole, which follows no reference."""
        reader = self.reader
        # The schedd tests and projects one snapshot, so no edit can come in between.
        needs_whole_ad = plain_values.present(_NEED_THE_WHOLE_AD)
        simple = f"{plain_values.values(reader.projection)} && !({needs_whole_ad})"
        jobs: dict[JobId, Job] = {}
        for page in constraint.pages(ids, per_query):
            for ad in _drained(self.ask(f"{page} && {simple}", reader.projection)):
                job = cache.job(reader, ad) if remember else reader.job(ad)
                jobs[job.id] = job
        for page in constraint.pages(set(ids) - jobs.keys(), WHOLE_ADS_PER_QUERY):
            jobs.update((job.id, job) for job in map(reader.job, _drained(self.ask(page))))
        return jobs

    def others(self, alternates: bool, published: bool) -> list[JobId]:
        """The jobs that may have an alternate root, and those with janitor's own attributes."""
        tests = [plain_values.defined(name) for name in PUBLISHED if published]
        if alternates and self.reader.alternate is not None:
            harmless = plain_values.values(expressions.references(self.reader.alternate))
            tests.append(f"!{harmless} || isString({self.reader.alternate})")
        return self.ids(" || ".join(tests)) if tests else []


def _drained(found: list[Any]) -> Iterator[Any]:
    """Each ad is freed as soon as it is read."""
    while found:
        yield found.pop()


def query(request: AskJobs) -> list[Job]:
    schedd = Schedd(request.rules)
    ids = {*request.ids, *schedd.others(request.with_alternates, request.with_published)}
    if not ids:
        schedd.ids("true", limit=1)  # An empty spool must not pass for an answer.
    return list(schedd.jobs(ids, request.remember, request.per_query).values())


def unknown_attributes(rules: Rules) -> list[str]:
    """Those that --constraint names and no job has."""
    schedd = Schedd(rules)
    names = schedd.reader.selects_by
    return [name for name in names if not schedd.ids(plain_values.present([name]), limit=1)]


def misspelt(rules: Rules, job: JobId) -> list[str]:
    found = Schedd(rules).ask(constraint.covering([job]))
    return [name for ad in found for name in ads.misspelt(Attributes(ad))]


def refusal(error: str, schedd_version: str, bindings_version: str) -> str:
    cause = error.partition("errmsg=")[2].strip() or "it closed the connection"
    theirs, ours = _numbers(schedd_version), _numbers(bindings_version)
    if "Directory name doesn't match" in cause and () < theirs < ours:
        matching = _BINDINGS[max((s for s in _BINDINGS if s <= theirs), default=min(_BINDINGS))]
        return (
            f"The schedd refused the query ({cause}). The htcondor bindings ({_dotted(ours)}) are "
            f"newer than the schedd ({_dotted(theirs)}), which breaks FS authentication. Install "
            f"janitor again with BINDINGS={matching}, or in its environment run "
            f"`pip install 'htcondor=={matching}'`."
        )
    return (
        f"Cannot query the schedd ({cause}). See whether it is running, "
        "and whether `condor_q` works for this account."
    )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", version)[:3]))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
