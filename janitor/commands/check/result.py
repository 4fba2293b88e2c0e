"""The result of `janitor check`, and its text."""

from typing import Self

from msgspec import Struct

from janitor.commands.check.finding import Finding
from janitor.commands.shared.output.result import Result
from janitor.commands.shared.output.terminal import Page

_MARKS = {"ok": ("ok", "green"), "warning": ("warning", "yellow"), "failed": ("FAILED", "red")}


class Check(Struct, frozen=True):
    name: str
    status: str
    detail: str


class Checked(Result, frozen=True):
    ok: bool
    checks: list[Check]

    @classmethod
    def of(cls, findings: list[Finding]) -> Self:
        code = max(finding.code for finding in findings)
        return cls(not code, [Check(f.name, f.status, f.detail) for f in findings], exit_code=code)


def write(page: Page, checked: Checked) -> None:
    page.table(["", "", ""], ([_MARKS[c.status], c.name, c.detail] for c in checked.checks))
