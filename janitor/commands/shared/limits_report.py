"""The parts of text reports that are about the limits and the reserve."""

from collections.abc import Sequence

from janitor.commands.shared.terminal import Cell, Page
from janitor.core.limits import Allowance
from janitor.core.units import human_size
from janitor.limits.reserve import Released
from janitor.spool.reserve import Reserve

FEW_LIMITS = 5


def allowances(page: Page, found: Sequence[Allowance], most: int) -> None:
    limited = [(each.name, each.used, each.limit) for each in found if each.limit is not None]
    if not limited:
        return

    def cells(name: str, used: int, limit: int) -> list[Cell]:
        room = human_size(limit - used) if used < limit else ("none", "red")
        return [name, human_size(used), human_size(limit), room]

    page.heading("Limits, with the owner who has the least space left first")
    page.table(["name", ">uses", ">limit", ">left"], (cells(*row) for row in limited[:most]))
    if len(limited) > most:
        page.line(f"  ... and {len(limited) - most:,} more; --top {len(limited)} lists them all.")


def own_limit(page: Page, found: Sequence[Allowance]) -> None:
    """For the note to an owner."""
    for each in found:
        if each.limit is not None:
            effect = (
                "HTCondor refuses your submissions that send files, until you are under it again."
                if each.used >= each.limit
                else "HTCondor refuses a submission that would take you over that limit."
            )
            used, limit = human_size(each.used), human_size(each.limit)
            page.paragraph(f"You use {used} of your limit of {limit}. {effect}")


def reserves(page: Page, found: Sequence[Reserve]) -> None:
    for each in found:
        held = human_size(each.amount.allocated)
        if each.is_complete:
            page.line(f"A reserve of {held} is set aside in {each.directory}.")
        else:
            wanted = human_size(each.wanted)
            page.line((f"The reserve in {each.directory} has only {held} of {wanted}.", "yellow"))


def room_to_start(page: Page, volumes: Sequence[Reserve]) -> None:
    """Says whether the schedd can start once the reserves are released."""
    for each in volumes:
        when = "Once the reserve is released, " if each.amount.files else ""
        copy = ", for a second copy of the job queue log and for its other files"
        verdict = "That is enough."
        if each.missing:
            at_least = "At least " if each.kept_for_root is None else ""
            verdict = f"{at_least}{human_size(each.missing)} is still missing."
        if each.missing > each.needed:
            verdict += (
                " The file system keeps some space for root. That space is used up too, and freed "
                "space goes there first."
            )
        page.paragraph(
            f"{when}{each.directory} has {human_size(each.room)} free for the schedd. It needs "
            f"{human_size(each.needed)} there to start{copy if each.queue_log else ''}. {verdict}",
            2,
        )


def released(page: Page, done: Released, start: str) -> None:
    for path, amount in done.freed.items():
        page.line((f"Released {human_size(amount.allocated)} by deleting {path}.", "bold"))
    if not done.freed:
        page.line(("There is no reserve to release.", "bold"))
    room_to_start(page, done.volumes)
    if any(each.missing for each in done.volumes):
        page.line("`janitor advise` shows what else would free space.")
    elif start:
        page.line("If the schedd is down, start it:")
        page.command(start)
