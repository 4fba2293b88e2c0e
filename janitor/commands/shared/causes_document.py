"""The parts of --json about causes other than a job's files. Never rename or remove a key."""

from collections.abc import Sequence

from janitor.commands.shared import sweep_document
from janitor.commands.shared.causes import Causes
from janitor.commands.shared.commands import Step
from janitor.commands.shared.outside_spool import Outside
from janitor.commands.shared.sweep_document import Document
from janitor.condor.messages import LogDamage
from janitor.inventory.survey.lost_log import LostLog


def causes(found: Causes) -> Document:
    paths = [(row, paths) for paths in found.paths for row in paths.members]
    return {
        "paths": [
            {"path": row.key, "kind": alike.kind, "directories": row.amount.directories}
            | sweep_document.amount(row.amount)
            for row, alike in sorted(paths, key=lambda pair: -pair[0].amount.size)
        ],
        "filled_from_outside": [_outside(each) for each in found.outside],
        "log_damage": _damage(found.log_damage) if found.log_damage else None,
        "lost_log": _lost(found.lost_log, found.rescue) if found.lost_log else None,
    }


def steps(found: Sequence[Step]) -> list[Document]:
    return [{"purpose": step.purpose, "command": step.command or None} for step in found]


def _lost(found: LostLog, rescue: list[Step]) -> Document:
    return {"path": found.path, "detail": found.summary, "rescue": steps(rescue)}


def _outside(found: Outside) -> Document:
    return {
        "path": found.volume.root,
        "allocated_bytes": found.amount.allocated,
        "inodes": found.amount.files,
        "likely_causes": [
            {
                "path": suspect.path,
                "setting": suspect.known.setting if suspect.known else None,
                "allocated_bytes": suspect.amount.allocated,
                "inodes": suspect.amount.files,
                "complete": suspect.is_complete,
                "deleted_but_open_in_pid": suspect.deleted.pid if suspect.deleted else None,
            }
            for suspect in found.suspects
        ],
    }


def _damage(found: LogDamage) -> Document:
    return {
        "path": found.path,
        "detail": found.summary,
        "refused": found.is_refused,
        "bad_lines": found.count,
        "lines": [{"line": number, "text": text} for number, text in found.lines.items()],
    }
