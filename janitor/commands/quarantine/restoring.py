"""The result of `janitor quarantine restore`, and its text."""

from typing import Self

from janitor.commands.shared.output.result import FilesAndSpace, Result, TextOnly, partial_if
from janitor.commands.shared.output.terminal import Page
from janitor.core import JobId, Origin
from janitor.core.text import plural
from janitor.core.units import human_size
from janitor.quarantine.record import names_of
from janitor.quarantine.restore import Restored
from janitor.quarantine.store import is_vmx


class Restoration(Result, frozen=True):
    job: JobId
    target: str
    restored: list[str]
    copied: bool
    amount: FilesAndSpace
    errors: list[str]
    origins: TextOnly[set[Origin]]
    at_home: TextOnly[bool]  # The files went back to where they came from.

    @classmethod
    def of(cls, done: Restored, job: JobId, at_home: bool) -> Self:
        return cls(
            job=job,
            target=done.target,
            restored=names_of(done.items),
            copied=done.copied,
            amount=done.amount,
            errors=done.errors,
            origins=done.origins,
            at_home=at_home,
            exit_code=partial_if(done.errors),
        )


def write(page: Page, done: Restoration) -> None:
    what = f"{plural(done.amount.files, 'file')} ({human_size(done.amount.size)})"
    page.line((f"{'Copied' if done.copied else 'Restored'} {what} to {done.target}.", "bold"))
    if done.copied:
        why = "That directory is on another file system"
        if done.at_home:
            why = "The job may end before it starts again"
        page.line(f"{why}, so the quarantine also keeps the files until they expire.")
    if done.at_home:
        page.line("janitor will not remove these files again.")
        _what_happens_next(page, done)


def _what_happens_next(page: Page, done: Restoration) -> None:
    if Origin.DIRECTORY in done.origins:
        page.line("The job gets them at its next start.")
    if Origin.TRANSFER in done.origins:
        page.line(
            "The files of the unfinished upload are back in the job's .tmp directory, and may be "
            "incomplete. If the owner needs them, copy them before the job starts or ends."
        )
    if done.origins & {Origin.LEVEL, Origin.CLUSTER}:
        page.line(
            "The job was not in the queue when janitor removed these files. Unless it is back, "
            "condor_preen will delete them. So copy them now if the owner needs them."
        )
    if Origin.DIRECTORY in done.origins and any(map(is_vmx, done.restored)):
        page.line(
            "HTCondor resumes a VMware job from the first .vmx file that it finds. That may now be "
            "one of the restored files."
        )
