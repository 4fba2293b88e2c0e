"""A self-checkpointing job with habits, which logs what it writes and deletes.

    habit_job.py HABIT STEPS SECONDS LOG [PAUSE...]

It takes one step, exits with 85, and is started again. Before each step in PAUSE it waits for
the file LOG.go<step>. The simulation takes its habits from here too.
"""

import os
import sys
import time
import zlib

SIZE = 4000
RECOUNT_AT = 8
TORN_AT = (5, 11)
# Each habit's pattern. Names by date, score or hash have none.
HABITS = {
    "numbered": "step-{n}.ckpt",
    "three": "step-{n}.ckpt",
    "hoarder": "step-{n}.ckpt",
    "best": "step-{n}.ckpt",
    "milestones": "step-{n}.ckpt",
    "buffer": "step-{n}.ckpt",
    "recount": "step-{n}.ckpt",
    "torn": "step-{n}.ckpt",
    "directories": "checkpoint-{n}",
    "dated": "",
    "scored": "",
}
PATTERNS = HABITS | {"hoarding-recount": "step-{n}.ckpt"}  # It is only simulated.


def loss(step):
    return {2: 0.5, 12: 0.4}.get(step, 0.6 + step * 37 % 23 / 100 + step / 10000)


def name_of(habit, step):
    if habit == "dated":
        return f"state-{(26 + step) % 30 + 1:02}-{(26 + step) // 30 + 6:02}-2026.ckpt"
    if habit == "scored":
        return f"model_loss{loss(step):.4f}.pt"
    if habit.endswith("recount"):
        step = step * 100 if step < RECOUNT_AT else step - RECOUNT_AT + 1
    return PATTERNS[habit].replace("{n}", str(step))


def size_of(habit, step):
    return SIZE // 10 if habit == "torn" and step in TORN_AT else SIZE


def has(habit, step):
    """The names that the job has once it has taken this step."""
    steps = range(1, step + 1)
    newest = step if habit.startswith("hoard") else {"three": 3, "buffer": 1}.get(habit, 2)
    kept = set(steps[-newest:])
    if habit in ("best", "directories", "scored"):
        kept.update(sorted(steps, key=loss)[:1])
    if habit == "milestones":
        kept.update(steps[2::6])
    buffers = {f"replay-{each}.dat" for each in steps if habit == "buffer"}
    return {name_of(habit, each) for each in kept} | buffers


def next_state(state):
    """Unlike hashlib, zlib costs nothing to import."""
    return f"{zlib.crc32(f'after {state}'.encode()):08x}"


def as_json(plain):
    """Importing json would treble the CPU time of each of a thousand starts."""
    return repr(plain).replace("'", '"')


class Sandbox:
    def __init__(self, habit, log):
        self.habit, self.log = habit, log
        self.home = "out" if habit == "directories" else "."

    def note(self, **event):
        with open(self.log, "a") as stream:
            stream.write(as_json(event) + "\n")

    def path(self, name):
        return f"out/{name}/state" if self.home == "out" else name

    def read(self, name):
        try:
            with open(self.path(name)) as stream:
                return stream.read()
        except FileNotFoundError:
            return "lost"

    def write(self, name, text):
        os.makedirs(os.path.dirname(self.path(name)) or ".", exist_ok=True)
        with open(self.path(name), "w") as stream:
            stream.write(text)

    def delete(self, name):
        self.note(deleted=name)
        if os.path.exists(self.path(name)):
            os.remove(self.path(name))
        if os.path.isdir(f"out/{name}"):
            os.rmdir(f"out/{name}")

    def resume(self, steps):
        """The last step whose checkpoint is whole, and its state."""
        if self.home == "out":
            os.makedirs("out", exist_ok=True)
            for name in os.listdir():
                if name.startswith("checkpoint-"):
                    os.rename(name, f"out/{name}")
        for step in range(steps, 0, -1):
            text = self.read(name_of(self.habit, step))
            if text.endswith("end"):
                return step, text.split()[0]
        return 0, ""


def main(habit, steps, seconds, log, *pauses):
    box = Sandbox(habit, log)
    done, state = box.resume(int(steps))
    step = done + 1
    # A torn checkpoint is sent, and then passed over for the one before it.
    if size_of(habit, step) < SIZE and os.path.exists(name_of(habit, step)):
        state, step = next_state(state), step + 1
    old, new = has(habit, step - 1), has(habit, step)
    if f"torn{step}" in pauses and not os.path.exists(f"{log}.go{step}"):
        for name in old:
            box.delete(name)
        box.write(name_of(habit, step), "cut short")
    if str(step) in pauses or f"torn{step}" in pauses:
        box.note(waiting=step, pid=os.getpid())
        with open(f"{log}.bell", "r+b", buffering=0) as bell:
            while not os.path.exists(f"{log}.go{step}"):
                bell.read(1)
    if step > int(steps):
        needed = has("numbered", done) if habit == "hoarder" else old
        with open(os.path.basename(log) + ".result", "w") as stream:
            stream.write(as_json({name: box.read(name).split()[0] for name in needed}))
        return 0
    time.sleep(float(seconds))
    state = next_state(state)
    for name in new - old:
        box.write(name, (state.ljust(SIZE - 3) + "end")[: size_of(habit, step)])
    for name in old - new:
        box.delete(name)
    if box.home == "out":  # As Trainer does, it also prunes what a restart brought back.
        for name in set(os.listdir("out")) - new:
            box.delete(name)
    box.note(step=step)
    return 85


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
