"""The parts of `janitor advise` that bring a dead schedd back."""

from janitor.commands.advise.by_hand import move_command
from janitor.commands.advise.option_text import on_disk
from janitor.commands.advise.result import Advice
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import room
from janitor.core import Amount, Kind
from janitor.core.text import plural
from janitor.spool.roots import NEARLY_FULL_PERCENT


def damage(page: Page, advice: Advice) -> None:
    if not (found := advice.causes.log_damage):
        return
    page.gap()
    page.line((found.summary, "bold red"))
    page.line(f"  It has {plural(found.count, 'bad line')}. janitor never edits the log.")
    for number, text in found.lines.items():
        page.line(f"    line {number}:  {text}")
    page.steps(advice.by_hand.repair)
    page.paragraph("Then start the schedd, as the end of this report says.", 2)


def move(page: Page, advice: Advice) -> None:
    movable = advice.by_hand.movable
    size = on_disk(Amount.sum(row.amount for row in movable))
    text = f"No job needs these {size}, so you can move them to another volume by hand."
    if any(row.kind == Kind.HISTORY for row in movable):
        text += " condor_history and accounting will then not see the jobs in them."
    page.gap()
    page.paragraph(text)
    page.command(move_command(movable), 4)


def restart(page: Page, advice: Advice, verbose: bool) -> None:
    but = ", apart from the repair above" if advice.by_hand.repair else ""
    never = advice.by_hand.never
    page.gap()
    page.line(
        (f"Never move, edit or delete{but}:", "red"), "" if verbose else f" {', '.join(never)}."
    )
    for name, what in never.items() if verbose else ():
        page.paragraph(f"- {name}: {what}", 2)
    page.heading("Once there is room, start the schedd")
    room.write(page, advice.room_to_start)
    is_full = any(volume.percent_full >= NEARLY_FULL_PERCENT for volume in advice.measurement.roots)
    if is_full and not advice.causes.outside:
        page.paragraph(
            "To keep jobs from filling it again, first set MAX_JOBS_RUNNING = 0 in HTCondor's "
            "configuration, until you have fixed the cause.",
            2,
        )
    if advice.start:
        page.command(advice.start, 4)
