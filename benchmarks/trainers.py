"""The Trainer and Lightning recipes of docs/rolling-checkpoints.md, run for real under HTCondor.

Each job is evicted once and swept all the while, beside a twin that is only evicted.
"""

import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.support import spools
from tests.support.condor_release import CACHE, run
from tests.support.habits import SETTINGS, uploads_are_dated
from tests.support.janitor import REPOSITORY, Janitor
from tests.support.pool import OWNER, PYTHON, Pool, make_dir

# Outside the tree, where the jobs' account can read it.
VENV = CACHE / "trainers"
PACKAGES = ["torch==2.13.0", "transformers==5.27.1", "accelerate==1.16.0", "lightning==2.6.6"]
RECIPES = {
    "Hugging Face Trainer": "train_hf.py",
    "Trainer with a slash after the directory": "train_hf.py",
    "Lightning": "train_lightning.py",
}
EVICTED_AT = 5  # starts of the program

# Logs what the job has at each start, and waits there if it is to be evicted.
SCRIPT = """\
#!/bin/sh
echo $(ls . out 2>/dev/null | grep -E 'checkpoint-|[.]ckpt') >> {home}/has
while [ $(wc -l < {home}/has) = {evicted_at} ]; do sleep 1; done
HOME=$PWD USER=owner HF_HUB_OFFLINE=1 exec {venv}/bin/python {program} >> {home}/output 2>&1
"""


def install():
    run(PYTHON, "-m", "venv", "--without-pip", VENV)
    run(sys.executable, "-m", "pip", "--python", VENV / "bin/python", "install", *PACKAGES)


def block(heading, language):
    page = (REPOSITORY / "docs/rolling-checkpoints.md").read_text()
    section = re.split(r"^#+ ", page.split(f"# {heading}\n")[1], flags=re.MULTILINE)[0]
    return "".join(re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL))


class Training:
    def __init__(self, pool, recipe, swept):
        self.recipe, self.taken = recipe, []
        self.home = make_dir(pool.work / f"{recipe.replace(' ', '-')}-{swept}", OWNER)
        program = shutil.copy(Path(__file__).parent / "training" / RECIPES[recipe], self.home)
        script = SCRIPT.format(home=self.home, evicted_at=EVICTED_AT, venv=VENV, program=program)
        start = f"sh {spools.write(self.home / 'start', script)}"
        usual = block("Yes, it deletes them", "sh") if "FileList" in block(recipe, "ini") else start
        wrapper = (block(recipe, "sh") or usual).replace("python train.py", start)
        spools.write(self.home / "has", "")
        spools.write(self.home / "train", f"#!/bin/sh\n{wrapper}").chmod(0o755)
        self.id = pool.submit(
            f"executable = {self.home}/train\ninitialdir = {self.home}\ncheckpoint_exit_code = 85\n"
            f"should_transfer_files = YES\nrequest_memory = 1024\n{block(recipe, 'ini')}"
            f"+JanitorSkip = {not swept}"
        )

    @property
    def starts(self):
        """The checkpoints that it had at each."""
        return [set(line.split()) for line in (self.home / "has").read_text().splitlines()]

    @property
    def result(self):
        found = [path.read_text() for path in self.home.rglob("result")]
        return found[0] if found else sys.exit((self.home / "output").read_text()[-3000:])


def sweep(janitor, jobs):
    for report in janitor.json("--commit")["jobs"]:
        jobs[report["id"]].taken += report["remove"]


def sweep_until(janitor, jobs, condition):
    deadline = time.monotonic() + 1800
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("The jobs made no progress in 30 minutes.")
        sweep(janitor, jobs)
        time.sleep(3)


def main():
    install()
    with tempfile.TemporaryDirectory() as home, Pool(SETTINGS) as pool:
        janitor = Janitor(pool, Path(home))
        pairs = [[Training(pool, recipe, swept) for swept in (True, False)] for recipe in RECIPES]
        jobs = {job.id: job for pair in pairs for job in pair}

        def paused():
            return all(
                len(job.starts) == EVICTED_AT or not pool.ad(job.id) for job in jobs.values()
            )

        sweep_until(janitor, jobs, paused)
        sweep_until(janitor, jobs, lambda: uploads_are_dated(pool, jobs))
        sweep(janitor, jobs)
        pool.tool("vacate_job", "-all")
        sweep_until(janitor, jobs, lambda: not pool.tool("q", "-allusers", "-af", "ClusterId"))
        print(*PACKAGES, pool.tool("version").split()[1])
        return 0 if all([report(*pair) for pair in pairs]) else 1  # noqa: C419 - each one prints


def report(job, twin):
    same = job.result == twin.result
    # It had these when it was evicted, so the restart needs them.
    lost = job.starts[EVICTED_AT - 1] - job.starts[EVICTED_AT]
    print(f"{job.recipe}: swept {', '.join(job.taken) or 'nothing'}")
    for name, each in (("it", job), ("its twin", twin)):
        print(f"  after the eviction {name} was sent {', '.join(sorted(each.starts[EVICTED_AT]))}")
    print(f"  lost: {sorted(lost) or 'nothing'}; results {'equal' if same else 'DIFFER'}")
    needs_janitor = "Janitor" in block(job.recipe, "ini")
    return same and bool(job.taken) == needs_janitor and not lost and has_whole_metrics(job)


def has_whole_metrics(job):
    """A twin cannot show this, since a faulty recipe would cut its file short too."""
    if RECIPES[job.recipe] != "train_hf.py":
        return True
    steps = (job.home / "out/metrics.csv").read_text().split()
    print(f"  out/metrics.csv came home with the steps {', '.join(steps)}")
    return steps == [str(step) for step in range(10, 71, 10)]


if __name__ == "__main__":
    sys.exit(main())
