"""One look at the queue and the spool, from which sweeps and reports are made."""

from janitor.survey.examination import ORPHAN
from janitor.survey.findings import Observer, Survey, account_name, owner_on_disk
from janitor.survey.taking import all_roots, main_root, take, take_for_report, take_without_schedd

__all__ = [
    "ORPHAN",
    "Observer",
    "Survey",
    "account_name",
    "all_roots",
    "main_root",
    "owner_on_disk",
    "take",
    "take_for_report",
    "take_without_schedd",
]
