"""Turning the rules' verdicts into a plan for each job. Start with `planner`.

Nothing here reads the disk, the schedd or the clock by itself, so a dry run and a commit get the
same plan from the same evidence.
"""

from janitor.model import leave_alone
from janitor.plan.planner import decide
from janitor.plan.sweep_limit import ranked, within_limit

__all__ = ["decide", "leave_alone", "ranked", "within_limit"]
