"""The option that holds the clusters which are filling a volume. It frees nothing."""

from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import replace

from janitor.commands.advise import hold_policy
from janitor.commands.advise.options import GROWTH, NOTHING, Flags, Going, Lines, Option, Part
from janitor.commands.shared.lines import job_lists, pending
from janitor.commands.shared.lines.conflicts import exception
from janitor.commands.shared.lines.shell import Step
from janitor.commands.shared.sections import growth as words
from janitor.condor.messages import Conflict
from janitor.condor.queue import ScheddQueue
from janitor.condor.versions import can_disable_one_user
from janitor.core import Amount, Job, JobId
from janitor.core.job import SCHEDULER_UNIVERSE
from janitor.core.limits import CEILING_SUBCODE
from janitor.core.text import first_few, plural
from janitor.core.units import human_duration
from janitor.inventory.history.outlook import Forecast

_REASON = "Held because the spool is filling up"
_REFUSAL = "The spool is filling up"
# A job that is sending its results has done its work, which a hold would lose.
_CAN_BE_HELD = "member(JobStatus, {1,2,7})"
_IDLE, _RUNNING = 'unparse(JobStatus) == "1"', 'member(unparse(JobStatus), {"2", "7"})'
_HELD_BY_THIS = f"HoldReasonCode == 1 && HoldReasonSubCode == {CEILING_SUBCODE}"


def option(forecast: Forecast, queue: ScheddQueue | None, flags: Flags) -> Option:
    """`queue` is None while the schedd is down."""
    owners = [cause.owner for cause in forecast.causes if not cause.kind]
    clusters = [
        each.cluster
        for owner in owners
        if flags.scope.owner in (None, owner)
        for each in forecast.clusters_of(owner)
        if each.cluster
    ]
    if queue and clusters:
        return _Holds(clusters, queue, flags).option()
    if clusters:
        return no_hold("Once the schedd is back, `janitor advise` shows how to hold these jobs.")
    if owners:
        return no_hold("None of the growing jobs is selected.")
    if forecast.causes:
        cause = words.name(forecast.causes[0], forecast)
        return no_hold(f"The growth comes from {cause}, so janitor names no job to hold.")
    return no_hold("janitor has found no main cause of the growth, so it names no job to hold.")


def no_hold(*sentences: str) -> Option:
    return Option(GROWTH, Going(Amount(), Amount()), " ".join(sentences), NOTHING)


