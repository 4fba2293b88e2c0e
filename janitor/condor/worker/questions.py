"""Everything that janitor can ask its child process, as in `child.ask(questions.site(...), 60)`.

The parent imports this module, and must not load the bindings. So each function imports what it
needs in its body, which runs only in the child.
"""

import gc
import os

from msgspec.structs import replace

from janitor.condor.calls import Question, QuestionWithoutConfiguration
from janitor.condor.job_table import ClusterTable, JobTable, Page
from janitor.condor.messages import (
    PUBLISHED_ATTRIBUTES,
    AdminExpressions,
    CeilingTrial,
    Conflict,
    Edit,
    History,
    IdlePolicy,
    LimitsInSchedd,
    LogCondition,
    LogDamage,
    SiteAndSchedd,
    Waiting,
)
from janitor.condor.versions import Version, version_numbers
from janitor.core import Job, JobId
from janitor.core.queue_log import RunningSchedd


@QuestionWithoutConfiguration
def check_expressions(admin: AdminExpressions) -> None:
    from janitor.condor.worker import ads

    ads.Reader(admin)


@QuestionWithoutConfiguration
def jobs_in_file(admin: AdminExpressions, path: bytes) -> JobTable:
    from janitor.condor.worker import adsfile

    return JobTable.of(adsfile.read(os.fsdecode(path), admin))


@QuestionWithoutConfiguration
def history(job: Job) -> History:
    """The child gives up root for good."""
    from janitor.condor.worker import eventlog

    return History(*eventlog.history(job))


# Questions about HTCondor's configuration.


@Question
def site(admin: AdminExpressions) -> SiteAndSchedd:
    from janitor.condor.worker import ads, choosing_bindings, schedd, settings

    ads.Reader(admin)  # A mistake in the expressions is the first error to report.
    gc.collect(0)
    found = settings.site()
    # No job that --constraint applies to is taken from the inventory.
    reader = ads.Reader(replace(admin, selection="true"), found.alternate_job_spool)
    found = replace(found, attributes_read=reader.names_pattern)
    # The parent starts a new child once it sees another stamp, even if the schedd has only just
    # come up. That child can choose the right bindings.
    stamp = 0 if choosing_bindings.admit_guess() else schedd.start_stamp()
    return SiteAndSchedd(found, settings.setting("SCHEDD_ADDRESS_FILE"), stamp)


@Question
def settings(names: list[str]) -> dict[str, str]:
    from janitor.condor.worker import settings

    return settings.several(names)


@Question
def key_for(name: str) -> str:
    from janitor.condor.worker import settings

    return settings.key_for(name)


@Question
def removal_policies() -> dict[str, str]:
    from janitor.condor.worker import settings, site_policies

    return dict(site_policies.texts_for("remove", settings.value_of))


@Question
def schedd_version() -> Version:
    from janitor.condor.worker import schedd

    return version_numbers(schedd.address()[1])


@Question
def ceiling_trial() -> CeilingTrial:
    from janitor.condor.worker import ceiling

    return ceiling.trial()


# Questions for the schedd.


@Question
def jobs(admin: AdminExpressions, ids: list[JobId]) -> JobTable:
    from janitor.condor.worker import schedd

    return JobTable.of(schedd.Schedd(admin).jobs(ids).values())


@Question
def page_of_jobs(admin: AdminExpressions, ids: list[JobId]) -> Page:
    from janitor.condor.worker import schedd

    postponed: list[list[JobId]] = []
    return Page(JobTable.of(schedd.Schedd(admin).jobs(ids, postponed).values()), postponed)


@Question
def elsewhere(admin: AdminExpressions) -> list[JobId]:
    from janitor.condor.worker import schedd

    return schedd.Schedd(admin).elsewhere()


@Question
def with_published_attributes(admin: AdminExpressions) -> list[JobId]:
    from janitor.condor.worker import plain_values, schedd

    return schedd.Schedd(admin).ids(" || ".join(map(plain_values.defined, PUBLISHED_ATTRIBUTES)))


