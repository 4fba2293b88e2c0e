"""The first step of every command: find the jobs' directories, and ask the queue about them.

A survey opens no job's directory. It hands each one to the walk as a `Subject`.
"""

from janitor.inventory.reading import Observer
from janitor.inventory.subject import ORPHAN
from janitor.inventory.survey.findings import Survey
from janitor.inventory.survey.scope import Scope
from janitor.inventory.survey.taking import (
    all_roots,
    main_root,
    take,
    take_for_report,
    take_without_schedd,
)
from janitor.spool.owners import owner_on_disk

__all__ = [
    "ORPHAN",
    "Observer",
    "Scope",
    "Survey",
    "all_roots",
    "main_root",
    "owner_on_disk",
    "take",
    "take_for_report",
    "take_without_schedd",
]
