"""Builds the output of --json. Users' scripts read these keys, so never rename or remove one."""

from collections.abc import Sequence

from janitor import rules
from janitor.commands.advise import Advice, by_hand
from janitor.commands.advise.levers import Lever
from janitor.commands.check import Finding
from janitor.commands.demo import Demo
from janitor.commands.explain import Explanation
from janitor.commands.shared import causes_document, limits_document, sweep_document
from janitor.commands.shared.pending import Pending
from janitor.commands.usage.message import Item
from janitor.config import Config, Mode
from janitor.core import Amount, JobId
from janitor.core.units import iso_time
from janitor.inventory.rows import By, Key, Row, Sort
from janitor.inventory.usage import Usage
from janitor.quarantine.purge import expiry
from janitor.quarantine.record import amount_of, names_of, unescape
from janitor.quarantine.restore import Restored
from janitor.quarantine.session import Ledger
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.checkpoints.file_list import FileList
from janitor.rules.checkpoints.hint import Hint
from janitor.spool.queue_log import QueueLogFile
from janitor.spool.roots import Volume
from janitor.sweep import Sweep

VERSION = sweep_document.VERSION
Document = sweep_document.Document


def sweep(done: Sweep) -> Document:
    return sweep_document.sweep(done)


def _amounts(row: Row) -> Document:
    return sweep_document.amount(row.amount) | {
        "directories": row.amount.directories,
        "reclaimable_bytes": row.going,
    }


def _row(row: Row, by: Sequence[Key]) -> Document:
    document = {"key": row.key} | _amounts(row)
    if len(by) > 1:
        document["keys"] = dict(zip(map(str, by), row.keys, strict=True))
    if By.JOB in by:
        since = iso_time(row.since) if row.since else None
        document |= {"owner": row.owner, "state": row.state, "since": since}
    return document


def _hint(job: JobId, hint: Hint) -> Document:
    return {
        "job": str(job),
        "pattern": hint.pattern,
        "generations": hint.generations,
        "bytes": hint.size,
        "submit_line": hint.submit_line,
        "remedy": hint.remedy,
        "advice": hint.advice,
    }


def usage(found: Usage, keys: Sequence[Key], top: int | None, sort: Sort = Sort.SIZE) -> Document:
    rows = found.inventory.rows(*keys, sort=sort)
    return {
        "version": VERSION,
        "by": ",".join(keys),
        "sort": sort,
        "rows": [_row(row, keys) for row in rows[:top]],
        "totals": _amounts(found.inventory.total()),
        "undeclared_series": [
            _hint(job, hint) for job, hint in list(found.inventory.hints().items())
        ],
        "limits": limits_document.allowances(found.allowances),
        **_measurement_details(found),
    }


def _measurement_details(found: Usage) -> Document:
    """The keys that `usage` and `advise` share: the data's source, the volumes and problems."""
    return {
        "source": found.survey.queue.source,
        "roots": [_volume(volume) for volume in found.volumes],
        "queue_log": _queue_log(found.queue_log),
        "reserves": [limits_document.reserve(each) for each in found.reserves],
        "unmeasured": [str(job) for job in sorted(found.inventory.unmeasured())],
        "notices": found.notices,
        "errors": found.errors,
    }


def _volume(volume: Volume) -> Document:
    return {
        "path": volume.root,
        "free_bytes": volume.free,
        "volume_bytes": volume.size,
        "free_inodes": volume.free_inodes,
        "volume_inodes": volume.inodes,
    }


def _queue_log(log: QueueLogFile) -> Document:
    own_volume = _volume(log.own_volume) if log.own_volume else None
    return {"path": log.path, "bytes": log.size, "own_volume": own_volume}


def note(items: Sequence[Item]) -> list[Document]:
    return [
        {
            "key": item.row.key,
            "why": item.why,
            "steps": causes_document.steps(item.steps),
        }
        for item in items
    ]


def pending(notices: Sequence[Pending]) -> list[Document]:
    return [
        {
            "remove_after": iso_time(each.date),
            "jobs": [{"job": str(job.id), "owner": job.owner} for job in each.jobs],
            "cancel": each.cancel,
        }
        for each in notices
    ]


def advice(found: Advice) -> Document:
    return {
        "version": VERSION,
        "levers": [_lever(lever) for lever in found.levers],
        "totals": {"bytes": found.total.size, "allocated_bytes": found.total.allocated},
        "wanted_bytes": found.wanted,
        "enough": None if found.wanted is None else found.is_enough,
        "held_by_ceiling": [
            {"job": str(job.id), "owner": job.owner, "bytes": size}
            for job, size in found.held_by_ceiling
        ],
        "pending": pending(found.pending),
        "left_out": [
            {"job": str(job.id), "owner": job.owner, "bytes": size, "why": why}
            for job, why, size in found.left_out
        ],
        "room_to_start": limits_document.room_to_start(found.volumes),
        "start": found.commands.start_schedd() or None,
        "by_hand": {
            "movable": [
                {
                    "path": path,
                    "bytes": share.amount.size,
                    "allocated_bytes": share.amount.allocated,
                }
                for path, share in found.movable.items()
            ],
            "never": list(by_hand.NEVER),
            "outside_bytes": found.outside,
            "repair": causes_document.steps(found.repair),
        },
        **causes_document.causes(found.causes),
        **_measurement_details(found.usage),
    }


