"""The first step of every command: find the jobs' directories, and ask the queue about them.

It drops from the inventory what has changed, and hands each unread job to the walk as a `Subject`.
"""

from janitor.inventory.survey.findings import Survey
from janitor.inventory.survey.scope import Scope
from janitor.inventory.survey.taking import Purpose, all_roots, main_root, take

__all__ = ["Purpose", "Scope", "Survey", "all_roots", "main_root", "take"]
