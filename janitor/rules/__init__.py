"""The rules, which say which of a job's files may go. Each has one file or folder here."""

from janitor.core import Job, Kind
from janitor.rules import (
    core_dumps,
    dead_transfers,
    deleted_by_job,
    libvirt,
    orphans,
    series,
    vmware,
)
from janitor.rules.rule import Rule, Settings, State, Tables

# If two rules would take the same file, reports count it for the one that is listed first.
RULES = (
    vmware.RULE,
    libvirt.RULE,
    series.RULE,
    deleted_by_job.RULE,
    core_dumps.RULE,
    dead_transfers.RULE,
    orphans.RULE,
)


def optional() -> list[Rule]:
    """The rules that are off until the admin or a job's owner turns them on."""
    return [rule for rule in RULES if rule.defaults is not None]


def default_tables() -> dict[str, Settings]:
    return {rule.name: rule.defaults for rule in RULES if rule.defaults is not None}


def named(name: str) -> Rule | None:
    return next((rule for rule in RULES if rule.name == name), None)


def all_kinds() -> list[str]:
    return list(dict.fromkeys([*Kind, *(rule.kind for rule in RULES if rule.kind)]))


def orphans_are_taken(tables: Tables) -> bool:
    return any(rule.takes_orphans and rule.is_enabled(tables) for rule in RULES)


def any_optional_is_on(job: Job, tables: Tables) -> bool:
    """Whether an optional rule is on for this job, which is in the queue."""
    return any(
        rule.state_for(job, tables) is State.ON for rule in optional() if not rule.takes_orphans
    )
