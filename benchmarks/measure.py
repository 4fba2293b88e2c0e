"""Time and memory of whole commands."""

import contextlib
import os
import resource
import subprocess
import time
from pathlib import Path

from tests.support.faults import children


def timed(command, env, **options):
    began = time.perf_counter()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True, **options)
    return time.perf_counter() - began


def cpu_of(command, env):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    timed(command, env)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def family_cpu(pid):
    """With that of its children, living or not."""
    return sum(map(cpu_seconds, (pid, *children(pid))))


def status_bytes(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(field)), 0)


def peak_memory(command, env):
    """The sum of each process's own peak resident size, so an upper bound."""
    peaks = {}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                for pid in (process.pid, *children(process.pid)):
                    peaks[pid] = status_bytes(pid, "VmHWM") or peaks.get(pid, 0)
            time.sleep(0.005)
    assert process.returncode == 0
    return sum(peaks.values())


def cpu_seconds(pid):
    """With that of its finished children: the schedd forks to answer a query."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
