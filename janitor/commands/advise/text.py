"""The text of `janitor advise`."""

from janitor.commands.advise import by_hand, options, removals
from janitor.commands.advise.old_jobs import LeftOut
from janitor.commands.advise.options import Flags, Lines, Option
from janitor.commands.advise.result import Advice
from janitor.commands.shared.causes import text as causes_text
from janitor.commands.shared.causes.outside_spool import is_filling_up
from janitor.commands.shared.output.terminal import Cell, Page
from janitor.commands.shared.sections import hints, largest, measurement, room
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


def write(page: Page, advice: Advice, verbose: bool) -> None:
    flags = advice.flags
    usage, sort = advice.measurement.usage, advice.measurement.usage.scarcest
    schedd_down = not usage.survey.queue.live
    measurement.source(page, advice.measurement.source)
    measurement.volumes(page, advice.measurement)
    is_filling = any(map(is_filling_up, usage.all_volumes))
    if not is_filling and not any(each.missing for each in advice.room_to_start):
        page.line(
            "There is plenty of room. janitor looks only at the volumes of the spool and of the "
            "job queue log. If another disk is full, `df -h` and `df -i` show which."
        )
    causes_text.headlines(page, advice.causes, with_damage=False)
    _damage(page, advice)
    page.heading("What is largest in the spool")
    largest.table(page, usage, advice.causes.paths, sort, FEW_LARGEST)
    causes_text.explanations(page, usage, advice.causes, sort)
    useful = [option for option in advice.options if _is_useful(option, sort, flags)]
    page.heading("What would free space in the spool")
    if useful:
        inodes, works = ">inodes" if sort is Sort.FILES else "", "works" if schedd_down else ""
        extra = ">extra" if len(useful) > 1 else ""
        headers = ["option", ">frees", extra, inodes, ">jobs", "can be undone", works]
        page.table(headers, (_row(option, schedd_down, sort, bool(extra)) for option in useful))
        if extra:
            page.line('  "frees" is the space that the option frees if you use it alone.')
            page.line('  "extra" is what it still frees after you have used the options above it.')
        page.gap()
    _summary(page, advice, useful)
    # These flags are about the options that remove jobs, so the admin wants to see those.
    is_about_jobs = flags.notice is not None or not flags.scope.is_everything
    shown = (
        [option for option in useful if option.key in removals.KEYS]
        if is_about_jobs
        else useful[:1]
    )
    if verbose or flags.only:
        shown = useful
    for option in shown:
        _option(page, option, schedd_down)
        if option.key == options.RESERVE and not schedd_down:
            room.write(page, advice.room_to_start)
    if others := [option.key for option in useful if option not in shown]:
        page.gap()
        page.line(
            f"For the commands of another option, add `--option {others[0]}`, or `--verbose`."
        )
    _pending(page, advice)
    _left_out(page, advice)
    _old_checkpoints(page, advice)
    _held_by_ceiling(page, advice)
    has_quarantine = any(option.key == options.QUARANTINE for option in useful)
    if schedd_down or (advice.by_hand.movable and not has_quarantine):
        _by_hand(page, advice)
    if schedd_down:
        _restart(page, advice)
    page.problems(usage.notices, usage.errors)


def _is_useful(option: Option, sort: Sort, flags: Flags) -> bool:
    if flags.only and option.going.jobs:
        return True
    return bool(option.going.alone.inodes if sort is Sort.FILES else option.going.alone.files)


def _damage(page: Page, advice: Advice) -> None:
    if not (damage := advice.causes.log_damage):
        return
    page.gap()
    page.line((damage.summary, "bold red"))
    page.line(f"  It has {plural(damage.count, 'bad line')}. janitor never edits the log.")
    for number, text in damage.lines.items():
        page.line(f"    line {number}:  {text}")
    page.steps(advice.by_hand.repair)
    page.paragraph("Then start the schedd, as the end of this report says.", 2)


def _row(option: Option, schedd_down: bool, sort: Sort, with_extra: bool) -> list[Cell]:
    works: Cell = "with the schedd" if option.needs_schedd else ("now", "green")
    return [
        option.key,
        human_size(option.going.alone.allocated),
        human_size(option.going.added.allocated) if with_extra else "",
        f"{option.going.alone.inodes:,}" if sort is Sort.FILES else "",
        f"{len(option.going.jobs):,}",
        "until purged" if option.undo else ("no", "red"),
        works if schedd_down else "",
    ]


def _on_disk(amount: Amount) -> str:
    """The same figure as in the table. The files' sizes are added if they are very different."""
    both = human_space(amount)
    return human_size(amount.allocated) if both == human_size(amount.size) else both


