"""The text of `janitor advise`."""

from collections.abc import Iterator, Sequence
from functools import partial

from janitor.commands.advise import option_text, options, removals, rescue_text, screen
from janitor.commands.advise.history import HISTORY
from janitor.commands.advise.old_jobs import LeftOut
from janitor.commands.advise.options import Option
from janitor.commands.advise.result import Advice, LeftOutJob, SizedJob
from janitor.commands.advise.screen import Section
from janitor.commands.shared.causes import text as causes_text
from janitor.commands.shared.causes.outside_spool import FULL_ENOUGH_PERCENT, is_filling_up
from janitor.commands.shared.output.terminal import Page
from janitor.commands.shared.sections import hints, largest, measurement
from janitor.core import Amount, Kind, Source, Status
from janitor.core.text import first_few, plural
from janitor.core.units import human_size, local_time_with_zone
from janitor.inventory.history.outlook import WEEK
from janitor.inventory.query import Of
from janitor.inventory.rows import By, Sort

FEW_LARGEST = 3
FEW_OPTIONS = 3
FEW_JOBS = 10
_LEFT_OUT = "Old jobs that no option removes"
_BY_CEILING = "Held for exceeding the size limit for one job"
_LACKS_RULE = "HTCondor lacks the rule that carries out notices, so it will not remove the jobs."
_WHY_LEFT_OUT = {
    LeftOut.OPTED_OUT: "it has JanitorSkip",
    LeftOut.REMOVES_OTHERS: "removing it would remove other jobs",
    LeftOut.MANAGED: "the job router or grid manager controls it",
    LeftOut.LEAVE_IN_QUEUE: "its leave_in_queue cannot be printed",
}


def write(page: Page, advice: Advice, verbose: bool) -> None:
    screen.write(page, list(_sections(advice, verbose)), verbose)


def _nothing(_: Page) -> None:
    """The short form of a section that can be left out."""


def _sections(advice: Advice, verbose: bool) -> Iterator[Section]:
    flags, usage = advice.flags, advice.measurement.usage
    useful = [option for option in advice.options if _is_useful(option, advice)]
    # A reserve that the schedd does not need is no remedy.
    is_needed = any(each.reserve.is_needed for each in advice.room_to_start)
    remedies = [option for option in useful if option.key != options.RESERVE or is_needed]
    is_down, is_tight = not usage.survey.queue.live, _is_tight(advice)
    # These flags are about the options that take jobs, so the admin wants to see those.
    is_about_jobs = flags.notice is not None or not flags.scope.is_everything
    shown = _to_try_first(remedies, advice.sort, is_down)
    if verbose or flags.only:
        shown = useful
    elif is_about_jobs:
        shown = [option for option in useful if option.key in (*removals.KEYS, options.GROWTH)]

    yield Section(lambda page: _state(page, advice, is_tight))
    if not advice.growing:  # What is largest is then not the cause.
        yield Section(_largest(advice), _nothing, 2)
    explain = partial(_explanations, advice=advice, most=causes_text.FEW_PATHS if verbose else 1)
    yield Section(explain, _nothing, 1 if advice.growing or advice.causes.outside else 4)
    table = partial(option_text.table, advice=advice, useful=useful)
    yield Section(partial(table, listed=useful), partial(table, listed=_main(useful, shown)), 5)
    yield Section(lambda page: _summary(page, advice, useful))
    yield Section(
        lambda page: _idle_options(page, advice, useful), None if flags.only else _nothing
    )
    if advice.enough is False or (is_tight and not _is_relief(advice, remedies)):
        yield Section(lambda page: _whom_to_ask(page, advice), _nothing, 3)
    for option in shown:
        details = partial(option_text.write, advice=advice, option=option)
        # Only the commands that list jobs or files can be too long for the screen.
        may_be_cut = option.key in (*removals.KEYS, HISTORY) and not (flags.only or is_about_jobs)
        yield Section(details, partial(details, with_commands=False) if may_be_cut else None, 0)
    if advice.by_hand.movable and (is_down or not remedies):
        is_optional = remedies and not any(each.missing for each in advice.room_to_start)
        move = partial(rescue_text.move, advice=advice)
        yield Section(move, _nothing if is_optional else None, 5)
    if is_down:
        yield Section(lambda page: rescue_text.restart(page, advice, verbose))

    yield Section(Page.gap)
    yield from _remarks(advice, verbose, has_no_remedy=is_tight and not remedies)
    if others := _to_try_first([o for o in remedies if o not in shown], advice.sort, is_down):
        key = others[0].key
        more = f"For the commands of another option, add `--option {key}`, or `--verbose`."
        yield Section(lambda page: page.line(more))
    problems = partial(Page.problems, notices=usage.notices, errors=usage.errors)
    yield Section(problems, lambda page: _first_problem(page, advice), 3)


