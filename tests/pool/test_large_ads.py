"""Jobs whose ads are large, for example because they list thousands of input files."""

import contextlib
import subprocess
import time
from pathlib import Path

import pytest

from janitor.condor import long_lists
from janitor.core import JobId
from tests.support import spools
from tests.support.faults import children, commit, real_queue
from tests.support.janitor import Janitor
from tests.support.pool import Pool, wait_for

HELD = "executable = /bin/true\ntransfer_executable = false\nhold = true\noutput = o$(Process)\n"


def peak_megabytes(janitor):
    """Adds up the most that `usage` and each of its children have needed."""
    peaks = {}
    with janitor.start("usage", stdout=subprocess.DEVNULL, stderr=None) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):  # A process has just ended.
                for pid in (process.pid, *children(process.pid)):
                    status = Path(f"/proc/{pid}/status").read_text()
                    peaks[pid] = int(status.split("VmHWM:")[1].split()[0])
            time.sleep(0.01)
    assert (process.returncode, len(peaks) > 1) == (0, True)
    return sum(peaks.values()) / 1024


def inputs(count, prefix="in"):
    return ",".join(f"/data/{prefix}-{number}" for number in range(count))


def submit(pool, extra, count):
    cluster = int(pool.submit(HELD + extra, count).split(".")[0])
    ids = [JobId(cluster, proc) for proc in range(count)]
    for job in ids:
        pool.job_dir(str(job))
    return ids


@pytest.mark.parametrize(
    "extra",
    [
        pytest.param(f'+TransferInput = "{inputs(4000)}"', id="a long list of inputs"),
        pytest.param(
            f'+JanitorSerie = 1\n+UserLog = "$(Process){"x" * 250_000}"', id="long whole ads"
        ),
    ],
)
def test_memory_does_not_grow_with_the_size_of_ads(tmp_path, extra):
    with Pool() as pool:
        janitor = Janitor(pool, tmp_path)
        empty = peak_megabytes(janitor)
        submit(pool, extra, 400)
        assert peak_megabytes(janitor) < empty + 60
        pool.stop()
        assert peak_megabytes(janitor) < empty + 60


@pytest.mark.parametrize("source", ["command", "service", "log"])
def test_every_name_in_a_long_list_is_known(tmp_path, source):
    with Pool() as pool, real_queue(Janitor(pool, tmp_path)) as queue:
        ids = submit(pool, f'+TransferInput = "{inputs(2500)}"', 400)
        ids += submit(pool, f'+TransferInput = "{inputs(2500)},own$(Process)"', 3)
        ids += submit(pool, '+TransferInput = "in-0,in-2499"', 3)
        if source == "service":
            queue.refresh()
            queue.jobs(ids)
            queue.refresh()
        elif source == "log":
            pool.stop()
        jobs = (queue.from_log("down") if source == "log" else queue).jobs(ids)
    assert sorted(jobs) == ids
    for job in jobs.values():
        assert all(map(job.mentions, ["in-0", "IN-2499", f"o{job.id.proc}"]))
        assert (job.mentions("in-2500"), job.barred) == (False, None)


def test_a_job_keeps_all_files_if_there_is_no_room_for_its_list(pool, janitor, monkeypatch):
    job, directory, stale = spools.vm_job(pool)
    pool.edit(job, TransferInput=f'"{inputs(2000)}"')
    with real_queue(janitor) as queue, monkeypatch.context() as patch:
        patch.setattr(long_lists, "MOST_BYTES", 100)
        patch.setattr(long_lists, "BYTES_FOR_EACH_OWNER", 100)
        (found,) = queue.jobs([JobId(*map(int, job.split(".")))]).values()
        assert found.mentions("anything")
        assert found.barred.cause == "limit"
        commit(janitor, queue)
    assert stale <= spools.names(directory)
    janitor.run("--commit")
    assert not stale & spools.names(directory)


def factory_without_jobs(pool, extra):
    job = pool.submit(f"{HELD.replace('hold = true', 'max_materialize = 1')}{extra}", 5)
    cluster = job.split(".")[0]
    wait_for(lambda: pool.ad(f"{cluster}.0"), "its first job")
    pool.tool("hold", cluster)  # This pauses it.
    pool.tool("rm", f"{cluster}.0")
    wait_for(lambda: not pool.ad(f"{cluster}.0"), "that job to leave")
    return int(cluster)


def test_clusters_that_have_the_same_long_list_share_it(tmp_path):
    extra = f'+TransferInput = "{inputs(2000)}"'
    with Pool() as pool, real_queue(Janitor(pool, tmp_path)) as queue:
        clusters = [submit(pool, extra, 1)[0].cluster for _ in range(2)]
        clusters += [factory_without_jobs(pool, extra) for _ in range(2)]
        from_schedd = queue.live_clusters(clusters)
        pool.stop()
        from_log = queue.from_log("down").live_clusters(clusters)
    for found in (from_schedd, from_log):
        jobs = [found.clusters[cluster] for cluster in clusters]
        assert [job.id.proc for job in jobs] == [0, 0, -1, -1]
        assert all(job.mentions("in-1999") for job in jobs)
        assert len({id(job.names.inputs.compressed[0]) for job in jobs}) == 1