def _summary(page: Page, advice: Advice, useful: list[Option]) -> None:
    total = _on_disk(advice.total)
    if len(useful) > 1:
        page.line((f"Together, these options free {total}. The least harmful comes first.", "bold"))
    elif useful:
        page.line((f"This option frees {total}.", "bold"))
    elif advice.options and not advice.flags.only:
        page.line(("None of janitor's own options would free space in the spool.", "bold"))
    if advice.hints:
        size = human_size(sum(hint.size for hint in advice.hints))
        page.line((f"With the owners' agreement, you could free {size}, as shown below.", "bold"))
    if advice.by_hand.movable and not useful:
        size = human_size(sum(row.amount.allocated for row in advice.by_hand.movable))
        page.line((f"But you can move {size} by hand, as shown below.", "bold"))
    if advice.wanted is not None:
        missing = human_size(advice.wanted - advice.total.allocated)
        verdict = "covers" if advice.enough else f"is {missing} less than"
        page.line(f"That {verdict} the {human_size(advice.wanted)} that you asked for.")
    waiting = [option for option in advice.options if option.needs_room.files]
    for option in waiting:
        page.line(
            f"Once there is a little free space, the option {option.key} can free "
            f"{human_space(option.needs_room)} more. It must write to the quarantine first, and "
            "the volume is too full for that."
        )
    if idle := [option for option in advice.options if option not in (*useful, *waiting)]:
        names = ", ".join(f"{_name(option)} {option.scope}".strip() for option in idle)
        unknown = ", as far as janitor can tell" if advice.measurement.source is Source.DISK else ""
        page.line(f"These options would free nothing{unknown}: {names}.")
    if not useful or advice.enough is False:
        _whom_to_ask(page, advice)


def _name(option: Option) -> str:
    if option.key == removals.FETCHED:
        return "jobs fetched and completed"
    if option.key == "removed":
        return "removed jobs that are still queued"
    return f"jobs {option.key}" if option.key in ("completed", "held") else option.key


def _whom_to_ask(page: Page, advice: Advice) -> None:
    usage = advice.measurement.usage
    owner = next(iter(usage.inventory.rows(By.OWNER, sort=usage.scarcest, most=1)), None)
    if advice.causes.outside or not owner or owner.key.startswith("("):
        page.line("Jobs are not the main cause, so removing their files would help little.")
        return
    page.line(
        "Only a job's owner knows whether it is still needed. This command prints a message that "
        "you can send to the owner who uses the most:"
    )
    page.command(advice.flags.shell.janitor("usage", "--owner", owner.key))
    if any(row.key == Status.RUNNING.label for row in usage.inventory.rows(By.STATE)):
        page.paragraph(
            "If a running job keeps growing and you cannot wait, stop it with condor_hold. That "
            "frees nothing, because a held job keeps its files in the spool."
        )
    page.paragraph(
        "Do not delete a job's files by hand, because the job may then be unable to continue."
    )


def _option(page: Page, option: Option, schedd_down: bool) -> None:
    waits = ", once the schedd is back" if schedd_down and option.needs_schedd else ""
    of_jobs = f" of {plural(len(option.going.jobs), 'job')}" if option.going.jobs else ""
    page.heading(f"{option.key}: {_on_disk(option.going.alone)}{of_jobs}{waits}")
    page.paragraph(option.effect, 2)
    owners = [f"{owner or 'unknown'} ({human_size(size)})" for owner, size in option.going.owners]
    if owners:
        page.paragraph(f"Owners: {first_few(owners, FEW_OWNERS)}", 2)
    _commands(page, "To see what this would remove, run:", option.preview)
    purpose = "Warn the owners. Each of these commands prints a message for one of them:"
    _commands(page, purpose, "\n".join(message.command for message in option.messages))
    lines = option.apply.splitlines()
    match option.apply_as:
        case Lines.HTCONDOR_CONFIGURATION:
            page.line("  Add to the end of HTCondor's configuration:")
        case Lines.JANITOR_CONFIGURATION:
            # The installed janitor.toml already has this table. TOML would reject a dotted key that
            # defines the table a second time, so only the key within the table is printed.
            page.line(f"  Under [rules.{option.key}] in janitor's configuration, set:")
            lines = [option.apply.removeprefix(f"rules.{option.key}.")]
        case Lines.COMMAND if option.purpose:
            page.paragraph(option.purpose, 2)
        case Lines.COMMAND:
            page.line(
                "  Run:"
                if option.undo or not option.going.jobs
                else "  Run this command. It cannot be undone:"
            )
    for line in lines:
        page.command(line, 4)
    for purpose, command in option.then:
        _commands(page, purpose, command)


