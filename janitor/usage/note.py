"""What to tell an owner: why each of their jobs is still in the spool, and what frees it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from janitor.checkpoints.undeclared import Hint, Remedy
from janitor.model import Job, JobPlan, Kind, Status
from janitor.objections import is_spooling_input
from janitor.reasons import Cause
from janitor.units import human_duration, human_size
from janitor.usage.selection import Detail, Part
from janitor.usage.shares import By, Row, Share
from janitor.usage.spelling import Spelling

FEW_NAMES = 5
_PREMISES = {
    Remedy.SERIES: (
        "If each of its checkpoints alone is enough to restart, and you accept that the older "
        "ones are lost as results too"
    ),
    Remedy.DROP_DELETED: "If it deleted the files that it no longer sends, and did not move them",
}


class Step(NamedTuple):
    purpose: str  # a sentence, which ends in a colon if a command follows
    command: str = ""


class Item(Struct):
    row: Row
    kinds: list[tuple[Kind, int]]  # largest first
    why: str
    steps: list[Step]


def items(part: Part, most: int | None, spell: Spelling) -> list[Item]:
    """Largest first."""
    details = {str(detail.plan.id): detail for detail in sorted(part.details, key=_is_in_use)}
    shares: dict[str, list[Share]] = {}
    for share in part.usage.shares:
        shares.setdefault(share.job, []).append(share)
    found = []
    for row in part.usage.rows(By.JOB)[:most]:
        sizes: dict[Kind, int] = {}
        for share in shares[row.key]:
            sizes[share.kind] = sizes.get(share.kind, 0) + share.size
        detail = details.get(row.key)
        if row.state == Kind.ORPHAN:
            why, steps = _of_orphan(detail.plan if detail else None)
        elif detail and (job := detail.plan.job):
            why, steps = _of_job(job, detail, spell)
            steps += _while_it_stays(detail, part.usage.hints.get(job.id), spell)
        elif row.key.startswith("("):
            why, steps = _of_cluster(shares[row.key][0].cluster, spell)
        else:
            why, steps = "A transfer has left these files, and the job has no directory.", []
        found.append(Item(row, sorted(sizes.items(), key=lambda item: -item[1]), why, steps))
    return found


def _is_in_use(detail: Detail) -> bool:
    return not (detail.plan.skip and detail.plan.skip.cause is Cause.ELSEWHERE)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - FEW_NAMES:,} more" if len(names) > FEW_NAMES else ""
    return ", ".join(names[:FEW_NAMES]) + more


def _of_orphan(plan: JobPlan | None) -> tuple[str, list[Step]]:
    steps = [Step(f"Copy whatever you still need from {plan.path}")] if plan and plan.total else []
    if plan and plan.skip and plan.skip.cause is Cause.QUEUE_IN_DOUBT:
        return "It is not in the queue, which may have been lost. Ask your administrator.", steps
    return "It has left the queue, so these files can be removed at any time.", steps


def _of_cluster(cluster: int, spell: Spelling) -> tuple[str, list[Step]]:
    why = "The jobs of this cluster share its executable and item data, which go with the last."
    return why, [Step("If you need none of those jobs:", spell.condor("rm", cluster))]


def _of_job(job: Job, detail: Detail, spell: Spelling) -> tuple[str, list[Step]]:
    lasting = f" for {human_duration(time.time() - job.since)}" if job.since else ""
    remove = Step("If you no longer need it, remove it with its files:", spell.condor("rm", job.id))
    let_go = spell.condor("qedit", job.id, "LeaveJobInQueue", "false")
    match job.status:
        case Status.COMPLETED if job.in_spool:
            why = f"It has been completed{lasting}, and keeps its results until you fetch them."
            # A fetch can succeed and leave results behind, and HTCondor 25 then removes the job.
            purpose = "Only then fetch the rest, since that can remove the job with its files:"
            fetch = Step(purpose, spell.condor("transfer_data", job.id))
            last = Step("If it is still queued, and you have everything:", remove.command)
            return why, [_what_a_fetch_misses(detail), fetch, last]
        case Status.COMPLETED | Status.REMOVED:
            why = f"It has been {job.status.label}{lasting}, but is still in the queue."
            copy = Step(f"Copy whatever you still need from {detail.plan.path}")
            purpose = "If leave_in_queue keeps it there, let it go with its files:"
            return why, [copy, Step(purpose, let_go)]
        case Status.HELD if is_spooling_input(job):
            why = f"It has waited{lasting} for its input to arrive."
            return why, [Step("If that condor_submit was cut short:", remove.command)]
        case Status.HELD:
            reason = f": {job.hold_reason.rstrip('.')}" if job.hold_reason else ""
            release = Step("Mend the cause, and let it go on:", spell.condor("release", job.id))
            return f"It has been held{lasting}{reason}.", [release, remove]
        case Status.UNKNOWN:
            return "Nothing is known of it while the schedd is down.", []
        case _:
            why = f"It has been {job.status.label}{lasting}, and keeps its files until it ends."
            return why, [remove]


def _what_a_fetch_misses(detail: Detail) -> Step:
    such = f"subdirectories ({_listed(detail.nested)})" if detail.nested else "files"
    return Step(f"A fetch can silently miss {such}. First copy those from {detail.plan.path}")


def _while_it_stays(detail: Detail, hint: Hint | None, spell: Spelling) -> list[Step]:
    plan, steps = detail.plan, []
    if plan.gain:
        steps.append(Step(f"A sweep by janitor will take {human_size(plan.gain)} of it."))
    if hint and hint.submit_line:
        name, _, value = hint.submit_line.removeprefix("+").partition(" = ")
        edit = spell.condor("qedit", plan.id, name, value)
        purpose = f"{_PREMISES[hint.remedy]}, janitor can take {human_size(hint.size)}:"
        steps += [
            Step(purpose, edit),
            Step("For later jobs, in the submit file:", hint.submit_line),
        ]
    elif hint:
        size = human_size(hint.size)
        steps.append(
            Step(f"The job itself keeps {size} in older {hint.pattern}. Have it keep fewer.")
        )
    if detail.cores:
        size, names = human_size(sum(detail.cores.values())), _listed(sorted(detail.cores))
        steps.append(Step(f"You can delete {size} of core dumps ({names}) from {plan.path}"))
    return steps