def _remarks(advice: Advice, verbose: bool, has_no_remedy: bool) -> Iterator[Section]:
    yield Section(partial(_pending, advice=advice), partial(_pending_in_short, advice=advice), 7)
    for jobs, title in ((advice.left_out, _LEFT_OUT), (advice.held_by_ceiling, _BY_CEILING)):
        yield Section(partial(_jobs if verbose else _count, jobs=jobs, title=title), _nothing, 6)
    one_line = partial(hints.write, hints=advice.hints)
    if verbose or has_no_remedy:
        yield Section(lambda page: _old_checkpoints(page, advice), one_line, 2)
    else:
        yield Section(one_line, _nothing, 6)


def _to_try_first(remedies: Sequence[Option], sort: Sort, is_down: bool) -> list[Option]:
    """The least harmful one that works now, and is worth the trouble."""
    remedies = [option for option in remedies if not (is_down and option.needs_schedd)] or remedies
    least = sum(sort.of(option.going.added) for option in remedies) / 20
    urgent = options.GROWTH, options.RESERVE
    return [o for o in remedies if o.key in urgent or sort.of(o.going.alone) >= least][:1]


def _main(useful: Sequence[Option], shown: Sequence[Option]) -> list[Option]:
    """The options for a table that must be cut."""
    ranked = sorted(useful, key=lambda option: (option not in shown, -option.going.added.allocated))
    return ranked if len(ranked) <= FEW_OPTIONS + 1 else ranked[:FEW_OPTIONS]


def _is_useful(option: Option, advice: Advice) -> bool:
    if option.key == options.GROWTH:
        return bool(option.going.jobs)
    if advice.flags.only and option.going.jobs:
        return True
    alone = option.going.alone
    return bool(alone.inodes if advice.sort is Sort.FILES else alone.files)


def _is_tight(advice: Advice) -> bool:
    found = advice.measurement
    return (
        any(map(is_filling_up, found.usage.all_volumes))
        or any(each.reserve.is_needed for each in advice.room_to_start)
        or any(forecast.is_full_within(WEEK) for forecast in found.outlook.forecasts)
    )


def _is_relief(advice: Advice, remedies: Sequence[Option]) -> bool:
    """Whether the options are enough, so that no owner must be asked."""
    if any(option.key == options.GROWTH for option in remedies):
        return True
    volume = advice.volume or advice.measurement.usage.volumes[0]
    freed = sum(o.going.added.allocated for o in remedies if o.key != options.RESERVE)
    too_much = volume.size * (100 - FULL_ENOUGH_PERCENT) / 100 - volume.free
    return advice.enough or (freed > 0 and freed >= too_much and not volume.is_short_of_inodes)


def _state(page: Page, advice: Advice, is_tight: bool) -> None:
    measurement.source(page, advice.measurement.source)
    measurement.volumes(page, advice.measurement)
    if not is_tight:
        page.line("There is plenty of room. If another disk is full, `df -h` shows which.")
    causes_text.headlines(page, advice.causes, with_damage=False)
    rescue_text.damage(page, advice)
    for option in advice.options:
        if option.key == options.GROWTH and not option.going.jobs:
            page.paragraph(option.effect)


def _largest(advice: Advice) -> screen.Writer:
    usage, device = advice.measurement.usage, advice.flags.device
    if advice.volume not in (None, *usage.volumes):
        return _nothing
    rows = largest.find(usage, advice.causes.paths, advice.sort, device)[:FEW_LARGEST]

    def write_table(page: Page) -> None:
        page.gap()
        largest.write(page, rows, usage.inventory.total(device), advice.sort)

    return write_table


def _explanations(page: Page, advice: Advice, most: int) -> None:
    others = causes_text.explained(advice.measurement.usage, advice.causes, advice.sort)
    for heading, steps in list(dict([*advice.growing, *others]).items())[:most]:
        page.heading(heading)
        page.steps(steps)


def _summary(page: Page, advice: Advice, useful: Sequence[Option]) -> None:
    where = f" on the volume of {advice.volume.root}" if advice.volume else ""
    total, freeing = option_text.on_disk(advice.total), [o for o in useful if o.going.alone.inodes]
    if len(freeing) > 1:
        page.line((f"Together, these options free {total}{where}.", "bold"))
    elif freeing:
        page.line((f"The option {freeing[0].key} frees {total}{where}.", "bold"))
    elif advice.wanted is not None or not (useful or advice.flags.only or advice.growing):
        page.line((f"None of janitor's own options would free space{where}.", "bold"))
    if advice.wanted is not None:
        missing = human_size(advice.wanted - advice.total.allocated)
        there = " there" if advice.volume else ""
        verdict = "covers" if advice.enough else f"is {missing} less than"
        page.line(f"That {verdict} the {human_size(advice.wanted)} that you asked for{there}.")
    if advice.volume:
        page.line("Other volumes are not counted. For one of those, add `--volume PATH`.")
    if waiting := [option for option in advice.options if option.needs_room.files]:
        size = option_text.on_disk(Amount.sum(option.needs_room for option in waiting))
        keys = ", ".join(option.key for option in waiting)
        page.line(f"Once the quarantine has a little room, these can free {size} more: {keys}.")


