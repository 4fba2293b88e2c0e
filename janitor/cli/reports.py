"""Checks, for people; and the other reports under their released names."""

from collections.abc import Sequence

from janitor.check import Finding
from janitor.cli import usage_report
from janitor.cli.quarantine_report import held, holdings, purged, restored
from janitor.cli.terminal import Page
from janitor.cli.usage_report import DEFAULT_TOP, FEW_HINTS, hint, shares
from janitor.usage import By, Usage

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


def usage(page: Page, found: Usage, by: By, top: int | None) -> None:
    usage_report.write(page, found, by, top)


def findings(page: Page, found: Sequence[Finding]) -> None:
    marks = {"ok": ("ok", "green"), "warning": ("warning", "yellow"), "failed": ("FAILED", "red")}
    page.table(["", "", ""], ([marks[f.status], f.name, f.detail] for f in found))
