"""The text report of `janitor advise`. A lever is one way to free space.

The report calls a lever an "option". The code and the JSON keep the released word.
"""

from janitor.commands.advise import Advice, by_hand, levers, removals
from janitor.commands.advise.levers import Lever, Lines, Options
from janitor.commands.advise.old_jobs import LeftOut
from janitor.commands.shared import causes_report, limits_report
from janitor.commands.shared.outside_spool import is_filling_up
from janitor.commands.shared.terminal import Cell, Page
from janitor.commands.usage import report
from janitor.core import Amount, Kind, Source, Status
from janitor.core.text import first_few, plural
from janitor.core.units import human_size, human_space, local_time_with_zone
from janitor.inventory.rows import By, Sort
from janitor.spool.roots import NEARLY_FULL_PERCENT

FEW_LARGEST = 3
FEW_OWNERS = 5
FEW_JOBS = 10
_WHY_LEFT_OUT = {
    LeftOut.OPTED_OUT: "it has JanitorSkip",
    LeftOut.REMOVES_OTHERS: "removing it would remove other jobs",
    LeftOut.MANAGED: "the job router or grid manager controls it",
    LeftOut.LEAVE_IN_QUEUE: "its leave_in_queue cannot be printed",
}


def write(page: Page, advice: Advice, options: Options, verbose: bool) -> None:
    usage, sort = advice.usage, advice.usage.scarcest
    schedd_down = not usage.survey.queue.live
    report.source(page, usage.survey.queue.source)
    report.volumes(page, usage)
    is_filling = any(map(is_filling_up, usage.all_volumes))
    if not is_filling and not any(each.missing for each in advice.volumes):
        page.line(
            "There is plenty of room. janitor looks only at the volumes of the spool and of the "
            "job queue log. If another disk is full, `df -h` and `df -i` show which."
        )
    causes_report.headlines(page, advice.causes, with_damage=False)
    _damage(page, advice)
    page.heading("What is largest in the spool")
    report.largest_groups(page, usage, advice.causes, sort, FEW_LARGEST)
    causes_report.explanations(page, usage, advice.causes, sort)
    useful = [lever for lever in advice.levers if _is_useful(lever, sort, options)]
    page.heading("What would free space in the spool")
    if useful:
        inodes, works = ">inodes" if sort is Sort.FILES else "", "works" if schedd_down else ""
        extra = ">extra" if len(useful) > 1 else ""
        headers = ["option", ">frees", extra, inodes, ">jobs", "can be undone", works]
        page.table(headers, (_row(lever, schedd_down, sort, bool(extra)) for lever in useful))
        if extra:
            page.line('  "frees" is the space that the option frees if you use it alone.')
            page.line('  "extra" is what it still frees after you have used the options above it.')
        page.gap()
    _summary(page, advice, useful, options)
    # These flags are about the options that remove jobs, so the admin wants to see those.
    is_about_jobs = options.notice is not None or not options.scope.is_everything
    shown = (
        [lever for lever in useful if lever.key in removals.KEYS] if is_about_jobs else useful[:1]
    )
    if verbose or options.only:
        shown = useful
    for lever in shown:
        _lever(page, lever, schedd_down)
        if lever.key == levers.RESERVE and not schedd_down:
            limits_report.room_to_start(page, advice.volumes)
    if others := [lever.key for lever in useful if lever not in shown]:
        page.gap()
        page.line(
            f"For the commands of another option, add `--option {others[0]}`, or `--verbose`."
        )
    _pending(page, advice)
    _left_out(page, advice)
    _old_checkpoints(page, advice)
    _held_by_ceiling(page, advice)
    has_quarantine = any(lever.key == levers.QUARANTINE for lever in useful)
    if schedd_down or (advice.movable and not has_quarantine):
        _by_hand(page, advice)
    if schedd_down:
        _restart(page, advice)
    report.notices_and_errors(page, usage)


def _is_useful(lever: Lever, sort: Sort, options: Options) -> bool:
    if options.only and lever.jobs:
        return True
    return bool(lever.alone.inodes if sort is Sort.FILES else lever.alone.files)


def _damage(page: Page, advice: Advice) -> None:
    if not (damage := advice.causes.log_damage):
        return
    page.gap()
    page.line((damage.summary, "bold red"))
    page.line(f"  It has {plural(damage.count, 'bad line')}. janitor never edits the log.")
    for number, text in damage.lines.items():
        page.line(f"    line {number}:  {text}")
    page.steps(advice.repair)
    page.paragraph("Then start the schedd, as the end of this report says.", 2)


def _row(lever: Lever, schedd_down: bool, sort: Sort, with_extra: bool) -> list[Cell]:
    works: Cell = "with the schedd" if lever.needs_schedd else ("now", "green")
    return [
        lever.key,
        human_size(lever.alone.allocated),
        human_size(lever.added.allocated) if with_extra else "",
        f"{lever.alone.inodes:,}" if sort is Sort.FILES else "",
        f"{len(lever.jobs):,}",
        "until purged" if lever.undo else ("no", "red"),
        works if schedd_down else "",
    ]


