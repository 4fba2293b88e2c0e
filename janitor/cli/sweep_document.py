"""A sweep as JSON. Keys are a public contract: add, but never rename or remove."""

from typing import Any

from msgspec import Raw

from janitor.config import Action
from janitor.model import Amount, Estimate, Generation, JobPlan
from janitor.sweep import Sweep
from janitor.text import to_json
from janitor.units import iso_time

VERSION = 1
Document = dict[str, Any]


def _generation(group: Generation) -> Document:
    return {
        "name": group.name,
        "verdict": group.verdict,
        "reason": group.reason,
        "detail": group.detail,
        "arrived": iso_time(group.arrival),
        "bytes": group.size,
        "files": group.files,
        "rule": group.rule,
        "origin": group.origin,
    }


def amount(of: Amount) -> Document:
    return {"files": of.files, "bytes": of.size, "allocated_bytes": of.allocated}


def _estimate(estimate: Estimate) -> Document:
    return {"rule": estimate.rule} | amount(estimate.beyond_sweep)


def job(plan: JobPlan) -> Document:
    assessment = plan.assessment
    return {
        "id": str(plan.id),
        "owner": plan.owner,
        "state": plan.state,
        "spool": plan.path,
        "skipped": plan.skip.cause if plan.skip else None,
        "detail": plan.skip.detail if plan.skip else None,
        "rule": assessment.kind,
        "timestamps_only": assessment.timestamps_only,
        "bytes": plan.gain,
        "allocated_bytes": plan.amount.allocated,
        "remove": plan.remove,
        "generations": [_generation(group) for group in assessment.generations],
        "leftovers": _generation(assessment.leftovers) if assessment.leftovers else None,
        "remarks": assessment.remarks,
        "rules_off": [_estimate(estimate) for estimate in plan.estimates],
    }


def sweep(done: Sweep) -> Document:
    # Encoded one by one: as dicts, 10,000 jobs take more memory than the sweep itself.
    return streamed(done) | {"jobs": [Raw(to_json(job(plan))) for plan in done.plans]}


def streamed(done: Sweep) -> Document:
    """For `text.json_pieces`, which never has more than one job's text in memory."""
    quarantined, deleted = done.amount(Action.QUARANTINE), done.amount(Action.DELETE)
    return {
        "version": VERSION,
        "mode": done.mode,
        "action": done.action,
        "sweep": done.id,
        "jobs": map(job, done.plans),
        "totals": {"jobs": len(done.swept)} | amount(quarantined + deleted),
        "rules": [
            {"rule": rule, "action": action} | amount(taken)
            for (rule, action), taken in done.by_rule.items()
        ],
        "rules_off": [_estimate(estimate) for estimate in done.estimates],
        "quarantined_bytes": quarantined.size,
        "freed_bytes": done.freed,
        "freed_allocated_bytes": done.amount_freed.allocated,
        "purged": [holding.name for holding in done.ledger.purged],
        "notices": done.notices,
        "errors": done.ledger.errors + ([str(done.failure)] if done.failure else []),
    }