@Question
def live_clusters(admin: AdminExpressions, clusters: list[int]) -> ClusterTable:
    from janitor.condor.worker import live_clusters

    return live_clusters.find(admin, clusters)


@Question
def unknown_attributes(admin: AdminExpressions) -> list[str]:
    from janitor.condor.worker import schedd

    return schedd.unknown_attributes(admin)


@Question
def misspelt(admin: AdminExpressions, job: JobId) -> tuple[str, ...]:
    from janitor.condor.worker import schedd

    return schedd.misspelt(admin, job)


@Question
def matching(constraints: list[str]) -> list[list[JobId]]:
    from janitor.condor.worker import any_attribute

    return any_attribute.matching(constraints)


@Question
def values(ids: list[JobId], names: list[str]) -> list[tuple[JobId, list[str]]]:
    from janitor.condor.worker import any_attribute

    return any_attribute.values(ids, names)


@Question
def attribute_names(ids: list[JobId]) -> list[str]:
    from janitor.condor.worker import any_attribute

    return any_attribute.names(ids)


@Question
def publish(admin: AdminExpressions, changes: list[Edit]) -> None:
    from janitor.condor.worker import edits

    edits.publish(admin, changes)


@Question
def other_host() -> str:
    from janitor.condor.worker import failover

    return failover.other_host()


@Question
def running_schedd() -> RunningSchedd:
    from janitor.condor.worker import schedd

    return schedd.running()


@Question
def limits_in_schedd() -> LimitsInSchedd:
    from janitor.condor.worker import limits

    return limits.in_schedd()


@Question
def waiting(among: str) -> Waiting:
    from janitor.condor.worker import limits

    return limits.waiting(among)


@Question
def not_yet_running(test: str) -> list[JobId]:
    from janitor.condor.worker import limits

    return limits.not_yet_running(test)


@Question
def idle_policy(within: int, ids: list[JobId]) -> IdlePolicy | None:
    from janitor.condor.worker import limits

    return limits.idle_policy(within, ids)


@Question
def conflicts_with_ceiling(
    admin: AdminExpressions, sizes: list[tuple[JobId, int]]
) -> list[tuple[JobId, list[Conflict]]]:
    from janitor.condor.worker import ceiling

    return ceiling.conflicts_of_jobs(admin, dict(sizes))


# Questions for the queue's log.


@Question
def logged_extra_ids(admin: AdminExpressions) -> list[JobId]:
    """It reads the log again if that has changed. The pages then all come from this version."""
    from janitor.condor.worker import logged_queue

    return logged_queue.latest(admin).extra_ids()


@Question
def logged_page_of_jobs(admin: AdminExpressions, ids: list[JobId]) -> Page:
    from janitor.condor.worker import logged_queue

    return logged_queue.as_last_read(admin).page(ids)


@Question
def logged_unknown_attributes(admin: AdminExpressions) -> list[str]:
    from janitor.condor.worker import logged_queue

    return logged_queue.as_last_read(admin).unknown_attributes()


@Question
def logged_live_clusters(admin: AdminExpressions, clusters: list[int]) -> ClusterTable:
    from janitor.condor.worker import logged_queue

    return logged_queue.latest(admin).live_clusters(clusters)


@Question
def log_condition(admin: AdminExpressions) -> LogCondition:
    from janitor.condor.worker import logged_queue

    return logged_queue.as_last_read(admin).condition()


@Question
def logged_matching(constraints: list[str]) -> list[list[JobId]]:
    from janitor.condor.worker import any_attribute

    return any_attribute.logged_matching(constraints)


@Question
def logged_values(ids: list[JobId], names: list[str]) -> list[tuple[JobId, list[str]]]:
    from janitor.condor.worker import any_attribute

    return any_attribute.logged_values(ids, names)


@Question
def logged_attribute_names() -> list[str]:
    from janitor.condor.worker import any_attribute

    return any_attribute.logged_names()


@Question
def log_damage() -> LogDamage | None:
    from janitor.condor.worker import log_damage

    return log_damage.find()
