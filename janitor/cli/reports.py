"""Kept only for release 1.0.0. Each report now has a module of its own."""

from janitor.cli.check_report import findings
from janitor.cli.quarantine_report import held, holdings, purged, restored
from janitor.cli.usage_report import DEFAULT_TOP, FEW_HINTS, hint, shares
from janitor.cli.usage_report import write as usage

__all__ = [
    "DEFAULT_TOP",
    "FEW_HINTS",
    "findings",
    "held",
    "hint",
    "holdings",
    "purged",
    "restored",
    "shares",
    "usage",
]