def _on_disk(amount: Amount) -> str:
    """The same figure as in the table. The files' sizes are added if they are very different."""
    both = human_space(amount)
    return human_size(amount.allocated) if both == human_size(amount.size) else both


def _summary(page: Page, advice: Advice, useful: list[Lever], options: Options) -> None:
    total = _on_disk(advice.total)
    if len(useful) > 1:
        page.line((f"Together, these options free {total}. The least harmful comes first.", "bold"))
    elif useful:
        page.line((f"This option frees {total}.", "bold"))
    elif advice.levers and not options.only:
        page.line(("None of janitor's own options would free space in the spool.", "bold"))
    if hints := advice.usage.inventory.hints():
        size = human_size(sum(hint.size for hint in hints.values()))
        page.line((f"With the owners' agreement, you could free {size}, as shown below.", "bold"))
    if advice.movable and not useful:
        size = human_size(sum(share.amount.allocated for share in advice.movable.values()))
        page.line((f"But you can move {size} by hand, as shown below.", "bold"))
    if advice.wanted is not None:
        missing = human_size(advice.wanted - advice.total.allocated)
        verdict = "covers" if advice.is_enough else f"is {missing} less than"
        page.line(f"That {verdict} the {human_size(advice.wanted)} that you asked for.")
    waiting = [lever for lever in advice.levers if lever.needs_room.files]
    for lever in waiting:
        page.line(
            f"Once there is a little free space, the option {lever.key} can free "
            f"{human_space(lever.needs_room)} more. It must write to the quarantine first, and the "
            "volume is too full for that."
        )
    if idle := [lever for lever in advice.levers if lever not in (*useful, *waiting)]:
        names = ", ".join(f"{_name(lever)} {lever.scope}".strip() for lever in idle)
        unknown = (
            ", as far as janitor can tell"
            if advice.usage.survey.queue.source is Source.DISK
            else ""
        )
        page.line(f"These options would free nothing{unknown}: {names}.")
    if not useful or not advice.is_enough:
        _whom_to_ask(page, advice)


def _name(lever: Lever) -> str:
    if lever.key == removals.FETCHED:
        return "jobs fetched and completed"
    if lever.key == "removed":
        return "removed jobs that are still queued"
    return f"jobs {lever.key}" if lever.key in ("completed", "held") else lever.key


def _whom_to_ask(page: Page, advice: Advice) -> None:
    usage = advice.usage
    largest = next(iter(usage.inventory.rows(By.OWNER, sort=usage.scarcest, most=1)), None)
    if advice.causes.outside or not largest or largest.key.startswith("("):
        page.line("Jobs are not the main cause, so removing their files would help little.")
        return
    page.line(
        "Only a job's owner knows whether it is still needed. This command prints a message that "
        "you can send to the owner who uses the most:"
    )
    page.command(advice.commands.janitor("usage", "--owner", largest.key))
    if any(row.key == Status.RUNNING.label for row in usage.inventory.rows(By.STATE)):
        page.paragraph(
            "If a running job keeps growing and you cannot wait, stop it with condor_hold. That "
            "frees nothing, because a held job keeps its files in the spool."
        )
    page.paragraph(
        "Do not delete a job's files by hand, because the job may then be unable to continue."
    )


def _lever(page: Page, lever: Lever, schedd_down: bool) -> None:
    waits = ", once the schedd is back" if schedd_down and lever.needs_schedd else ""
    of_jobs = f" of {plural(len(lever.jobs), 'job')}" if lever.jobs else ""
    page.heading(f"{lever.key}: {_on_disk(lever.alone)}{of_jobs}{waits}")
    page.paragraph(" ".join([lever.effect, *lever.caveats]), 2)
    owners = [f"{owner or 'unknown'} ({human_size(size)})" for owner, size in lever.largest_owners]
    if owners:
        page.paragraph(f"Owners: {first_few(owners, FEW_OWNERS)}", 2)
    _commands(page, "To see what this would remove, run:", lever.preview)
    purpose = "Warn the owners. Each of these commands prints a message for one of them:"
    _commands(page, purpose, "\n".join(lever.notes.values()))
    lines = lever.apply.splitlines()
    match lever.lines:
        case Lines.HTCONDOR_CONFIGURATION:
            page.line("  Add to the end of HTCondor's configuration:")
        case Lines.JANITOR_CONFIGURATION:
            # The installed janitor.toml already has this table. TOML would reject a dotted key that
            # defines the table a second time, so only the key within the table is printed.
            page.line(f"  Under [rules.{lever.key}] in janitor's configuration, set:")
            lines = [lever.apply.removeprefix(f"rules.{lever.key}.")]
        case Lines.COMMAND if lever.purpose:
            page.paragraph(lever.purpose, 2)
        case Lines.COMMAND:
            page.line(
                "  Run:"
                if lever.undo or not lever.jobs
                else "  Run this command. It cannot be undone:"
            )
    for line in lines:
        page.command(line, 4)
    for purpose, command in lever.then:
        _commands(page, purpose, command)


