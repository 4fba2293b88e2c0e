"""The text report of `janitor advise`. A lever is one way to free space."""

import shlex

from janitor.advise import Advice, by_hand, levers
from janitor.advise.levers import Lever
from janitor.cli import limits_report, usage_report
from janitor.cli.terminal import Cell, Page
from janitor.model import Amount, Source
from janitor.text import plural
from janitor.units import human_size, human_space

FEW_OWNERS = 5
FEW_JOBS = 10


def write(page: Page, advice: Advice) -> None:
    usage = advice.usage
    schedd_down = usage.source is not Source.SCHEDD
    usage_report.source(page, usage.source)
    usage_report.volumes(page, usage)
    useful = [lever for lever in advice.levers if lever.alone.files]
    page.gap()
    if useful:
        headers = ["lever", ">frees", ">adds", ">jobs", "undo", "works" if schedd_down else ""]
        page.table(headers, (_row(lever, schedd_down) for lever in useful))
        page.gap()
    _summary(page, advice, useful)
    for lever in useful:
        _lever(page, lever, schedd_down)
        if lever.key == levers.RESERVE and not schedd_down:
            limits_report.room_to_start(page, advice.volumes)
    _held_by_ceiling(page, advice)
    has_quarantine = any(lever.key == levers.QUARANTINE for lever in useful)
    if schedd_down or (advice.movable and not has_quarantine):
        _by_hand(page, advice)
    if schedd_down:
        _restart(page, advice)
    usage_report.notices_and_errors(page, usage)


def _row(lever: Lever, schedd_down: bool) -> list[Cell]:
    works: Cell = "with the schedd" if lever.needs_schedd else ("now", "green")
    return [
        lever.key,
        human_size(lever.alone.allocated),
        human_size(lever.added.allocated),
        f"{len(lever.jobs):,}",
        "until the purge" if lever.undo else ("no", "red"),
        works if schedd_down else "",
    ]


def _summary(page: Page, advice: Advice, useful: list[Lever]) -> None:
    if useful:
        page.line(
            (f"Together, least harmful first, these free {human_space(advice.total)}.", "bold")
        )
    elif advice.levers:
        page.line(("No lever would free anything.", "bold"))
    if advice.wanted is not None:
        missing = human_size(advice.wanted - advice.total.allocated)
        verdict = "covers" if advice.is_enough else f"is {missing} short of"
        page.line(f"That {verdict} the {human_size(advice.wanted)} that you asked for.")
    if idle := [lever.key for lever in advice.levers if lever not in useful]:
        unknown = " that can be told" if advice.usage.source is Source.DISK else ""
        page.line(f"Nothing{unknown} to gain from: {', '.join(idle)}.")
    if not useful or not advice.is_enough:
        page.line("`janitor usage --by owner` shows whom to ask, and `--owner NAME` what to say.")


def _lever(page: Page, lever: Lever, schedd_down: bool) -> None:
    waits = ", once the schedd is back" if schedd_down and lever.needs_schedd else ""
    of_jobs = "" if lever.key == levers.RESERVE else f" of {plural(len(lever.jobs), 'job')}"
    page.heading(f"{lever.key}: {human_space(lever.alone)}{of_jobs}{waits}")
    page.paragraph(" ".join([lever.effect, *lever.caveats]), 2)
    owners = [f"{owner or 'unknown'} ({human_size(size)})" for owner, size in lever.largest_owners]
    more = f" and {len(owners) - FEW_OWNERS:,} more" if len(owners) > FEW_OWNERS else ""
    if owners:
        page.paragraph(f"Whose: {', '.join(owners[:FEW_OWNERS])}{more}", 2)
    lines = lever.apply.splitlines()
    if lever.key in (levers.COMPLETED, levers.HELD):
        page.line("  See which jobs it would remove:")
        page.command(lever.preview, 4)
        page.line("  Add to HTCondor's configuration:")
    elif lever.key not in (levers.RESERVE, levers.QUARANTINE, levers.SWEEP):
        # The installed janitor.toml already has this table. TOML would reject a dotted key that
        # defines the table a second time, so only the key within the table is printed.
        page.line(f"  Under [rules.{lever.key}] in janitor's configuration, set:")
        lines = [lever.apply.removeprefix(f"rules.{lever.key}.")]
    for line in lines:
        page.command(line, 4)
    if lever.then:
        page.line(
            "  Then (the purge frees the space, and ends the undo):" if lever.undo else "  Then:"
        )
    for command in lever.then:
        page.command(command, 4)


def _held_by_ceiling(page: Page, advice: Advice) -> None:
    if not (held := advice.held_by_ceiling):
        return
    total = human_size(sum(size for _, size in held))
    page.heading(f"The ceiling holds {plural(len(held), 'job')}, with {total}")
    page.paragraph(
        "No lever removes these jobs. Their owners can delete files and release them. "
        "`janitor explain JOB` shows what a job has.",
        2,
    )
    rows = ([str(job.id), job.owner, human_size(size)] for job, size in held[:FEW_JOBS])
    page.table(["job", "owner", ">size"], rows)
    if len(held) > FEW_JOBS:
        page.line(f"  ... and {len(held) - FEW_JOBS:,} more; --json lists them all.")


def _by_hand(page: Page, advice: Advice) -> None:
    page.heading("By hand, even while the schedd is down")
    if advice.movable:
        size = human_space(Amount.sum(share.amount for share in advice.movable.values()))
        page.paragraph(
            f"You can move {size} of rotated history to another volume. "
            "condor_history, and any accounting that reads it, will miss those jobs.",
            2,
        )
        page.command(shlex.join(["mv", *advice.movable, "ELSEWHERE/"]), 4)
    else:
        page.paragraph("Nothing in the spool is safe to move: it has no rotated history.", 2)
    if advice.outside and advice.outside >= advice.usage.volumes[0].size / 100:
        page.paragraph(f"{human_size(advice.outside)} of its volume is used outside the spool.", 2)
    page.line(("  Never move, edit or delete:", "red"))
    for name, what in by_hand.NEVER.items():
        page.paragraph(f"- {name}: {what}", 2)


def _restart(page: Page, advice: Advice) -> None:
    page.heading("Once there is room, start the schedd")
    limits_report.room_to_start(page, advice.volumes)
    if advice.start:
        page.command(advice.start, 4)
