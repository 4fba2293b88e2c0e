"""The table of the options, and the details of one."""

from collections.abc import Sequence

from janitor.commands.advise import options
from janitor.commands.advise.options import Lines, Option
from janitor.commands.advise.result import Advice
from janitor.commands.shared.output.terminal import Cell, Page
from janitor.commands.shared.sections import room
from janitor.core import Amount
from janitor.core.text import first_few, plural
from janitor.core.units import human_size, human_space
from janitor.inventory.rows import Sort

FEW_OWNERS = 3


def on_disk(amount: Amount) -> str:
    """The same figure as in the table. The files' sizes are added if they are very different."""
    both = human_space(amount)
    return human_size(amount.allocated) if both == human_size(amount.size) else both


def table(page: Page, advice: Advice, useful: Sequence[Option], listed: Sequence[Option]) -> None:
    is_down, by_inodes = not advice.measurement.usage.survey.queue.live, advice.sort is Sort.FILES
    overlap = any(option.going.added != option.going.alone for option in useful)

    def cells(option: Option) -> list[Cell]:
        works: Cell = "with the schedd" if option.needs_schedd else ("now", "green")
        undo = "yes" if option.release else "until purged"
        return [
            option.key,
            human_size(option.going.alone.allocated),
            human_size(option.going.added.allocated) if overlap else "",
            f"{option.going.alone.inodes:,}" if by_inodes else "",
            f"{len(option.going.jobs):,}",
            undo if option.undo else ("no", "red"),
            works if is_down else "",
        ]

    rows = [cells(option) for option in useful if option in listed]
    if rest := [option for option in useful if option not in listed]:
        added = human_size(sum(option.going.added.allocated for option in rest))
        rows.append([f"({len(rest)} more)", *(["", added] if overlap else [added, ""]), *[""] * 4])
    extra, inodes = ">beyond those above" if overlap else "", ">inodes" if by_inodes else ""
    page.gap()
    if rows:
        last = "can be undone", "works" if is_down else ""
        page.table(["option", ">frees", extra, inodes, ">jobs", *last], rows)


def write(page: Page, advice: Advice, option: Option, with_commands: bool = True) -> None:
    is_down, going = not advice.measurement.usage.survey.queue.live, option.going
    waits = ", once the schedd is back" if is_down and option.needs_schedd else ""
    what = [on_disk(going.alone)] if option.key != options.GROWTH else []
    what += [plural(len(going.jobs), "job")] if going.jobs else []
    page.heading(f"{option.key}: {' of '.join(what)}{waits}")
    page.paragraph(option.effect, 2)
    if not with_commands:
        page.line(f"  To see its commands, add `--option {option.key}`.")
        return
    if going.owners and option.key != options.GROWTH:
        owners = [f"{owner or 'unknown'} ({human_size(a.on_disk)})" for owner, a in going.owners]
        page.paragraph(f"Owners: {first_few(owners, FEW_OWNERS)}", 2)
    commands(page, "To see what this would remove, run:", option.preview)
    purpose = "Warn the owners. Each of these commands prints a message for one of them:"
    commands(page, purpose, "\n".join(message.command for message in option.messages))
    commands(page, *_how_to_apply(option))
    for purpose, command in option.then:
        commands(page, purpose, command)
    commands(page, "When there is room again, undo it:", option.release)
    if option.key == options.RESERVE and not is_down:
        room.write(page, advice.room_to_start)


def _how_to_apply(option: Option) -> tuple[str, str]:
    if option.apply_as is Lines.HTCONDOR_CONFIGURATION:
        return "Add to the end of HTCondor's configuration:", option.apply
    if option.apply_as is Lines.JANITOR_CONFIGURATION:
        # The installed janitor.toml already has this table. TOML would reject a dotted key that
        # defines the table a second time, so only the key within the table is printed.
        key = option.apply.removeprefix(f"rules.{option.key}.")
        return f"Under [rules.{option.key}] in janitor's configuration, set:", key
    is_harmless = option.undo or not option.going.jobs
    usual = "Run:" if is_harmless else "Run this command. It cannot be undone:"
    return option.purpose or usual, option.apply


def commands(page: Page, purpose: str, lines: str) -> None:
    if purpose and lines:
        page.paragraph(purpose, 2)
    for line in filter(None, lines.split("\n")):
        page.command(line, 4)