class _Holds:
    def __init__(self, clusters: Sequence[int], queue: ScheddQueue, flags: Flags) -> None:
        self._clusters, self._queue = clusters, queue
        self._shell, self._is_narrowed = flags.shell, flags.scope.constrained
        within = job_lists.covering_clusters(clusters)
        idle, running = queue.matching([f"{within} && {test}" for test in (_IDLE, _RUNNING)])
        # A cluster can have 100,000 idle jobs, and one of them stands for the others.
        first = {job.cluster: job for job in sorted(idle, reverse=True)}
        sample = running | (idle if self._is_narrowed else set(first.values()))
        self._jobs = [
            j for j in pending.fetch(queue, sample) if pending.is_selected(j, flags.scope)
        ]
        self._ids = [job.id for job in self._jobs] if self._is_narrowed else sorted(idle | running)
        self._conflicts: dict[int, dict[Conflict, None]] = {cluster: {} for cluster in clusters}
        for job, found in hold_policy.removals(self._ids, queue).items():
            self._conflicts[job.cluster] |= dict.fromkeys(found)

    def option(self) -> Option:
        if self._jobs and all(_is_only_input(job) for job in self._jobs):
            return self._refuse_new_jobs()
        spared: dict[str, list[int]] = {}
        for cluster in self._clusters:
            if why := self._why_not(cluster):
                spared.setdefault(why, []).append(cluster)
        remarks = [
            f"There is no hold for {_named(some)}, because {why}" for why, some in spared.items()
        ]
        clusters = set(self._clusters).difference(*spared.values())
        if not clusters:
            return no_hold(*remarks)
        jobs = [job for job in self._jobs if job.id.cluster in clusters]
        ids = [job for job in self._ids if job.cluster in clusters]
        owners = {job.id.cluster: job.owner for job in jobs}
        conflicts = list(
            dict.fromkeys(c for each in sorted(clusters) for c in self._conflicts[each])
        )
        effect = [
            f"Holds the idle and running jobs of {_named(clusters)}. That frees nothing, but stops "
            "the growth. A running job loses its work since its last checkpoint.",
            *_warnings(jobs, conflicts),
            *remarks,
        ]
        going = Going.of([Part(job, owners[job.cluster], Amount(), Amount()) for job in ids])
        return self._with_lines(
            Option(GROWTH, going, " ".join(effect), "", undo=True), ids, conflicts
        )

    def _refuse_new_jobs(self) -> Option:
        owners = sorted({job.owner for job in self._jobs})
        who = ", ".join(owners)
        cause = "The growth is the input of new jobs, so a hold would not stop it."
        if not can_disable_one_user(self._queue.schedd_version()):
            return no_hold(
                f"{cause} Ask {who} to stop submitting. Do not use `condor_qusers -disable`: with "
                "this version of the schedd, that makes other owners' submissions fail too."
            )
        effect = (
            f"{cause} This makes the schedd refuse further jobs from {who}. It frees nothing. The "
            "queued jobs go on, but a running DAG fails if it cannot submit its next node."
        )
        parts = [Part(job.id, job.owner, Amount(), Amount()) for job in self._jobs]
        refuse = self._shell.condor("qusers", "-disable", *owners, "-reason", _REFUSAL)
        release = self._shell.condor("qusers", "-enable", *owners)
        return Option(GROWTH, Going.of(parts), effect, refuse, undo=True, release=release)

    def _why_not(self, cluster: int) -> str:
        jobs = [job for job in self._jobs if job.id.cluster == cluster]
        if not jobs:
            return f"no {'selected ' if self._is_narrowed else ''}job there is idle or running."
        if any(map(_manages_a_dag, jobs)):
            return "the nodes of a DAG go on writing while its manager is held. Ask its owner."
        if any(c.is_jobs_own and not hold_policy.leaves_time(c) for c in self._conflicts[cluster]):
            return "the jobs' own periodic_remove may delete them after a hold. Ask their owner."
        return ""

    def _with_lines(self, option: Option, ids: list[JobId], conflicts: list[Conflict]) -> Option:
        shell = self._shell
        whole = job_lists.of_clusters({job.cluster for job in ids})
        tests = job_lists.constraints(ids) if self._is_narrowed else [whole]
        hold = "hold", "-reason", _REASON, "-subcode", CEILING_SUBCODE, "-constraint"
        holds = [shell.condor(*hold, f"{test} && {_CAN_BE_HELD}") for test in tests]
        steps = Step.several("To hold them, run:", holds)
        release = [shell.condor("release", "-constraint", f"{t} && {_HELD_BY_THIS}") for t in tests]
        option = replace(option, release="\n".join(release))
        if exceptions := [
            f"{each.name} = ($({each.name})) && {exception(each)}"
            for each in conflicts
            if not hold_policy.leaves_time(each)
        ]:
            then = [Step("Have HTCondor read it:", shell.master("reconfig")), *steps]
            lines = "\n".join(dict.fromkeys(exceptions))
            return replace(option, apply=lines, apply_as=Lines.HTCONDOR_CONFIGURATION, then=then)
        return replace(option, purpose=steps[0].purpose, apply=steps[0].command, then=steps[1:])


def _manages_a_dag(job: Job) -> bool:
    return job.universe == SCHEDULER_UNIVERSE and any("dagman" in name for name in job.names.inputs)


def _is_only_input(job: Job) -> bool:
    return job.in_spool and not (job.running or job.run.starts)


def _warnings(jobs: Sequence[Job], conflicts: Sequence[Conflict]) -> Iterator[str]:
    if uploading := sum(job.running and job.checkpointing.uploads_at_eviction for job in jobs):
        yield f"The hold can make {plural(uploading, 'job')} send all files to the spool once more."
    if any(map(_is_only_input, jobs)):
        yield "If the input of new jobs is the cause, also ask the owner to stop submitting."
    for each in conflicts:
        name = "Their own periodic_remove" if each.is_jobs_own else each.name
        if each.seconds and hold_policy.leaves_time(each):
            yield (
                f"{name} deletes held jobs, with their files, within "
                f"{human_duration(each.seconds)}. So release them tomorrow at the latest."
            )
        else:
            yield f"{name} may delete held jobs, with their files, so first make an exception."


def _named(clusters: Collection[int]) -> str:
    numbers = first_few([str(cluster) for cluster in sorted(clusters)], 5)
    return f"cluster{'s' if len(clusters) > 1 else ''} {numbers}"
