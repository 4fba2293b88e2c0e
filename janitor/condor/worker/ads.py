"""Converting a job ad into a Job. A job's owner can give most attributes any type of value."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from janitor.condor.messages import AdminExpressions
from janitor.condor.worker import expressions, named_files, state
from janitor.condor.worker.attributes import Attributes
from janitor.condor.worker.expressions import holds, parse
from janitor.core import Job, Series, Status, pattern
from janitor.core.errors import ConfigError
from janitor.core.job import Instructions, Matches
from janitor.core.reasons import Cause, Skip
from janitor.core.text import as_file_name

# The attributes with which a job's owner gives instructions to janitor.
_OWNER_ATTRIBUTES = frozenset(
    """janitorskip janitorseries janitorkeep janitorpointers janitordropdeleted
    janitorfilelist""".split()  # noqa: SIM905 - shorter than a list
)
FILE_ATTRIBUTES = named_files.FILE_ATTRIBUTES
STATE_ATTRIBUTES = state.ATTRIBUTES | _OWNER_ATTRIBUTES
# Likely typing mistakes for the attributes above. A query cannot ask for attributes by wildcard, so
# a sweep notices a misspelt attribute only if the ad has one of the names listed here.
LIKELY_MISSPELLINGS = frozenset(
    """janitorserie janitorseris janitorsereis janitorpattern janitorpatterns janitorpointer
    janitorkeeps janitorkeeplast janitordropdelete janitordropdeletes janitordeleted janitor_skip
    janitor_series janitor_keep janitor_pointers janitor_drop_deleted janitorfiles janitorlist
    janitor_file_list""".split()  # noqa: SIM905 - shorter than a list
)
_MOST_MISSPELLINGS, _LONGEST_MISSPELLING = 20, 200
_TOO_COSTLY = "an expression in its ad is too costly to evaluate"


class Reader:
    def __init__(
        self, admin: AdminExpressions, alternate: str = "", trust_os_user: bool = True
    ) -> None:
        self._trust_os_user = trust_os_user
        self._limits_by = admin.limits_by
        self._policy = parse(admin.policy, "policy.constraint")
        self._selection = parse(admin.selection, "--constraint")
        self._series = [
            (parse(constraint, f"series[{index}].constraint"), series)
            for index, (constraint, series) in enumerate(admin.series)
        ]
        self._opt_in = [
            (parse(constraint, f"rules.{name}.constraint"), name)
            for name, constraint in admin.opt_in
        ]
        try:
            self.alternate = parse(alternate, "ALTERNATE_JOB_SPOOL") if alternate else None
        except ConfigError:
            self.alternate = None  # HTCondor too falls back to SPOOL.
        all_expressions = [self._policy, self._selection, self.alternate]
        all_expressions += [constraint for constraint, _ in (*self._series, *self._opt_in)]
        self._referenced_names = {
            word for each in all_expressions for word in expressions.references(each)
        }
        self._reads_the_clock = any(map(expressions.reads_the_clock, all_expressions))
        # If no expression needs evaluating, all ads have the same matches.
        self._constant_matches = (
            None if any(e is not None for e in all_expressions) else self._evaluate(None)
        )
        # The attributes that a query must ask the schedd for.
        self.projection = sorted(
            FILE_ATTRIBUTES | STATE_ATTRIBUTES | self._referenced_names | {admin.limits_by.lower()}
        )
        self.selection_attributes = expressions.job_attributes(self._selection)

    @property
    def names_pattern(self) -> str:
        """No other attribute can change a Job, unless that has `may_change`."""
        names = {*self.projection, *LIKELY_MISSPELLINGS, named_files.CATALOGS}
        beginnings = (rf"{prefix}\S*" for prefix in named_files.FILE_ATTRIBUTE_PREFIXES)
        return "|".join([*map(re.escape, sorted(names)), *beginnings])

    def _evaluate(self, ad: Any) -> Matches:
        root = None if self.alternate is None else expressions.result(self.alternate, ad)
        return Matches(
            holds(self._policy, ad),
            holds(self._selection, ad),
            root if type(root) is str else "",
            tuple(index for index, (rule, _) in enumerate(self._series) if holds(rule, ad)),
            tuple(name for rule, name in self._opt_in if not holds(rule, ad)),
        )

    def cluster_as_job(self, ad: Any) -> Job:
        """Makes a Job from a cluster's shared ad, to represent jobs that are not yet created."""
        ad["ProcId"] = -1
        ad["JobStatus"] = int(Status.IDLE)
        return self.job(ad)

    def job(self, ad: Any) -> Job:
        attributes = Attributes(ad)
        if not attributes.readable:
            attributes.reject(Cause.BAD_AD, "its ad cannot be read")
        elif self._referenced_names and not attributes.affordable(self._referenced_names):
            attributes.reject(Cause.BAD_AD, _TOO_COSTLY)
        found = Matches() if attributes.fault else self._constant_matches or self._evaluate(ad)
        job = state.read(attributes, self._trust_os_user)
        instructions = self._instructions(attributes, found)
        # The schedd finds the name in the same way when it judges a submission.
        counts_for = attributes.lenient(self._limits_by, "") or attributes.lenient("Owner", "")
        return replace(
            job,
            barred=attributes.fault or _reason_to_skip(attributes, found),
            counts_for="" if counts_for == job.owner else counts_for,
            instructions=replace(instructions, series=()) if attributes.fault else instructions,
            matches=found,
            may_change=self._reads_the_clock or attributes.has_computed(self._referenced_names),
        )

    def _instructions(self, attributes: Attributes, found: Matches) -> Instructions:
        if not found.series_tables and _OWNER_ATTRIBUTES.isdisjoint(attributes.values):
            return Instructions(misspelt=misspelt(attributes))
        own_patterns = [
            text.strip() for text in attributes.texts("JanitorSeries", Cause.BAD_SERIES)
        ]
        return Instructions(
            series=self._series_of_job(own_patterns, attributes, found),
            declares_series=any(own_patterns),
            drop_deleted=_drop_deleted(attributes),
            file_list=_file_list(attributes),
            misspelt=misspelt(attributes),
        )

    def _series_of_job(
        self, own_patterns: list[str], attributes: Attributes, found: Matches
    ) -> tuple[Series, ...]:
        """The job's checkpoint series: from JanitorSeries if set, or else from [[series]] tables.

        In both cases, JanitorKeep replaces `keep`, and JanitorPointers adds to `pointers`.
        """
        if any(own_patterns):
            bases = [Series(tuple(dict.fromkeys(own_patterns)))]
        else:
            bases = [self._series[index][1] for index in found.series_tables]
        declared = []
        for base in bases:
            listed = ",".join(attributes.texts("JanitorPointers", Cause.BAD_SERIES)).split(",")
            series = replace(
                base,
                keep=attributes.get("JanitorKeep", base.keep, Cause.BAD_SERIES),
                pointers=(*base.pointers, *(glob.strip() for glob in listed if glob.strip())),
            )
            if mistake := _mistake_in(series):
                attributes.reject(Cause.BAD_SERIES, f"in its ad, {mistake}")
            declared.append(series)
        return tuple(declared)


