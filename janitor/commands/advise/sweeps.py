"""The levers that run a sweep: with the rules that are on, or with one more rule."""

import math
from collections import Counter
from collections.abc import Sequence

from janitor import rules
from janitor.commands.advise.levers import Lever, Lines, Options
from janitor.commands.shared.commands import Step
from janitor.config import Config
from janitor.core.plan import amount_of
from janitor.core.reasons import Cause
from janitor.core.units import human_size
from janitor.inventory.reading import Result
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.policy import Action
from janitor.rules.rule import Rule
from janitor.spool.roots import Volume
from janitor.sweep.job_notes import note_protects_a_checkpoint

SWEEP = "sweep"
# What the quarantine needs at most for one job: two directories, a record and a note.
_BYTES_FOR_A_JOB, _BYTES_FOR_A_NAME, _INODES_FOR_A_JOB = 4 * 4096, 300, 6


def is_too_full_to_quarantine(results: Sequence[Result], volumes: Sequence[Volume]) -> bool:
    jobs: Counter[int] = Counter()
    names: Counter[int] = Counter()
    for result in results:
        if result.plan.names_going or result.plan.estimates:
            jobs[result.place.root.device] += 1
            names[result.place.root.device] += len(result.plan.names_going)
    for volume in volumes:
        count = jobs[volume.device]
        needed = count * _BYTES_FOR_A_JOB + names[volume.device] * _BYTES_FOR_A_NAME
        lacks_inodes = volume.inodes and volume.free_inodes < count * _INODES_FOR_A_JOB
        # janitor runs as root, so it can also use the space that a volume keeps for root.
        if volume.size - volume.used < needed or lacks_inodes:
            return True
    return False


def find(
    results: Sequence[Result],
    entries: Sequence[QuarantineEntry],
    config: Config,
    options: Options,
    *,
    is_full: bool,
    preen_ok: bool,
) -> list[Lever]:
    """A lever for the sweep as it is configured, followed by a lever for each rule that is off.

    Orphans have their own lever even if their rule is on, because no other lever purges them.
    If `is_full`, the levers delete, and the results must have been planned for that action.
    """
    quarantines = config.policy.action is Action.QUARANTINE and not is_full
    flags = ["--delete"] if is_full and config.policy.action is Action.QUARANTINE else []
    command = options.commands.janitor("--commit", *flags)
    sweep = Lever(
        SWEEP,
        "Runs janitor once over the spool. It removes old checkpoints that newer ones have "
        "replaced, and other files if you have turned on more rules.",
        command,
        preview=options.commands.janitor("--dry-run", *flags),
    )
    plain = options.commands.janitor("--commit")
    off = {
        rule.name: (
            _of_rule(rule, config, plain, undo=True)
            if quarantines or rule.always_quarantines
            else _of_rule(rule, config, command, undo=False)
        )
        for rule in rules.RULES
        if rule.takes_orphans or not rule.is_enabled(config.rules)
    }
    orphans = next(off[rule.name] for rule in rules.RULES if rule.takes_orphans)
    for result in results:
        _add_job(result, sweep if result.plan.job else orphans, off, is_full)
    going = [claim for r in results if r.plan.job for claim in r.plan.assessment.going]
    always = [claim.always_quarantine for claim in going]
    sweep.undo = quarantines or (not is_full and bool(always) and all(always))
    for lever in (sweep, *off.values()):
        # One sweep takes only so many jobs. The sweep for a rule also takes those of `sweep`.
        sweeps = math.ceil(len(lever.jobs | sweep.jobs) / config.policy.max_jobs_per_sweep)
        if sweeps > 1:
            again = f"for i in $(seq {sweeps - 1}); do {lever.commands[0]}; done"
            lever.then.append(
                Step("There are more jobs than one sweep cleans, so repeat it:", again)
            )
        if lever.undo or (lever is sweep and any(always) and not is_full):
            purpose = (
                "The files are then in the quarantine, and can be restored. To free their "
                "space, delete them permanently with this command. To list them first, leave out "
                "--commit:"
            )
            which = "--orphans" if lever is orphans else "--all"
            lever.then.append(Step(purpose, options.purge(which, "--commit")))
            earlier = [e for e in entries if e.record.of_orphan == (lever is orphans)]
            if lever is orphans:
                lever.add_entries(earlier)
            elif earlier:
                size = human_size(sum(entry.size for entry in earlier))
                lever.caveats.append(f"The purge includes the option quarantine, with {size}.")
            if not preen_ok:
                lever.caveats.append(
                    "janitor will refuse to move the files, because condor_preen would delete the "
                    f"quarantine. {Cause.PREEN.remedy}"
                )
        if not lever.undo:
            why = "A volume is too full for the quarantine, so the" if flags else "The"
            lever.caveats.append(
                f"{why} sweep deletes the files at once and permanently, in the whole spool."
            )
    return [sweep, *off.values()]


def _of_rule(rule: Rule, config: Config, sweep_command: str, undo: bool) -> Lever:
    if rule.is_enabled(config.rules):
        return Lever(rule.name, f"Removes {rule.summary}.", sweep_command, undo=undo)
    return Lever(
        rule.name,
        f"Removes {rule.summary}.",
        f"rules.{rule.name}.enabled = true",
        [
            Step(
                "Check what `janitor --dry-run` now lists. This command then removes it:",
                sweep_command,
            )
        ],
        Lines.JANITOR_CONFIGURATION,
        undo,
    )


def _add_job(result: Result, sweep: Lever, off: dict[str, Lever], is_full: bool) -> None:
    """On a full volume, nothing goes that needs the quarantine or a note."""
    plan = result.plan
    needs_note = is_full and _needs_note(result)
    taken = plan.amount_going
    if is_full:
        waiting = [c for c in plan.assessment.going if c.always_quarantine or needs_note]
        sweep.needs_room += amount_of(waiting)
        taken -= amount_of(waiting)
    if taken.inodes:
        sweep.add_files(plan.id, plan.owner, taken, taken)
    for each in plan.estimates:
        lever = off[each.rule]
        if is_full and (lever.undo or needs_note):
            lever.needs_room += each.total
        else:
            lever.add_files(plan.id, plan.owner, each.total, each.beyond_earlier_rules)


def _needs_note(result: Result) -> bool:
    return result.plan.job is not None and note_protects_a_checkpoint(result.place, result.plan)
