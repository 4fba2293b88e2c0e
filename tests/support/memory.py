"""A job directory held in memory, for the pure rules."""

from janitor.core import VM_UNIVERSE, Entry, Form, JobId, Status
from janitor.rules.evidence import Evidence
from janitor.rules.planner import decide
from janitor.rules.policy import Policy
from tests.support.jobs import make_job

NOW = 1_000_000_000
MINUTE, HOUR = 60, 3600


class Directory:
    def __init__(self, **job):
        job = {"status": Status.IDLE, "universe": VM_UNIVERSE, "vm_type": "vmware"} | job
        self.job = make_job(JobId(1, 0), **job)
        self.entries = {}
        self.data = {}

    def add(self, name, age=HOUR, content="x", size=None, form=Form.FILE):
        self.data[name] = content.encode() if isinstance(content, str) else content
        size = len(self.data[name]) if size is None else size
        self.entries[name] = Entry(name, form, size, int(NOW - age) * 10**9)

    def generation(self, stem, age, *names, vmss="state", memory=1):
        self.add(f"{stem}_condor.vmx", age, 'a = "b"\n' + "".join(f'k = "{n}"\n' for n in names))
        self.add(f"{stem.lower()}_condor.vmss", age, vmss)
        self.add(f"{stem.lower()}_condor.vmem", age, size=memory)

    def disk(self, name, parent=None, *extents):
        lines = [f'RW 1 SPARSE "{extent}"' for extent in extents or [name]]
        self.add(name, HOUR, "\n".join([*lines, f'parentFileNameHint="{parent or ""}"']))

    def read(self, path, length, offset=0):
        assert self.entries[path].form is Form.FILE
        return self.data[path][offset : offset + length]

    def children(self, path):
        return []

    def evidence(self, order=None, **pins):
        entries = [self.entries[name] for name in order or self.entries]
        return Evidence(self.job, entries, self, NOW, **pins)

    def plan(self, order=None, **pins):
        plan = decide("/job", self.evidence(order, **pins), None, Policy())
        assert not plan.failed, plan.skip  # The guard must agree with sound rules.
        return plan

    def reasons(self):
        return {g.name: str(g.reason) for g in self.plan().assessment.claims}

    def going(self, suffix=""):
        return {name for name in self.plan().paths_going if name.endswith(suffix)}

    def sweep(self):
        for name in self.plan().paths_going:
            del self.entries[name]
