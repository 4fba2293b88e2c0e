"""Ways in which jobs write and delete files, for real jobs and for simulated ones alike.

    checkpoint_kinds.py KIND [STEP]

prints the last whole checkpoint in the current directory as JSON. With STEP, it then takes a step.
"""

import os
import sys
import zlib

SIZE = 4000
STEPS = 9
MISSING = None  # In `cut`: the step writes no checkpoint, and deletes none.


class Kind:
    """`cut` gives the share of its size that a step's checkpoint gets, if that is not all."""

    def __init__(self, name="step-{step}.ckpt", keep=1, cut=(), best=0, beside=(), lines=""):
        self.name, self.keep, self.cut, self.best = name, keep, dict(cut), best
        self.beside, self.lines = beside, lines

    def checkpoint(self, step):
        # hashlib is slow to import. The factor spreads the checksum over twelve digits.
        digest = f"{zlib.crc32(bytes(step) + b'.') * 65521:012x}"
        return self.name.format(step=step, hash=digest, slot="abcd"[step % 4])

    def written(self, step):
        return [each for each in range(1, step + 1) if self.cut.get(each, 1) is not MISSING]

    def has(self, step):
        """The checkpoints that the job has after this step."""
        written = self.written(step)
        return {
            self.checkpoint(each)
            for each in written
            if each == self.best or each in written[-self.keep :]
        }

    def last_whole(self, step):
        return self.checkpoint(max(each for each in range(1, step + 1) if each not in self.cut))

    def actions(self, step):
        if step in self.written(step):
            yield "write", self.checkpoint(step), int(SIZE * self.cut.get(step, 1))
        yield from (("delete", name) for name in self.has(step - 1) - self.has(step))
        for more in self.beside:
            yield from more(self, step)
        yield "write", "count", 2


def large_file(_, step):
    yield "write", "table", 10 * SIZE


def marker(kind, step):
    yield "delete", f"step-{step - 1}.done"
    if step not in kind.cut:
        yield "write", f"step-{step}.done", 0


def plots(_, step):
    yield "write", f"plots/step-{step}.png", 100


def frames(_, step):
    yield "delete", f"frame-{step - 1}.dat"
    yield "write", f"frame-{step}.dat", SIZE


def parts(ending):
    def move_the_finished_part(_, step):
        yield "move", f"part-{step - 1}.dat", f"done/part-{step - 1}.{ending}"
        yield "write", f"part-{step}.dat", SIZE

    return move_the_finished_part


def best_put_back(_, step):
    """After a restart before step 4, HTCondor takes the file that is put back for unchanged."""
    if step == 4:
        yield "copy", "best.pt", "saved/best"
    if step in (2, 4):
        yield "write", "best.pt", SIZE
    if step == 5:
        yield "copy", "saved/best", "best.pt"


AT_EVICTION = "when_to_transfer_output = ON_EXIT_OR_EVICT"
# With a file list, at most one dead checkpoint of these stays.
STEADY = {
    "keep-one": Kind(),
    "keep-two": Kind(keep=2),
    "hashed": Kind("{hash}.bin"),
    "ring": Kind("slot-{slot}.ckpt"),
    "best": Kind(best=2),
    "large-file": Kind(beside=[large_file]),
    "plots": Kind(beside=[plots]),
    "at-eviction": Kind(lines=AT_EVICTION),
}
# Each has deleted its last whole checkpoint when step 6 ends.
TORN = {
    "nearly-whole": Kind(cut={6: 0.95}),
    "then-a-small-upload": Kind(cut={5: 0.1, 6: MISSING}),
    "then-an-evictions-upload": Kind(cut={6: 0.1}, lines=AT_EVICTION),
    "then-a-resume": Kind(cut={6: 0.1, 7: MISSING, 8: MISSING}),
    "twice": Kind(cut={5: 0.1, 6: 0.1}),
    "with-a-marker": Kind(cut={5: 0.1, 6: 0.1}, beside=[marker]),
    "beside-a-large-file": Kind(cut={5: 0.1, 6: 0.1}, beside=[large_file]),
    "beside-new-results": Kind(cut={5: 0.1, 6: 0.1}, beside=[frames]),
}
# Each stops sending a file that it still needs. Only a list or the site's rule is safe for these.
MOVING = {
    "moves": Kind(beside=[parts("dat")]),
    "renames": Kind(beside=[parts("final"), plots]),
    "puts-back": Kind(beside=[best_put_back]),
}
KINDS = STEADY | TORN | MOVING


def copy_with_times(source, target):
    """Importing shutil would double the CPU time of each of a thousand starts."""
    with open(source) as original, open(target, "w") as copy:
        copy.write(original.read())
    status = os.stat(source)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def take(kind, step):
    for verb, path, *rest in kind.actions(step):
        target = path if verb in ("write", "delete") else rest[0]
        os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
        if verb == "write":
            with open(path, "w") as stream:
                stream.write(f"{step}\n".ljust(rest[0])[: rest[0]])
        elif os.path.exists(path):
            {"delete": os.remove, "move": os.rename, "copy": copy_with_times}[verb](path, *rest)


def last_whole_here(kind):
    names = {kind.checkpoint(step) for step in range(1, STEPS + 1)}.intersection(os.listdir())
    whole = [name for name in names if os.path.getsize(name) == SIZE]
    return max((step_in(name) for name in whole), default=0)


def step_in(path):
    with open(path) as stream:
        return int(stream.readline())


if __name__ == "__main__":
    kind = KINDS[sys.argv[1]]
    print(f'{{"found": {last_whole_here(kind)}}}')
    if sys.argv[2:]:
        take(kind, int(sys.argv[2]))