def _idle_options(page: Page, advice: Advice, useful: Sequence[Option]) -> None:
    idle = [o for o in advice.options if o not in useful and o.key != options.GROWTH]
    if names := [f"{o.key} {o.scope}".strip() for o in idle if not o.needs_room.files]:
        unknown = ", as far as janitor can tell" if advice.measurement.source is Source.DISK else ""
        page.line(f"These options would free nothing{unknown}: {', '.join(names)}.")


def _whom_to_ask(page: Page, advice: Advice) -> None:
    inventory, device = advice.measurement.usage.inventory, advice.flags.device
    owners = inventory.rows(By.OWNER, sort=advice.sort, device=device)
    owners = [row for row in owners if row.state not in (Kind.RESERVE, Kind.QUARANTINE)]
    is_outside = any(advice.flags.counts(each.volume.device) for each in advice.causes.outside)
    forecast = advice.measurement.outlook.of(advice.volume or advice.measurement.roots[0])
    growing = forecast.causes if forecast and forecast.is_full_within(WEEK) else []
    if growing and all(cause.kind for cause in growing):
        return  # The report has said that it is no job's.
    if not owners or (not growing and (is_outside or owners[0].key.startswith("("))):
        page.line("Jobs are not the main cause, so removing their files would help little.")
        return
    page.line("Never delete a job's files by hand. This prints a message for their owner:")
    owner = next((cause.owner for cause in growing if not cause.kind), owners[0].key)
    page.command(advice.flags.shell.janitor("usage", "--owner", owner))
    state = inventory.rows(By.STATE, sort=advice.sort, of=Of.JOBS, device=device, most=1)
    if state and state[0].key in (Status.HELD.label, Status.COMPLETED.label):
        key = state[0].key
        page.line(f"Most is in {key} jobs. To offer younger ones too, add `--{key}-for 1h`.")
    elif state and state[0].key == Status.RUNNING.label and not forecast:
        page.line("If a running job keeps growing, condor_hold stops it, but frees nothing.")


def _pending(page: Page, advice: Advice) -> None:
    for each in advice.pending:
        size = human_size(sum(advice.sizes.get(job.id, Amount()).on_disk for job in each.jobs))
        date = local_time_with_zone(each.date)
        page.heading(f"Notice given: {plural(len(each.jobs), 'job')}, with {size}, to go on {date}")
        ids = first_few([str(job.id) for job in each.jobs], FEW_JOBS)
        page.paragraph(f"None of the options above takes these jobs: {ids}", 2)
        option_text.commands(page, "To list them, run:", each.listing)
        option_text.commands(page, "To cancel the notice, run:", each.cancel)
    if _lacks_rule(advice):
        reconfig = advice.flags.shell.master("reconfig")
        purpose = f"{_LACKS_RULE} Add this to the end of its configuration, and run `{reconfig}`:"
        option_text.commands(page, purpose, advice.missing_rule)


def _pending_in_short(page: Page, advice: Advice) -> None:
    if count := sum(len(each.jobs) for each in advice.pending):
        page.line(f"Notice of removal was given for {plural(count, 'job')}. `--verbose` says more.")
    if _lacks_rule(advice):
        page.line((_LACKS_RULE, "yellow"))


def _lacks_rule(advice: Advice) -> bool:
    jobs = (job for each in advice.pending for job in each.jobs)
    return bool(advice.missing_rule) and any(job.status is not Status.REMOVED for job in jobs)


def _count(page: Page, jobs: Sequence[SizedJob], title: str) -> None:
    if jobs:
        page.line(f"{title}: {plural(len(jobs), 'job')}, with {_size(jobs)}")


def _jobs(page: Page, jobs: Sequence[SizedJob], title: str) -> None:
    if not jobs:
        return
    page.gap()
    _count(page, jobs, title)
    ranked = sorted(jobs, key=lambda job: (-job.amount.on_disk, job.job))
    rows = [[str(job.job), job.owner, _size([job]), _why(job)] for job in ranked[:FEW_JOBS]]
    if rest := ranked[FEW_JOBS:]:
        rows.append([f"({len(rest):,} more)", "", _size(rest), ""])
    page.table(["job", "owner", ">size", "why"], rows)


def _size(jobs: Sequence[SizedJob]) -> str:
    return human_size(sum(job.amount.on_disk for job in jobs))


def _why(job: SizedJob) -> str:
    if isinstance(job, LeftOutJob):
        return _WHY_LEFT_OUT[job.why]
    return f"`janitor explain {job.job}` shows its files"


def _old_checkpoints(page: Page, advice: Advice) -> None:
    hints.write(page, advice.hints, hints.FEW_HINTS)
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


def _first_problem(page: Page, advice: Advice) -> None:
    usage = advice.measurement.usage
    label, problems = "Error" if usage.errors else "Note", [*usage.errors, *usage.notices]
    if problems:
        page.line((f"{label}: ", "red" if usage.errors else "yellow"), problems[0])
    page.more(len(problems), 1, "--verbose")