def _commands(page: Page, purpose: str, lines: str) -> None:
    if purpose and lines:
        page.paragraph(purpose, 2)
    for line in filter(None, lines.split("\n")):
        page.command(line, 4)


def _pending(page: Page, advice: Advice) -> None:
    for each in advice.pending:
        sizes = advice.usage.inventory.job_sizes()
        size = human_size(sum(sizes.get(job.id, 0) for job in each.jobs))
        date = local_time_with_zone(each.date)
        page.heading(f"Notice given: {plural(len(each.jobs), 'job')}, with {size}, to go on {date}")
        ids = first_few([str(job.id) for job in each.jobs], FEW_JOBS)
        page.paragraph(f"None of the options above takes these jobs: {ids}", 2)
        _commands(page, "To list them, run:", each.listing)
        _commands(page, "To cancel the notice, run:", each.cancel)
    if any(job.status is not Status.REMOVED for each in advice.pending for job in each.jobs):
        purpose = (
            "HTCondor lacks the rule that carries out notices, so it will not remove the jobs. Add "
            f"this to the end of its configuration, and run `{advice.commands.master('reconfig')}`:"
        )
        _commands(page, purpose, advice.missing_rule)


def _left_out(page: Page, advice: Advice) -> None:
    if not advice.left_out:
        return
    jobs = sorted(advice.left_out, key=lambda each: (-each[2], each[0].id))
    total = human_size(sum(size for _, _, size in jobs))
    page.heading(f"Old jobs that no option removes: {plural(len(jobs), 'job')}, with {total}")
    rows = (
        [str(j.id), j.owner, human_size(n), _WHY_LEFT_OUT[why]] for j, why, n in jobs[:FEW_JOBS]
    )
    page.table(["job", "owner", ">size", "why"], rows)
    if len(jobs) > FEW_JOBS:
        page.line(f"  ... and {len(jobs) - FEW_JOBS:,} more; --json lists them all.")


def _old_checkpoints(page: Page, advice: Advice) -> None:
    report.old_checkpoints(page, advice.usage)
    edits = [
        (f"If {hint.condition}:", advice.commands.condor("qedit", job, *hint.qedit_arguments))
        for job, hint in list(advice.usage.inventory.hints().items())[: report.FEW_HINTS]
        if hint.qedit_arguments
    ]
    if not edits:
        return
    page.paragraph(
        "A job that is already in the queue needs a command instead. Run it only if the job's "
        "owner agrees. Then run `janitor advise` again, and use its option sweep."
    )
    page.steps(edits)


def _held_by_ceiling(page: Page, advice: Advice) -> None:
    if not (held := advice.held_by_ceiling):
        return
    total = human_size(sum(size for _, size in held))
    page.heading(
        f"Held for exceeding the size limit for one job: {plural(len(held), 'job')}, with {total}"
    )
    page.paragraph(
        "None of the options above removes these jobs. Their owners can delete some files, and "
        "then release the jobs. `janitor explain JOB` shows what a job has.",
        2,
    )
    rows = ([str(job.id), job.owner, human_size(size)] for job, size in held[:FEW_JOBS])
    page.table(["job", "owner", ">size"], rows)
    if len(held) > FEW_JOBS:
        page.line(f"  ... and {len(held) - FEW_JOBS:,} more; --json lists them all.")


def _by_hand(page: Page, advice: Advice) -> None:
    page.heading("What you can do by hand, even while the schedd is down")
    if advice.movable:
        size = _on_disk(Amount.sum(share.amount for share in advice.movable.values()))
        page.paragraph(f"You can move these {size} to another volume. No job needs them.", 2)
        if any(share.kind is Kind.HISTORY for share in advice.movable.values()):
            page.paragraph(
                "After that, condor_history and any accounting that reads the history will not "
                "show the jobs in those files.",
                2,
            )
        page.command(by_hand.move_command(advice.movable), 4)
    else:
        page.paragraph(
            "The spool has no old history files or backups of the job queue log, which are the "
            "only files of HTCondor's that you could safely move.",
            2,
        )
    is_explained = advice.causes.outside
    if advice.outside and advice.outside >= advice.usage.volumes[0].size / 100 and not is_explained:
        page.paragraph(
            f"{human_size(advice.outside)} of the spool's volume is used by files outside the "
            "spool.",
            2,
        )
    but = ", apart from the repair above" if advice.repair else ""
    page.line((f"  Never move, edit or delete{but}:", "red"))
    for name, what in by_hand.NEVER.items():
        page.paragraph(f"- {name}: {what}", 2)


def _restart(page: Page, advice: Advice) -> None:
    page.heading("Once there is room, start the schedd")
    limits_report.room_to_start(page, advice.volumes)
    is_full = any(volume.percent_full >= NEARLY_FULL_PERCENT for volume in advice.usage.volumes)
    if is_full and not advice.causes.outside:
        page.paragraph(
            "If jobs filled the volume, they can do so again as soon as they start. To prevent "
            "that, first set MAX_JOBS_RUNNING = 0 in HTCondor's configuration. Remove that line "
            "when you have fixed the cause.",
            2,
        )
    if start := advice.commands.start_schedd():
        page.steps([("This command starts it:", start)])
