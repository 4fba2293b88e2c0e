"""The first step of every command: find the jobs' directories, and ask the queue about them.

A survey opens no job's directory. It hands each one to the walk as a `Subject`.
"""

from janitor.spool.owners import owner_on_disk
from janitor.survey.findings import Survey
from janitor.survey.scope import Scope
from janitor.survey.taking import all_roots, main_root, take, take_for_report, take_without_schedd
from janitor.walk.reading import Observer
from janitor.walk.subject import ORPHAN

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
