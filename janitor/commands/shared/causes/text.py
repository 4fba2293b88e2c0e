"""The parts of `usage` and `advise` that name a cause other than a job's files."""

from collections.abc import Iterator
from itertools import islice

from janitor.commands.shared.causes.known_paths import about_unknown
from janitor.commands.shared.causes.outside_spool import Outside, Suspect
from janitor.commands.shared.causes.result import Causes, worth_explaining
from janitor.commands.shared.lines.shell import Step
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections.largest import ranked
from janitor.core import Amount, Kind
from janitor.core.text import first_few, plural, shell_word
from janitor.core.units import human_size, human_space
from janitor.inventory.rows import Sort
from janitor.inventory.usage import Usage
from janitor.spool.processes import DeletedFile

FEW_PATHS = 3
Explanation = tuple[str, list[Step]]  # A heading, and what stands under it.


def headlines(page: Page, causes: Causes, with_damage: bool = True) -> None:
    if causes.lost_log:
        page.gap()
        page.line((causes.lost_log.detail, "bold red"))
        page.steps(causes.lost_log.rescue)
        page.gap()
    if causes.log_damage and with_damage:
        page.line((f"{causes.log_damage.summary} `janitor advise` shows how to repair it.", "red"))
    for outside in causes.outside:
        cause = f" The likely cause is {name(outside.cause)}." if outside.cause else ""
        verb = "use up the inodes on" if outside.volume.is_short_of_inodes else "fill"
        page.line(
            (
                f"Files outside the spool {verb} the volume that holds {outside.volume.root}",
                "yellow",
            ),
            f". They amount to {_scarce_part(outside.amount, outside)}.{cause}",
        )


def name(suspect: Suspect) -> str:
    return (
        f"{suspect.path}, which was deleted but is still open" if suspect.deleted else suspect.path
    )


def _scarce_part(amount: Amount, outside: Outside) -> str:
    if outside.volume.is_short_of_inodes:
        return f"{amount.files:,} files and directories"
    return human_size(amount.allocated)


def explanations(page: Page, found: Usage, causes: Causes, sort: Sort) -> None:
    for heading, steps in islice(explained(found, causes, sort), FEW_PATHS):
        page.heading(heading)
        page.steps(steps)


def explained(found: Usage, causes: Causes, sort: Sort) -> Iterator[Explanation]:
    for outside in causes.outside:
        yield from of_outside(outside, causes)
    least = worth_explaining(found, sort)
    for paths in ranked([*causes.paths, *causes.cluster_files], sort):
        amount = paths.row.amount
        if sort.of(amount) >= least and paths.kind not in (Kind.QUARANTINE, Kind.RESERVE):
            names = first_few([row.key for row in paths.members], 1)
            size = human_space(amount) if sort is Sort.SIZE else f"{amount.inodes:,} inodes"
            yield f"{names}: {size}", paths.steps


def of_outside(outside: Outside, causes: Causes) -> Iterator[Explanation]:
    if not outside.cause:
        yield _how_to_search(outside)
    for suspect in outside.suspects:
        yield _heading(suspect, outside), _what_to_do(suspect, causes)


def _heading(suspect: Suspect, outside: Outside) -> str:
    size = ("" if suspect.complete else "at least ") + _scarce_part(suspect.amount, outside)
    inside = "in " if suspect.known and suspect.known.path != suspect.path else ""
    setting = f" ({inside}HTCondor's {suspect.known.setting})" if suspect.known else ""
    if suspect.known and suspect.known.facts.copies and not suspect.deleted:
        setting += " and its copies"
    if not outside.volume.is_short_of_inodes:
        size += f" in {plural(suspect.amount.files, 'file')}"
    return f"{name(suspect)}{setting}: {size}"


def _what_to_do(suspect: Suspect, causes: Causes) -> list[Step]:
    if suspect.deleted and causes.lost_log and suspect.deleted.program == "condor_schedd":
        return [Step("Save the queue as the beginning of this report says.")]
    if suspect.deleted:
        return _close_the_file(suspect.deleted)
    if suspect.known:
        return suspect.known.steps
    return [about_unknown(suspect.path)]


def _close_the_file(file: DeletedFile) -> list[Step]:
    return [
        Step(
            f"The process {file.pid} ({file.program}) has this file open, so the file keeps its "
            "space, and du does not see it. This command shows the process:",
            f"ps -f -p {file.pid}",
        ),
        Step(
            "The space is freed when no process has the file open any more. Its contents are then "
            "lost permanently. If anybody needs them, first copy them to another volume:",
            f"cp -p {file.descriptor} ELSEWHERE/saved",
        ),
        Step("Then restart the process, if that is safe. If it is a job, ask its owner first."),
    ]


def _how_to_search(outside: Outside) -> Explanation:
    mount_point = shell_word(outside.mount_point)
    unit = "--inodes" if outside.volume.is_short_of_inodes else "-h"
    problem = "could not find what fills" if outside.is_searched else "had no time to measure"
    return f"janitor {problem} {outside.mount_point}", [
        Step("This lists the largest directories:", f"du -x {unit} {mount_point} | sort -h | tail"),
        Step(
            "This lists deleted files that are still open, which du does not see. If job_queue.log "
            "is among them, do not restart the schedd, because every job would be lost:",
            f"lsof -a +L1 {mount_point}",
        ),
    ]
