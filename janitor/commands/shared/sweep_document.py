"""Builds a sweep's --json output. Users' scripts read these keys, so never rename or remove one."""

from typing import Any

from msgspec import Raw

from janitor.core import Amount, Claim, Estimate, Plan
from janitor.core.text import to_json
from janitor.core.units import iso_time
from janitor.rules.policy import Action
from janitor.sweep import Sweep

VERSION = 1
Document = dict[str, Any]


def _generation(claim: Claim) -> Document:
    return {
        "name": claim.name,
        "verdict": claim.verdict,
        "reason": claim.reason,
        "detail": claim.detail,
        "arrived": iso_time(claim.arrival),
        "bytes": claim.size,
        "files": claim.files,
        "rule": claim.rule,
        "origin": claim.origin,
    }


def amount(of: Amount) -> Document:
    return {"files": of.files, "bytes": of.size, "allocated_bytes": of.allocated}


def _estimate(estimate: Estimate) -> Document:
    return {"rule": estimate.rule} | amount(estimate.beyond_sweep)


def job(plan: Plan) -> Document:
    assessment = plan.assessment
    return {
        "id": str(plan.id),
        "owner": plan.owner,
        "state": plan.state,
        "spool": plan.path,
        "skipped": plan.skip.cause if plan.skip else None,
        "detail": plan.skip.detail if plan.skip else None,
        "rule": assessment.rule,
        "timestamps_only": assessment.timestamps_only,
        "bytes": plan.amount_going.size,
        "allocated_bytes": plan.amount_going.allocated,
        "remove": plan.paths_going,
        "generations": [_generation(claim) for claim in assessment.claims],
        "leftovers": _generation(assessment.leftovers) if assessment.leftovers else None,
        "remarks": assessment.remarks,
        "rules_off": [_estimate(estimate) for estimate in plan.estimates],
    }


def sweep(done: Sweep) -> Document:
    # Each job is encoded at once. Kept as dicts, 10,000 jobs would need more memory than the sweep.
    return streamed(done) | {"jobs": [Raw(to_json(job(plan))) for plan in done.plans]}


def streamed(done: Sweep) -> Document:
    """The document with "jobs" as an iterator, so `text.json_pieces` encodes one job at a time."""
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
        "freed_bytes": done.amount_freed.size,
        "freed_allocated_bytes": done.amount_freed.allocated,
        "purged": [entry.name for entry in done.ledger.purged],
        "notices": done.notices,
        "errors": done.ledger.errors + ([str(done.failure)] if done.failure else []),
    }
