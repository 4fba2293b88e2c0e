"""The options that run a sweep: with the rules that are on, or with one more rule."""

import math
from collections import Counter
from collections.abc import Sequence

from janitor import rules
from janitor.commands.advise.options import Flags, Going, Lines, Option, Part, parts_of
from janitor.commands.shared.lines.shell import Step
from janitor.config import Config
from janitor.core import Amount
from janitor.core.plan import amount_of
from janitor.core.reasons import Cause
from janitor.core.units import human_size
from janitor.inventory.reading import Result
from janitor.quarantine.store import QuarantineEntry
from janitor.rules.policy import Action
from janitor.spool.roots import Volume
from janitor.sweep.job_notes import note_protects_a_checkpoint

SWEEP = "sweep"
# What the quarantine needs at most for one job: two directories, a record and a note.
_BYTES_FOR_A_JOB, _BYTES_FOR_A_NAME, _INODES_FOR_A_JOB = 4 * 4096, 300, 6
_EFFECT = (
    "Removes old checkpoints that newer ones have replaced, and other files if you have turned on "
    "more rules."
)
_CHECK = "Check what `janitor --dry-run` now lists. This command then removes it:"
_REPEAT = "There are more jobs than one sweep cleans, so repeat it:"
_PURGE = (
    "The files are then in the quarantine. This deletes them permanently, and frees their space:"
)
_PREEN = (
    "janitor will refuse to move the files, because condor_preen would delete the quarantine. "
    f"{Cause.PREEN.remedy}"
)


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
    flags: Flags,
    *,
    is_full: bool,
    preen_ok: bool,
) -> list[Option]:
    """An option for the sweep as it is configured, followed by an option for each rule that is off.

    Orphans have their own option even if their rule is on, because no other option purges them.
    If `is_full`, the options delete, and the results must have been planned for that action.
    """
    quarantines = config.policy.action is Action.QUARANTINE and not is_full
    delete = ["--delete"] if is_full and config.policy.action is Action.QUARANTINE else []
    command, plain = flags.shell.janitor("--commit", *delete), flags.shell.janitor("--commit")
    own = {r.name: r for r in rules.RULES if r.takes_orphans or not r.is_enabled(config.rules)}
    orphans = next(rule.name for rule in own.values() if rule.takes_orphans)
    always = [c.always_quarantine for r in results if r.plan.job for c in r.plan.assessment.going]
    undo = {SWEEP: quarantines or (not is_full and bool(always) and all(always))}
    undo |= {name: quarantines or rule.always_quarantines for name, rule in own.items()}
    everywhere, _ = _share_out(results, undo, orphans, is_full)
    counted = [result for result in results if flags.counts(result.place.root.device)]
    parts, needs_room = _share_out(counted, undo, orphans, is_full)

    def option(key: str) -> Option:
        rule = own.get(key)
        run = plain if rule and undo[key] else command
        apply, apply_as, then = run, Lines.COMMAND, []
        caveats = (
            []
            if flags.device is None
            else ["The sweep covers all volumes, and purges what is due."]
        )
        if rule and not rule.is_enabled(config.rules):
            apply, apply_as = f"rules.{key}.enabled = true", Lines.JANITOR_CONFIGURATION
            then.append(Step(_CHECK, run))
        # One sweep takes only so many jobs. The sweep for a rule also takes those of SWEEP.
        jobs = {part.job for part in everywhere[key] + everywhere[SWEEP]}
        if (sweeps := math.ceil(len(jobs) / config.policy.max_jobs_per_sweep)) > 1:
            then.append(Step(_REPEAT, f"for i in $(seq {sweeps - 1}); do {run}; done"))
        purged = []
        if undo[key] or (key == SWEEP and any(always) and not is_full):
            which = "--orphans" if key == orphans else "--all"
            then.append(Step(_PURGE, flags.purge(which, "--commit")))
            here = (e for e in entries if flags.counts(e.root.device))
            earlier = [e for e in here if e.record.of_orphan == (key == orphans)]
            if key == orphans:
                purged = parts_of(earlier, flags)
            elif earlier:
                size = human_size(sum(entry.amount.on_disk for entry in earlier))
                caveats.append(f"The purge includes the option quarantine, with {size}.")
            if not preen_ok:
                caveats.append(_PREEN)
        if not undo[key]:
            why = "A volume is too full for the quarantine, so the" if delete else "The"
            caveats.append(
                f"{why} sweep deletes the files at once and permanently, in the whole spool."
            )
        return Option(
            key,
            Going.of(parts[key] + purged),
            " ".join([f"Removes {rule.summary}." if rule else _EFFECT, *caveats]),
            apply,
            then,
            apply_as,
            undo[key],
            preview="" if rule else flags.shell.janitor("--dry-run", *delete),
            needs_room=needs_room[key],
        )

    return [option(key) for key in undo]


def _share_out(
    results: Sequence[Result], undo: dict[str, bool], orphans: str, is_full: bool
) -> tuple[dict[str, list[Part]], dict[str, Amount]]:
    """What each option takes, and what it could take only if the volume were not full.

    On a full volume, nothing goes that needs the quarantine or a note.
    """
    parts: dict[str, list[Part]] = {key: [] for key in undo}
    needs_room = dict.fromkeys(undo, Amount())
    for result in results:
        plan, needs_note = result.plan, is_full and _needs_note(result)
        key, going = SWEEP if plan.job else orphans, plan.amount_going
        if is_full:
            waiting = [c for c in plan.assessment.going if c.always_quarantine or needs_note]
            needs_room[key] += amount_of(waiting)
            going -= amount_of(waiting)
        if going.inodes:
            parts[key].append(Part(plan.id, plan.owner, going, going))
        for each in plan.estimates:
            if is_full and (undo[each.rule] or needs_note):
                needs_room[each.rule] += each.total
            else:
                parts[each.rule].append(
                    Part(plan.id, plan.owner, each.total, each.beyond_earlier_rules)
                )
    return parts, needs_room


def _needs_note(result: Result) -> bool:
    return result.plan.job is not None and note_protects_a_checkpoint(result.place, result.plan)
