"""Time and memory of whole commands."""

import contextlib
import os
import re
import resource
import subprocess
import time
from pathlib import Path

from tests.support.faults import children


def timed(command, env, check=True, **options):
    began = time.perf_counter()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=check, **options)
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


def memory_now(pid):
    """Of a process and its children. Pages that they share count once."""
    total = 0
    for member in (pid, *children(pid)):
        rollup = Path(f"/proc/{member}/smaps_rollup").read_text()
        total += sum(int(size) * 1024 for size in re.findall(r"(?m)^Pss: +(\d+)", rollup))
    return total


def peak_memory(command, env):
    """The most that the command and its children held at once, looking every 10 ms."""
    peak = 0
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                peak = max(peak, memory_now(process.pid))
            time.sleep(0.01)
    assert process.returncode == 0
    return peak


def cpu_seconds(pid):
    """With that of its finished children: the schedd forks to answer a query."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
