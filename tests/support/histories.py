"""A job, its ad and its spool as HTCondor would leave them, in memory and with the truth beside."""

import functools
import random

from msgspec.structs import replace

from janitor.core import Entry, Form, JobId, Series, Status
from janitor.core.pattern import Pattern
from janitor.core.units import SECOND, Duration
from janitor.rules.evidence import EmptyContents, Evidence
from janitor.rules.planner import decide
from janitor.rules.policy import Policy
from tests.support import habit_job
from tests.support.jobs import changed, make_job

AT_ONCE = Policy(settle=Duration("0s"))
_pattern = functools.cache(Pattern)


@functools.cache
def _names_after(habit, step):
    return frozenset(habit_job.has(habit, step))


class History:
    """`listed` jobs send all that they have. The others send what this run wrote."""

    def __init__(self, habit, seed=0, *, listed=False, tick=1, pace=600, scale=1, **job):
        self.settings = job.pop("settings", {})
        self.habit, self.listed, self.tick, self.pace, self.scale = habit, listed, tick, pace, scale
        self.random = random.Random(seed)
        self.now = 1_700_000_000 + self.random.random()
        self.job = make_job(JobId(1, 0), Status.IDLE, universe=5, has_exit_code=True)
        self.job = changed(self.job, **job)
        self.spool, self.memory = {}, frozenset()
        self.step, self.written, self.sent = 0, set(), {}
        self.run_ended, self.reconnected = 0, False
        self.deleted = set()  # in the run that sent them
        self.cherished = set()
        self.taken, self.written_at = set(), {}

    @classmethod
    def with_series(cls, habit, *arguments, keep=2, **options):
        return cls(
            habit, *arguments, series=(Series((habit_job.PATTERNS[habit],), keep),), **options
        )

    @property
    def has(self):
        return set(_names_after(self.habit, self.step))

    @property
    def current(self):
        """The checkpoint that a restart needs."""
        torn = habit_job.size_of(self.habit, self.step) < habit_job.SIZE
        return habit_job.name_of(self.habit, self.step - torn)

    def stamp(self):
        return int(self.now * SECOND) // self.tick * self.tick

    def start(self):
        self.job = changed(
            self.job,
            status=Status.RUNNING,
            has_shadow=True,
            executing=True,
            starts=self.job.run.starts + 1,
            started=int(self.now),
            clock_set_back=self.run_ended > int(self.now) + 1,
        )
        self.written, self.reconnected = set(), False

    def reconnect(self):
        self.job = changed(self.job, starts=self.job.run.starts + 1, reconnected=int(self.now))
        self.reconnected = True

    def evict(self):
        self.now += self.random.choice([0.01, self.pace / 2])
        self.run_ended = int(self.now)
        self.job = changed(
            self.job, status=Status.IDLE, has_shadow=False, executing=False, clock_set_back=False
        )

    def checkpoint(self, steps=1, speed=10**8, heard=True, sends=True):
        for _ in range(steps):
            self.now += self.pace * self.random.uniform(1, 1.5)
            old = self.has
            self.step += 1
            for name in self.has - old:
                self.written_at[name] = self.step
                self.sent[name] = habit_job.size_of(self.habit, self.step) * self.scale
            self.deleted |= (old - self.has) & self.written
            self.written = self.has if self.listed else (self.written | self.has - old) & self.has
            if sends:
                self.upload(self.written, speed, heard)
                self._note_cherished(old - self.has)

    def _note_cherished(self, dropped):
        self.cherished &= self.has
        if text := habit_job.PATTERNS[self.habit]:
            numbers = _pattern(text).numbers
            highest = max((n for name in dropped for n in numbers(name)), default=0)
            older = self.written - {habit_job.name_of(self.habit, self.step)}
            if self.habit != "recount":
                self.cherished |= {
                    name for name in older if any(n < highest for n in numbers(name))
                }

    def tear(self):
        """An eviction's upload, between deleting the old checkpoints and finishing the next."""
        name = habit_job.name_of(self.habit, self.step + 1)
        self.now += self.pace
        self.sent[name] = int(habit_job.SIZE * self.scale * self.random.choice([0, 0.1, 0.9]))
        self.upload({name})

    def upload(self, names, speed=10**8, heard=True):
        began, arrivals = self.now, {}
        for name in self.random.sample(sorted(names), len(names)):
            self.now += self.sent[name] / speed * self.random.choice([0, 1, 1])  # with ties
            arrivals[name] = self.stamp()
        for name, mtime in arrivals.items():
            self.now += self.random.choice([0.0001, 0.001])
            self.spool[name] = Entry(name, Form.FILE, self.sent[name], mtime, ctime=self.stamp())
        # The shadow can note the start after the first arrivals, and after the commit too.
        began += self.random.choice([0, 0, 1.5])
        if heard and not self.reconnected:
            finished = int(max(began, self.now))
            self.job = changed(self.job, upload_started=int(began), upload_finished=finished)

    def chown(self, names=None):
        """Or a copy that keeps mtimes. For some names only, it is a roll-back."""
        for name in self.spool if names is None else names:
            self.spool[name] = replace(self.spool[name], ctime=self.stamp())

    def lose_the_unseen(self):
        """A stated limit: the evidence can be destroyed before any sweep has seen it."""
        self.cherished &= {fact.name for fact in self.memory if fact.what == "cherished"}

    def copy_without_times(self):
        self.lose_the_unseen()
        for name in self.random.sample(sorted(self.spool), len(self.spool)):
            self.now += self.random.choice([0, 0.01, 3])
            self.spool[name] = replace(self.spool[name], mtime=self.stamp(), ctime=self.stamp())

    def write_by_hand(self, name):
        self.spool[name] = Entry(name, Form.FILE, 1, self.stamp(), ctime=self.stamp())

    def evidence(self):
        entries = list(self.spool.values())
        known = {"memory": self.memory, "settings": self.settings}
        return Evidence(self.job, entries, self.contents(), self.now, **known)

    def contents(self):
        return EmptyContents()

    def plan(self):
        plan = decide("/job", self.evidence(), None, AT_ONCE)
        assert not plan.failed, plan.skip  # The guard must agree with sound rules.
        return plan

    def reasons(self):
        return {g.name: str(g.reason) for g in self.plan().assessment.claims}

    def sweep(self, rolled_back=False):
        """The names that went."""
        plan = self.plan()
        if plan.assessment.memory is not None:
            self.memory = plan.assessment.memory
        going = set(plan.paths_going)
        if rolled_back:
            self.chown(going)
        else:
            self.taken.update(going)
            self.spool = {name: entry for name, entry in self.spool.items() if name not in going}
        return going