@lru_cache(maxsize=256)
def _mistake_in(series: Series) -> str:
    try:
        pattern.validate(series)
    except ValueError as error:
        return str(error)
    return ""


def _drop_deleted(attributes: Attributes) -> bool | None:
    value = attributes.value("JanitorDropDeleted")
    if value is None:
        return None
    return bool(value) if type(value) is int else attributes.get("JanitorDropDeleted", False)


def _file_list(attributes: Attributes) -> str:
    return as_file_name(attributes.get("JanitorFileList", "")).strip().removeprefix("./")


def _reason_to_skip(attributes: Attributes, found: Matches) -> Skip | None:
    """The reason to skip the job if its owner opted out or policy.constraint excludes it."""
    skip = attributes.value("JanitorSkip")
    if skip is not None and not (type(skip) in (bool, int) and not skip):
        return Skip(Cause.OPTED_OUT, "its owner set JanitorSkip")
    if not found.allowed:
        return Skip(Cause.CONSTRAINT, "it does not match policy.constraint")
    return None


def misspelt(attributes: Attributes) -> tuple[str, ...]:
    """The ad's attributes whose names look like typing mistakes for janitor's attributes."""
    names = (name[:_LONGEST_MISSPELLING] for name in attributes.names_as_written)
    return tuple(sorted(filter(_looks_like_ours, names))[:_MOST_MISSPELLINGS])


@lru_cache(maxsize=4096)
def _looks_like_ours(name: str) -> bool:
    lowered = name.lower()
    if lowered in STATE_ATTRIBUTES or lowered in FILE_ATTRIBUTES:
        return False
    return "janitor" in lowered or bool(get_close_matches(lowered, _OWNER_ATTRIBUTES, cutoff=0.85))
