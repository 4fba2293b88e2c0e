"""The parts of `usage` and `advise` that name a cause other than a job's files."""

from janitor.commands.shared.causes.outside_spool import Outside, Suspect
from janitor.commands.shared.causes.result import Causes
from janitor.commands.shared.lines.shell import Step
from janitor.commands.shared.output.terminal import Page
from janitor.core import Amount, Kind
from janitor.core.text import first_few, plural, shell_word
from janitor.core.units import human_size, human_space
from janitor.inventory.rows import Sort
from janitor.inventory.usage import Usage
from janitor.spool.processes import DeletedFile

FEW_PATHS = 3
# A path in the spool is explained if it has a fifth of the spool, and at least this much.
_WORTH_EXPLAINING = {Sort.SIZE: 10**6, Sort.FILES: 100}


def headlines(page: Page, causes: Causes, with_damage: bool = True) -> None:
    if causes.lost_log:
        page.gap()
        page.line((causes.lost_log.detail, "bold red"))
        page.steps(causes.lost_log.rescue)
        page.gap()
    if causes.log_damage and with_damage:
        page.line((f"{causes.log_damage.summary} `janitor advise` shows how to repair it.", "red"))
    for outside in causes.outside:
        cause = f" The likely cause is {_name(outside.suspects[0])}." if outside.suspects else ""
        verb = "use up the inodes on" if outside.volume.is_short_of_inodes else "fill"
        page.line(
            (
                f"Files outside the spool {verb} the volume that holds {outside.volume.root}",
                "yellow",
            ),
            f". They amount to {_scarce_part(outside.amount, outside)}.{cause}",
        )


def _name(suspect: Suspect) -> str:
    return (
        f"{suspect.path}, which was deleted but is still open" if suspect.deleted else suspect.path
    )


def _scarce_part(amount: Amount, outside: Outside) -> str:
    if outside.volume.is_short_of_inodes:
        return f"{amount.files:,} files and directories"
    return human_size(amount.allocated)


def explanations(page: Page, found: Usage, causes: Causes, sort: Sort) -> None:
    for outside in causes.outside:
        for suspect in outside.suspects[:FEW_PATHS]:
            _suspect(page, suspect, outside, causes)
        if not any(suspect.complete for suspect in outside.suspects):
            _how_to_search(page, outside)
    total = sort.of(found.inventory.total().amount)
    for paths in (*causes.paths, *causes.cluster_files):
        amount = paths.row.amount
        is_large = sort.of(amount) >= max(total / 5, _WORTH_EXPLAINING[sort])
        if is_large and paths.kind not in (Kind.QUARANTINE, Kind.RESERVE):
            names = first_few([row.key for row in paths.members], 1)
            size = human_space(amount) if sort is Sort.SIZE else f"{amount.inodes:,} inodes"
            page.heading(f"{names}: {size}")
            page.steps(paths.steps)


def _suspect(page: Page, suspect: Suspect, outside: Outside, causes: Causes) -> None:
    size = ("" if suspect.complete else "at least ") + _scarce_part(suspect.amount, outside)
    setting = f" (HTCondor's {suspect.known.setting})" if suspect.known else ""
    if suspect.known and suspect.known.facts.copies and not suspect.deleted:
        setting += " and its copies"
    if not outside.volume.is_short_of_inodes:
        size += f" in {plural(suspect.amount.files, 'file')}"
    page.heading(f"{_name(suspect)}{setting}: {size}")
    page.steps(_what_to_do(suspect, causes))


def _what_to_do(suspect: Suspect, causes: Causes) -> list[Step]:
    if suspect.deleted and causes.lost_log and suspect.deleted.program == "condor_schedd":
        return [Step("Save the queue as the beginning of this report says.")]
    if suspect.deleted:
        return _close_the_file(suspect.deleted)
    if suspect.known:
        return suspect.known.steps
    return [
        Step(
            "This is on the same volume as the spool, but it does not seem to belong to HTCondor. "
            "Find out who owns it before you move it. If it keeps growing, removing jobs' files "
            "helps only for a while."
        )
    ]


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


def _how_to_search(page: Page, outside: Outside) -> None:
    mount_point = shell_word(outside.mount_point)
    unit = "--inodes" if outside.volume.is_short_of_inodes else "-h"
    problem = "had no time to measure all of" if outside.suspects else "could not find what fills"
    page.heading(f"janitor {problem} {outside.mount_point}")
    page.steps(
        [
            ("This lists the largest directories:", f"du -x {unit} {mount_point} | sort -h | tail"),
            (
                "A deleted file keeps its space while a process has it open, and du does not see "
                "it. The next command lists such files. If job_queue.log is among them, do not "
                "restart the schedd, because every job would be lost:",
                f"lsof -a +L1 {mount_point}",
            ),
        ]
    )
