"""The first step of every command: find the jobs' directories, and ask the queue about them.

A survey opens no job's directory. It hands each one to the walk as a `Subject`.
"""

from janitor.inventory.survey.findings import Survey
from janitor.inventory.survey.scope import Scope
from janitor.inventory.survey.taking import all_roots, main_root, take

__all__ = ["Scope", "Survey", "all_roots", "main_root", "take"]