LIST = "files.txt"
LIST_FAULTS = ("not-rewritten", "only-touched", "cut", "ls", "from-below")


class ListingHistory(History):
    """Its job writes a file list before each checkpoint, and at times with one of `faults`."""

    def __init__(self, *arguments, faults=(), **options):
        super().__init__(*arguments, file_list=LIST, **options)
        self.faults = faults
        self.in_sandbox, self.in_spool, self.wrote_list = b"", b"", False
        self.came_back = set()  # Dead files that a restart has given back to the job.
        self.moved = set()  # It has moved these into a directory that no upload holds.

    def start(self):
        super().start()
        self.came_back = self.spool.keys() - self.has - {LIST}
        self.in_sandbox, self.wrote_list = self.in_spool, False

    def write_list(self):
        fault = self.random.choice([*self.faults, None, None])
        if self.faults and self.step % 5 == 0:  # It also keeps a copy of a checkpoint as a result.
            self.moved.add(self.current)
        top = [*self.has, *self.came_back, LIST]
        paths = [*(f"./done/{name}" for name in self.moved), *(f"./{name}" for name in top)]
        paths = self.random.sample(sorted(paths), len(paths))
        text = "".join(f"{path}\n" for path in [*paths, "."]).encode()
        self.wrote_list = self.wrote_list or fault != "not-rewritten"
        if fault == "cut":
            self.in_sandbox = text[: self.random.randrange(len(text))]
        elif fault == "ls":
            self.in_sandbox = "".join(f"{name}\n" for name in sorted(top)).encode()
        elif fault == "from-below":
            self.in_sandbox = f"./{self.current}\n.\n".encode()
        elif fault is None:
            self.in_sandbox = text

    def upload(self, names, speed=10**8, heard=True):
        is_checkpoint = names is self.written
        if is_checkpoint:
            self.write_list()
        if self.wrote_list or (self.listed and is_checkpoint):
            self.in_spool, self.sent[LIST] = self.in_sandbox, len(self.in_sandbox)
            names = {*names, LIST}
        super().upload(names, speed, heard)

    def contents(self):
        return self

    def read(self, path, length, offset=0):
        assert path == LIST
        return self.in_spool[offset : offset + length]


class KindHistory(History):
    """Its job is one of `checkpoint_kinds.KINDS`, and gets the whole spool back at each start."""

    def __init__(self, kind, seed, *, with_list, **options):
        lists = {"file_list": LIST} if with_list else {}
        super().__init__("", seed, uploads_at_eviction=bool(kind.lines), **lists, **options)
        self.kind, self.sandbox, self.given, self.text = kind, {}, {}, b""

    @property
    def dead_checkpoints(self):
        ever = {self.kind.checkpoint(step) for step in self.kind.written(self.step)}
        return ever.intersection(self.spool) - self.kind.has(self.step)

    def start(self):
        super().start()
        # Each path's size, and what stands for its mtime.
        self.given = {name: (entry.size, "given") for name, entry in self.spool.items()}
        self.sandbox = dict(self.given)

    def checkpoint(self, heard=True):
        self.now += self.pace * self.random.uniform(1, 1.5)
        self.step += 1
        for verb, path, *rest in self.kind.actions(self.step):
            if verb == "write":
                self.sandbox[path] = rest[0], self.step
            elif path in self.sandbox:
                file = self.sandbox[path] if verb == "copy" else self.sandbox.pop(path)
                self.sandbox |= dict.fromkeys(rest, file)
        if self.job.instructions.file_list:
            self.text = "".join(f"./{path}\n" for path in {*self.sandbox, LIST}).encode() + b".\n"
            self.sandbox[LIST] = len(self.text), self.step
        self.send_changed(heard)

    def evict(self):
        if self.job.checkpointing.uploads_at_eviction:
            self.now += 1
            self.send_changed()
        super().evict()

    def send_changed(self, heard=True):
        changed = {p: f for p, f in self.sandbox.items() if "/" not in p and f != self.given.get(p)}
        self.sent = {name: size for name, (size, _) in changed.items()}
        self.upload(changed, heard=heard)

    def contents(self):
        return self

    def read(self, path, length, offset=0):
        return self.text[offset : offset + length]
