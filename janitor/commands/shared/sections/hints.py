"""Files that may be old checkpoints, and how their owner can let janitor remove them."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct, field

from janitor.commands.shared.output.layout import COMMAND
from janitor.commands.shared.output.result import TextOnly
from janitor.commands.shared.output.terminal import Cell, Page
from janitor.core import JobId
from janitor.core.text import plural
from janitor.core.units import human_size
from janitor.inventory.usage import Usage
from janitor.rules.hints.hint import LIST_COMMAND, Hint, Remedy

FEW_HINTS = 5


class JobHint(Struct, frozen=True):
    job: JobId
    pattern: str
    generations: int
    size: int = field(name="bytes")
    submit_line: str
    remedy: Remedy
    advice: str
    hint: TextOnly[Hint]

    @classmethod
    def of(cls, job: JobId, hint: Hint) -> Self:
        return cls(
            job,
            hint.pattern,
            hint.generations,
            hint.size,
            hint.submit_line,
            hint.remedy,
            hint.advice,
            hint,
        )


def find(usage: Usage) -> list[JobHint]:
    return [JobHint.of(job, hint) for job, hint in usage.inventory.hints().items()]


def write(page: Page, hints: Sequence[JobHint], most: int = 0) -> None:
    """With `most`, a table of that many jobs and what their owners can do. Else one sentence."""
    if not hints:
        return
    size = human_size(sum(hint.size for hint in hints))
    if not most:
        page.line(f"{size} may be old checkpoints. `janitor usage --by kind` says more.")
        return
    page.heading(f"Files that may be old checkpoints: {size} in {plural(len(hints), 'job')}")
    page.paragraph(
        "janitor keeps these files, because only the owner knows whether they are still needed. "
        "If the job can restart from any one of its checkpoints, the owner can let janitor remove "
        "the older ones with a line in the submit file. They are then lost as results too, which "
        "means that the owner does not get them when the job ends."
    )
    rows: list[list[Cell]] = [
        [str(h.job), human_size(h.size), f"{h.generations:,}", _remedy(h)] for h in hints[:most]
    ]
    if rest := hints[most:]:
        rows.append([f"({len(rest):,} more)", human_size(sum(h.size for h in rest)), "", ""])
    page.table(["job", ">could be freed", "?>checkpoints in all", "line for the submit file"], rows)
    if any(hint.remedy is Remedy.DROP_DELETED for hint in hints):
        page.line("+JanitorDropDeleted also removes a file that the job has only moved elsewhere.")
    if any(hint.remedy is Remedy.FILE_LIST for hint in hints):
        page.line(
            f"With +JanitorFileList, the job must run `{LIST_COMMAND}` before each checkpoint."
        )
    if any(each.hint.after_this_run for each in hints):
        page.paragraph(
            "A running job that never deletes its checkpoints sends them all again each time. "
            "+JanitorSeries then frees space only after the job is evicted. It is better if the "
            "job deletes its old checkpoints itself."
        )


def _remedy(found: JobHint) -> Cell:
    return (found.submit_line, COMMAND) if found.submit_line else f"none, because {found.advice}"