def _commands(page: Page, purpose: str, lines: str) -> None:
    if purpose and lines:
        page.paragraph(purpose, 2)
    for line in filter(None, lines.split("\n")):
        page.command(line, 4)


def _pending(page: Page, advice: Advice) -> None:
    sizes = advice.measurement.usage.inventory.job_sizes() if advice.pending else {}
    for each in advice.pending:
        size = human_size(sum(sizes.get(job.id, 0) for job in each.jobs))
        date = local_time_with_zone(each.date)
        page.heading(f"Notice given: {plural(len(each.jobs), 'job')}, with {size}, to go on {date}")
        ids = first_few([str(job.id) for job in each.jobs], FEW_JOBS)
        page.paragraph(f"None of the options above takes these jobs: {ids}", 2)
        _commands(page, "To list them, run:", each.listing)
        _commands(page, "To cancel the notice, run:", each.cancel)
    if any(job.status is not Status.REMOVED for each in advice.pending for job in each.jobs):
        reconfig = advice.flags.shell.master("reconfig")
        purpose = (
            "HTCondor lacks the rule that carries out notices, so it will not remove the jobs. Add "
            f"this to the end of its configuration, and run `{reconfig}`:"
        )
        _commands(page, purpose, advice.missing_rule)


def _left_out(page: Page, advice: Advice) -> None:
    if not advice.left_out:
        return
    jobs = sorted(advice.left_out, key=lambda job: (-job.size, job.job))
    total = human_size(sum(job.size for job in jobs))
    page.heading(f"Old jobs that no option removes: {plural(len(jobs), 'job')}, with {total}")
    rows = (
        [str(j.job), j.owner, human_size(j.size), _WHY_LEFT_OUT[j.why]] for j in jobs[:FEW_JOBS]
    )
    page.table(["job", "owner", ">size", "why"], rows)
    page.more(len(jobs), FEW_JOBS, "--json")


def _old_checkpoints(page: Page, advice: Advice) -> None:
    hints.write(page, advice.hints)
    shell = advice.flags.shell
    edits = [
        (f"If {of.hint.condition}:", shell.condor("qedit", of.job, *of.hint.qedit_arguments))
        for of in advice.hints[: hints.FEW_HINTS]
        if of.hint.qedit_arguments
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
    total = human_size(sum(job.size for job in held))
    page.heading(
        f"Held for exceeding the size limit for one job: {plural(len(held), 'job')}, with {total}"
    )
    page.paragraph(
        "None of the options above removes these jobs. Their owners can delete some files, and "
        "then release the jobs. `janitor explain JOB` shows what a job has.",
        2,
    )
    rows = ([str(job.job), job.owner, human_size(job.size)] for job in held[:FEW_JOBS])
    page.table(["job", "owner", ">size"], rows)
    page.more(len(held), FEW_JOBS, "--json")


def _by_hand(page: Page, advice: Advice) -> None:
    page.heading("What you can do by hand, even while the schedd is down")
    if advice.by_hand.movable:
        size = _on_disk(Amount.sum(row.amount for row in advice.by_hand.movable))
        page.paragraph(f"You can move these {size} to another volume. No job needs them.", 2)
        if any(row.kind == Kind.HISTORY for row in advice.by_hand.movable):
            page.paragraph(
                "After that, condor_history and any accounting that reads the history will not "
                "show the jobs in those files.",
                2,
            )
        page.command(by_hand.move_command(advice.by_hand.movable), 4)
    else:
        page.paragraph(
            "The spool has no old history files or backups of the job queue log, which are the "
            "only files of HTCondor's that you could safely move.",
            2,
        )
    outside, is_explained = advice.by_hand.outside_bytes, advice.causes.outside
    if outside and outside >= advice.measurement.roots[0].size / 100 and not is_explained:
        size = human_size(outside)
        page.paragraph(f"{size} of the spool's volume is used by files outside the spool.", 2)
    but = ", apart from the repair above" if advice.by_hand.repair else ""
    page.line((f"  Never move, edit or delete{but}:", "red"))
    for name, what in advice.by_hand.never.items():
        page.paragraph(f"- {name}: {what}", 2)


def _restart(page: Page, advice: Advice) -> None:
    page.heading("Once there is room, start the schedd")
    room.write(page, advice.room_to_start)
    is_full = any(volume.percent_full >= NEARLY_FULL_PERCENT for volume in advice.measurement.roots)
    if is_full and not advice.causes.outside:
        page.paragraph(
            "If jobs filled the volume, they can do so again as soon as they start. To prevent "
            "that, first set MAX_JOBS_RUNNING = 0 in HTCondor's configuration. Remove that line "
            "when you have fixed the cause.",
            2,
        )
    if advice.start:
        page.steps([("This command starts it:", advice.start)])
