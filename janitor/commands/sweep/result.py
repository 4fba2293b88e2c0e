"""Runs one sweep, and makes its result."""

from pathlib import Path
from typing import Annotated, Self

from msgspec import Struct, field

from janitor import sweep
from janitor.commands.shared import working
from janitor.commands.shared.output.result import FilesAndSpace, Result, TextOnly, each, figures
from janitor.commands.shared.sections.plans import JobPlan, RuleOff
from janitor.condor.without_schedd import FixedQueue, read_ads
from janitor.config import Config, Mode
from janitor.core import Amount, Plan
from janitor.inventory import shared_copy
from janitor.inventory.survey import Scope
from janitor.rules.policy import Action
from janitor.sweep import Sweep


class Totals(Struct, frozen=True):
    jobs: int
    going: FilesAndSpace


class OfRule(Struct, frozen=True):
    rule: str
    action: Action
    going: FilesAndSpace


class Swept(Result, frozen=True):
    mode: Mode
    action: Action
    id: str = field(name="sweep")
    plans: Annotated[list[Plan], each(JobPlan.of)] = field(name="jobs")
    totals: Totals
    rules: list[OfRule]
    rules_off: list[RuleOff]
    quarantined_bytes: int
    freed: Annotated[Amount, figures("bytes", "allocated_bytes", prefix="freed_")]
    purged: list[str]
    notices: list[str]
    errors: list[str]
    outcome: TextOnly[Sweep]
    config: TextOnly[Config]

    @classmethod
    def of(cls, done: Sweep, config: Config) -> Self:
        rules = [OfRule(rule, action, going) for (rule, action), going in done.by_rule.items()]
        return cls(
            mode=done.mode,
            action=done.action,
            id=done.id,
            plans=done.plans,
            totals=Totals(len(done.swept), done.amount_going),
            rules=rules,
            rules_off=[RuleOff.of(estimate) for estimate in done.estimates],
            quarantined_bytes=done.amount(Action.QUARANTINE).size,
            freed=done.amount_freed,
            purged=[entry.name for entry in done.ledger.purged],
            notices=done.notices,
            errors=done.ledger.errors + ([str(done.failure)] if done.failure else []),
            outcome=done,
            config=config,
            exit_code=done.exit_code,
        )


def run(
    config: Config,
    mode: Mode,
    scope: Scope,
    constraint: str | None,
    copy: tuple[Path, Path] | None,
    verbose: bool,
) -> Sweep:
    """`copy` is a copy of a spool and a file of ads, which then stand in for the schedd."""
    if copy:
        spool, ads = copy
        with working.controlled(verbose) as control:
            jobs = read_ads(ads, config, control, working.expression(constraint))
            return sweep.run(config, FixedQueue(spool, jobs), control, mode, scope)
    with working.with_schedd(config, constraint, verbose) as (queue, control):
        if mode is Mode.COMMIT:
            # These are slow to import, so that is done while the child process starts.
            from janitor.core import logs  # noqa: F401 - the audit log uses it
            from janitor.service.metrics import export
        done = sweep.run(config, queue, control, mode, scope, inventory=shared_copy.load(config))
    if mode is Mode.COMMIT:
        export(done, config)
    return done
