"""The guard, an independent check of each plan, stops a faulty rule from removing needed files."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from janitor import config, rules
from janitor.core import Assessment, Claim, Entry, Form, Origin, Series, Status, Verdict
from janitor.core.reasons import Cause, Reason, Skip
from janitor.rules import guard
from janitor.rules.planner import decide
from janitor.rules.policy import Policy
from janitor.rules.rule import Rule
from tests.support.memory import HOUR, NOW, Directory
from tests.support.spools import ALL_RULES, CORE

ON = config.parse(ALL_RULES.encode()).rules
DAY = 24 * HOUR
DIRECTORY = "cluster1.proc0.subproc0"


def entry(name, age=9 * DAY, form=Form.FILE):
    return Entry(name, form, 1, (NOW - age) * 10**9)


def vm():
    job = Directory(named=("input.iso",))
    job.generation("vmOLD000", 9 * DAY, "isoOLD000.iso", "d-000001.vmdk")
    job.generation("vmNEW000", 8 * DAY, "isoNEW000.iso", "d-000003.vmdk")
    for name in ("isoOLD000.iso", "isoNEW000.iso", "input.iso", "nvram", "vmware.log", "results"):
        job.add(name, 9 * DAY)
    job.disk("d.vmdk")
    job.disk("d-000001.vmdk", "d.vmdk")
    job.disk("d-000002.vmdk", "d.vmdk")
    job.disk("d-000003.vmdk", "d-000002.vmdk")
    return job


def vanilla():
    job = Directory(universe=5, series=(Series(("s{n}",)),), named=("s0", "core.input"))
    for step in range(5):
        job.add(f"s{step}", (10 - step) * DAY)
    for name in ("results", "core.py", "_condor_stdout"):
        job.add(name, 9 * DAY)
    job.add("link", 9 * DAY, form=Form.IRREGULAR)
    for name, age in (("core.input", 9 * DAY), ("core.1", 9 * DAY), ("core.2", 2 * DAY)):
        job.add(name, age, CORE)
    return job


def taken(job, rule, origin, names, **evidence):
    """What goes if this rule claims these names, and no other rule keeps them."""
    claim = Claim("x", Verdict.REMOVE, Reason.SUPERSEDED, "", 0, 0, tuple(names), (), origin)
    faulty = Rule(name=rule, summary="", judge=lambda *_: [Assessment(rule, (claim,))])
    saved, rules.RULES = rules.RULES, (faulty,)
    try:
        plan = decide("/job", job.evidence(settings=ON, **evidence), None, Policy())
    finally:
        rules.RULES = saved
    assert plan.failed != bool(plan.names_going)
    return {name for _, name in plan.names_going}


def wrong_claims(job, likely):
    """Mostly near misses, since a claim that is far off is refused at once."""
    anything = st.sampled_from([*job.entries, "absent", "../x", "."])
    names = st.tuples(st.sets(st.sampled_from(likely), min_size=1), st.sets(anything, max_size=2))
    rule = st.sampled_from([*guard.GUARDS, "unknown"])
    origin = st.sampled_from([Origin.DIRECTORY] * 5 + list(Origin))
    return st.tuples(rule, origin, names.map(lambda both: sorted(both[0] | both[1])))


@settings(max_examples=1500)
@given(wrong_claims(vm(), [name for name in vm().entries if name[:3] in ("vmO", "vmo", "d-0")]))
def test_a_faulty_rule_always_leaves_a_vm_one_complete_generation_with_its_disks(claim):
    left = vm().entries.keys() - taken(vm(), *claim)
    assert {"d.vmdk", "nvram", "vmware.log", "results", "input.iso"} <= left
    old = {"vmOLD000_condor.vmx", "vmold000_condor.vmss", "vmold000_condor.vmem"}
    old |= {"isoOLD000.iso", "d-000001.vmdk"}
    new = {"vmNEW000_condor.vmx", "vmnew000_condor.vmss", "vmnew000_condor.vmem"}
    new |= {"isoNEW000.iso", "d-000002.vmdk", "d-000003.vmdk"}
    assert old <= left or new <= left


@settings(max_examples=1500)
@given(wrong_claims(vanilla(), ["s1", "s2", "s3", "s4", "core.1", "core.2"]))
def test_a_faulty_rule_can_take_only_old_checkpoints_and_old_core_dumps(claim):
    assert taken(vanilla(), *claim) <= {"s1", "s2", "s3", "core.1"}


def test_the_guard_allows_correct_removals():
    old = [name for name in vm().entries if "old" in name.lower()] + ["d-000001.vmdk"]
    assert taken(vm(), "vmware", Origin.DIRECTORY, old) == set(old)
    assert taken(vanilla(), "series", Origin.DIRECTORY, ["s1", "s2"])
    assert taken(vanilla(), "core-dumps", Origin.DIRECTORY, ["core.1"])


def test_the_guard_refuses_to_remove_disks_that_a_vm_still_uses():
    for disk in ("d.vmdk", "d-000002.vmdk", "d-000003.vmdk"):
        assert not taken(vm(), "vmware", Origin.DIRECTORY, [disk])


def test_the_guard_allows_removing_a_transfer_only_if_it_is_dead():
    def goes(*beside, **job):
        incoming = [entry("half"), *beside]
        directory = Directory(universe=5, **job)
        return taken(directory, "dead-transfers", Origin.TRANSFER, ["half"], transfer=incoming)

    assert goes()
    assert not goes(entry(".ccommit.con"))
    assert not goes(entry("fresh", HOUR))
    assert not goes(status=Status.RUNNING, executing=True)


def test_the_guard_allows_removing_only_a_real_and_old_enough_orphan():
    def goes(name=DIRECTORY, age=9 * DAY, status=Status.UNKNOWN, doubt=None):
        left = {Origin.LEVEL: [entry(name, age, Form.DIRECTORY)]}
        job = Directory(universe=0, status=status)
        return taken(job, "orphans", Origin.LEVEL, [name], orphan_files=left, queue_doubt=doubt)

    assert goes()
    assert not goes("cluster10001.proc0.subproc0")
    assert not goes(age=DAY)
    assert not goes(status=Status.HELD)
    assert not goes(doubt=Skip(Cause.QUEUE_IN_DOUBT, ""))


def test_the_guard_refuses_an_orphan_with_a_file_older_than_the_queue():
    def goes(queue_age, oldest_age=9 * DAY, transfer_age=9 * DAY):
        oldest = (NOW - oldest_age) * 10**9
        directory = replace(entry(DIRECTORY, form=Form.DIRECTORY), oldest_inside=oldest)
        left = {Origin.LEVEL: [directory, entry(f"{DIRECTORY}.tmp", transfer_age)]}
        job, created = Directory(universe=0, status=Status.UNKNOWN), NOW - queue_age
        return taken(
            job, "orphans", Origin.LEVEL, [DIRECTORY], orphan_files=left, queue_created=created
        )

    assert goes(queue_age=9 * DAY)
    assert not goes(queue_age=9 * DAY - 1)
    assert not goes(queue_age=10 * DAY, oldest_age=11 * DAY)
    assert not goes(queue_age=10 * DAY, transfer_age=11 * DAY)