def _lever(lever: Lever) -> Document:
    return {
        "key": lever.key,
        "bytes": lever.alone.size,
        "allocated_bytes": lever.alone.allocated,
        "added_bytes": lever.added.size,
        "added_allocated_bytes": lever.added.allocated,
        "jobs": len(lever.jobs),
        "owners": [{"owner": owner, "bytes": size} for owner, size in lever.largest_owners],
        "undo": lever.undo,
        "needs_schedd": lever.needs_schedd,
        "effect": " ".join([lever.effect, *lever.caveats]),
        "preview": lever.preview or None,
        "apply": lever.apply,
        "apply_as": lever.lines,
        "then": [step.command for step in lever.then],
        "inodes": lever.alone.inodes,
        "needs_room_bytes": lever.needs_room.size,
        "notes": [{"owner": owner, "command": command} for owner, command in lever.notes.items()],
    }


def explanation(found: Explanation, config: Config) -> Document:
    plan = found.plan
    return {
        "version": VERSION,
        **sweep_document.job(plan),
        "remedy": plan.skip.cause.remedy if plan.skip else None,
        "remove_after": iso_time(found.removal_date) if found.removal_date else None,
        "kinds": [_row(row, [By.KIND]) for row in found.kinds],
        "restart_bytes": found.restart_bytes,
        "restart_bytes_after_sweep": found.restart_bytes_after_sweep,
        "starts_from_scratch": found.fresh_starts,
        "undeclared_series": [_hint(plan.id, found.hint)] if found.hint else [],
        "quarantine": [_entry(entry, config) for entry in found.held],
        "runs": [
            {
                "host": run.host,
                "started": iso_time(run.started),
                "seconds": None if run.ended is None else run.ended - run.started,
                "suspensions": run.suspensions,
                "suspended_seconds": run.suspended_seconds,
                "ending": run.ending,
                "detail": run.detail,
            }
            for run in found.runs
        ],
        "runs_problem": found.runs_problem or None,
        "event_log_remarks": found.event_log_remarks,
        "uploads": [
            {
                "arrived": iso_time(upload.arrived),
                "bytes": upload.size,
                "names": upload.names,
                "blurred": upload.may_be_several,
            }
            for upload in found.uploads
        ],
        **{
            f"{rule.name.replace('-', '_')}_abstains": found.why_not_judged.get(rule.name) or None
            for rule in rules.RULES
            if rule.why_not_judged
        },
        "remarks": found.remarks,
        "file_list": _file_list(found.file_list) if found.file_list else None,
        "ceiling_warnings": found.ceiling_warnings,
        "source": found.source,
        "notices": found.notices,
        "errors": found.errors,
    }


def _file_list(found: FileList) -> Document:
    return {
        "name": found.name,
        "arrived": None if found.arrived is None else iso_time(found.arrived),
        "paths": found.paths,
        "problem": found.problem or None,
        "listed": sorted(entry.name for entry in found.listed),
        "not_listed": sorted(entry.name for entry in found.unlisted),
    }


def _entry(entry: QuarantineEntry, config: Config) -> Document:
    return {
        "entry": entry.name,
        "job": str(entry.record.job),
        "owner": entry.record.owner,
        "path": entry.path,
        "quarantined": iso_time(entry.record.time),
        "expires": None if entry.damage else iso_time(expiry(entry, config.quarantine)),
        "unfinished": entry.unfinished,
        "damage": entry.damage or None,
        "origin": entry.record.origin,
        **sweep_document.amount(entry.amount),
        "generations": entry.generations,
    }


def _names(entry: QuarantineEntry) -> Document:
    return {
        "names": [
            {
                "name": unescape(item.name),
                "generation": unescape(item.generation),
                "rule": item.rule or None,
                **sweep_document.amount(amount_of([item])),
            }
            for item in entry.items
        ]
    }


def held(entries: Sequence[QuarantineEntry], config: Config, with_names: bool = False) -> Document:
    return {
        "version": VERSION,
        "entries": [_entry(e, config) | (_names(e) if with_names else {}) for e in entries],
        "totals": {
            "entries": len(entries),
            **sweep_document.amount(Amount.sum(entry.amount for entry in entries)),
        },
    }


def purged(
    ledger: Ledger, spared: Sequence[QuarantineEntry], mode: Mode, config: Config
) -> Document:
    return held(ledger.purged, config) | {
        "mode": mode,
        "damaged": [_entry(entry, config) for entry in spared],
        "notices": ledger.notices,
        "errors": ledger.errors,
    }


def restored(done: Restored, job: JobId) -> Document:
    return {
        "version": VERSION,
        "job": str(job),
        "target": done.target,
        "restored": names_of(done.items),
        "copied": done.copied,
        **sweep_document.amount(done.amount),
        "errors": done.errors,
    }


def findings(found: Sequence[Finding]) -> Document:
    return {
        "version": VERSION,
        "ok": not any(finding.code for finding in found),
        "checks": [{"name": f.name, "status": f.status, "detail": f.detail} for f in found],
    }


def demo(done: Demo) -> Document:
    other_case = {"deleted_by_job": demo(done.deleted_by_job)} if done.deleted_by_job else {}
    return sweep(done.dry_run) | {
        "commit": sweep(done.commit),
        "restore": restored(done.restored, done.commit.plans[0].id),
        "identical": done.identical,
        **other_case,
    }
