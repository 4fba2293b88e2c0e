"""The quick tests that spare most jobs the rules never change a plan or a hint."""

from unittest import mock

from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from janitor import config, rules
from janitor.core import Entry, Form, Origin, Series, Status
from janitor.core.reasons import Cause, Skip
from janitor.rules.hints import undeclared
from janitor.rules.planner import decide
from janitor.rules.policy import Policy
from tests.support.memory import HOUR, NOW, Directory
from tests.support.spools import ALL_RULES, CORE

FILES = {
    "input.tar": "x",
    "_condor_stdout": "x",
    "core.7": CORE,
    "app.core": CORE,
    "xen.mem.ckpt": "x",
    "vmAAAAAA_condor.vmx": 'a = "b"',
    "vmAAAAAA_condor.vmss": "x",
    "files.txt": "./files.txt\n./step-3\n.\n",
}
STEPS = {f"step-{number}": "x" for number in (1, 2, 3)}
UPLOAD = {"started": NOW - 900 * HOUR, "upload_started": NOW - HOUR, "upload_finished": NOW - HOUR}
# Each of these alone is enough to interest some rule, or to make janitor skip the job.
TRAITS = (
    {"universe": 13, "vm_type": "vmware"},
    {"universe": 13, "vm_type": "kvm"},
    {"series": (Series(("step-{n}",)),), "declares_series": True},
    {"has_exit_code": True, "starts": 1, **UPLOAD},
    {"uploads_at_eviction": True, "starts": 1, **UPLOAD},
    {"file_list": "files.txt"},
    {"drop_deleted": True},
    {"drop_deleted": False},
    {"in_spool": True},
    {"status": Status.RUNNING, "has_shadow": True},
    {"status": Status.COMPLETED},
    {"barred": Skip(Cause.OPTED_OUT, "its owner set JanitorSkip")},
)
OLD_FILE = Entry("left", Form.FILE, 1, (NOW - 99 * HOUR) * 10**9)


class WithSubdirectory(Directory):
    def children(self, path):
        return [replace(OLD_FILE, name=name) for name in STEPS]


@st.composite
def evidences(draw):
    traits = draw(st.lists(st.sampled_from(TRAITS), max_size=3))
    job = {"universe": 5, "vm_type": ""} | {k: v for each in traits for k, v in each.items()}
    directory = WithSubdirectory(**job)
    files = {name: FILES[name] for name in draw(st.sets(st.sampled_from(sorted(FILES))))}
    for name, content in sorted((files | draw(st.sampled_from([{}, STEPS]))).items()):
        directory.add(name, draw(st.sampled_from([0, HOUR, 50 * HOUR])), content)
    # An upload gives each file a ctime that is later than its mtime.
    entries = [replace(entry, ctime=entry.mtime + 1) for entry in directory.entries.values()]
    if draw(st.integers(0, 3)) == 0:
        entries.append(replace(OLD_FILE, name="out", form=Form.DIRECTORY, files=3))
    tables = config.parse(draw(st.sampled_from(["", ALL_RULES])).encode()).rules
    outside = [{}, {}, {"transfer": [OLD_FILE]}, {"orphan_files": {Origin.LEVEL: [OLD_FILE]}}]
    evidence = directory.evidence(settings=tables, **draw(st.sampled_from(outside)))
    return replace(evidence, entries=() if evidence.orphan_files else entries)


def job_that_has_deleted_checkpoints():
    """Chance seldom gives all of these times at once."""
    directory = Directory(universe=5, vm_type="", has_exit_code=True, starts=1, **UPLOAD)
    for name, age in zip(STEPS, (50 * HOUR, 40 * HOUR, HOUR), strict=True):
        directory.add(name, age)
    entries = [replace(entry, ctime=entry.mtime + 1) for entry in directory.entries.values()]
    return replace(directory.evidence(), entries=entries)


@settings(max_examples=1000)
@example(job_that_has_deleted_checkpoints(), None)
@given(evidences(), st.sampled_from([None, Skip(Cause.TRANSFERRING, "a file has arrived")]))
def test_asking_only_the_rules_that_may_apply_gives_the_same_plan_as_asking_all(evidence, transfer):
    always_asked = [replace(rule, may_apply=lambda _: True) for rule in rules.RULES]
    quick = decide("/job", evidence, transfer, Policy())
    assert quick == decide("/job", evidence, transfer, Policy(), always_asked)


@settings(max_examples=1000)
@given(evidences())
def test_the_quick_test_for_a_hint_hides_no_hint(evidence):
    quick = undeclared.find(evidence, ())
    with mock.patch.object(undeclared, "may_have_hint", return_value=True):
        assert quick == undeclared.find(evidence, ())


def test_no_rule_is_asked_about_an_ordinary_job():
    directory = Directory(universe=5, vm_type="")
    directory.add("input.tar")
    assert [rule.name for rule in rules.RULES if rule.may_apply(directory.evidence())] == []
    assert not undeclared.may_have_hint(directory.evidence())
