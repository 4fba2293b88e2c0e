"""The text report of `janitor check`."""

from collections.abc import Sequence

from janitor.commands.check import Finding
from janitor.commands.shared.terminal import Page


def findings(page: Page, found: Sequence[Finding]) -> None:
    marks = {"ok": ("ok", "green"), "warning": ("warning", "yellow"), "failed": ("FAILED", "red")}
    page.table(["", "", ""], ([marks[f.status], f.name, f.detail] for f in found))
