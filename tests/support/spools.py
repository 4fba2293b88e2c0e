"""Small job directories, and ways to compare them."""

import json
import os
import time
from pathlib import Path

from janitor.commands.demo import reported
from tests.support.pool import OWNER, wait_for

HOUR = 3600
OLD, NEW = "vmOLD000", "vmNEW000"


def ago(hours):
    return time.time() - hours * HOUR


def write(path, content=b"data", when=None, size=None, sparse=False):
    """A file of the job's owner. It takes its `size` on the disk, unless that is huge."""
    if not path.parent.exists():
        path.parent.mkdir(parents=True)
        os.chown(path.parent, OWNER.pw_uid, OWNER.pw_gid)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    if size is not None:
        os.truncate(path, size)
    if size and size < 300_000_000 and not sparse:
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, size)
    os.chown(path, OWNER.pw_uid, OWNER.pw_gid)
    os.utime(path, (when or ago(2),) * 2)
    return path


def generation(directory, stem, when, extra=""):
    """Returns its names, the ISO included."""
    iso = f"iso{stem[2:]}.iso"
    contents = {
        iso: "iso",
        f"{stem}_condor.vmx": f'config.version = "8"\nide1:0.fileName = "{iso}"\n{extra}',
        f"{stem.lower()}_condor.vmss": "state",
        f"{stem.lower()}_condor.vmem": "memory" * 1000,
    }
    for name, content in contents.items():
        write(directory / name, content, when)
    return set(contents)


def two_generations(directory):
    """Returns the names that should go."""
    generation(directory, NEW, ago(2))
    return generation(directory, OLD, ago(30))


def vm_job(pool, extra=""):
    """A held job with two generations: its id, its directory and the names that should go."""
    job = pool.held_vm_job(extra)
    directory = pool.job_dir(job)
    return job, directory, two_generations(directory)


def reported_job(pool, zeros=False):
    job = pool.held_vm_job()
    directory = pool.job_dir(job)
    reported.build(directory)
    for path in directory.iterdir():
        if zeros:
            status = path.stat()
            os.truncate(path, 0)
            os.truncate(path, status.st_size)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.chown(path, OWNER.pw_uid, OWNER.pw_gid)
    return job, directory


def vanilla_job(pool, extra=""):
    job = pool.submit(f"executable = /bin/true\ntransfer_executable = false\nhold = true\n{extra}")
    return job, pool.job_dir(job)


def series_job(pool, extra="", steps=4):
    """A held job with the directories step-1 and up, an hour apart."""
    job, directory = vanilla_job(pool, f'+JanitorSeries = "step-{{n}}"\n{extra}')
    for step in range(1, steps + 1):
        for name in ("state", "shards/0"):
            write(directory / f"step-{step}" / name, f"step {step}", ago(steps + 2 - step))
    return job, directory, {f"step-{step}" for step in range(1, steps - 1)}


def uploads_without_old_steps(pool, job, directory, size):
    """A held job that kept one checkpoint has sent step-1 to step-4. The first two can go."""
    for step in (1, 2):
        write(directory / f"step-{step}", bytes(size), ago(5 - step))
    for step in (3, 4):
        upload = int(time.time()) + 3  # No ctime can be set back, so the upload must be later.
        wait_for(lambda upload=upload: time.time() > upload + 0.1, "the time of the upload")
        write(directory / f"step-{step}", bytes(size), upload)
    dates = dict.fromkeys(("TransferOutStarted", "TransferOutFinished"), upload)
    pool.edit(job, JobCurrentStartDate=int(ago(6)), **dates)


ALL_RULES = "".join(
    f"rules.{rule}.enabled = true\n" for rule in ("core-dumps", "dead-transfers", "orphans")
)
CORE = b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x04\x00" + bytes(200)


def beside(directory, suffix):
    return directory.with_name(directory.name + suffix)


def core_job(pool, extra=""):
    """A held job with three old cores, of which the newest stays."""
    job, directory = vanilla_job(pool, extra)
    for pid in (1, 2, 3):
        write(directory / f"core.{pid}", CORE, ago(40 - pid))
    return job, directory, {"core.1", "core.2"}


def transfer_job(pool, extra=""):
    """A held job with a dead transfer. The directory that it gives is the .tmp."""
    job, directory = vanilla_job(pool, extra)
    write(directory / "state", when=ago(50))
    for name in ("state", "out/half"):
        write(beside(directory, ".tmp") / name, "torn", ago(40))
    return job, beside(directory, ".tmp"), {"state", "out"}


def orphan_job(pool):
    """A job that left, before one that is queued. The directory that it gives is the level."""
    job, directory = vanilla_job(pool)
    pool.tool("rm", job)
    wait_for(lambda: not pool.ad(job) and not directory.exists(), "the job to leave")
    vanilla_job(pool)
    directory = pool.job_dir(job)
    for name in ("state", "out/result"):
        write(directory / name, when=ago(100))
    return job, directory.parent, {directory.name, directory.name + ".tmp"}


def names(directory):
    return set(os.listdir(directory))


def snapshot(directory):
    """Every file below, with all that a restore must preserve."""
    found = {}
    for parent, _, files in os.walk(directory):
        for name in files:
            s = Path(parent, name).lstat()
            key = os.path.relpath(Path(parent, name), directory)
            found[key] = (s.st_ino, s.st_size, s.st_mtime_ns, s.st_mode, s.st_uid, s.st_gid)
    return found


def files_of_jobs(pool):
    return [snapshot(level) for level in sorted(pool.spool.glob("[0-9]*"))]


def quarantined(root):
    """The top-level names in a root's quarantine."""
    return sorted(path.name for path in root.glob("janitor-quarantine/*/files/*"))


def backdate(root, job, hours):
    """Make a job's entries this old."""
    for path in root.glob(f"janitor-quarantine/{job}-*/held.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"time": ago(hours)}))
