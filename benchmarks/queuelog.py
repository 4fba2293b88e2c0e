"""janitor on a 200 MB event log, and on a 2 GB queue log with the schedd dead.

Both are made of what real daemons wrote for one job, repeated under other ids.
"""

import argparse
import json
import re
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.measure import peak_memory
from tests.support.janitor import COMMAND, Janitor
from tests.support.pool import EXECUTE_NODE, Pool, wait_for

JOB = "executable = /bin/sleep\ntransfer_executable = false\narguments = 3\n"
FORMS = {"text": "", "XML": "+UserLogUseXML = 1", "JSON": "+UserLogUseXML = 2"}
EVENT_CLUSTER = re.compile(r'(?m)(^\d{3} \(|"Cluster": |"Cluster"><i>)\d+')


def measure(title, janitor, *arguments):
    """Prints the command's cost, and gives its answer."""
    answer = janitor.home / "answer.json"
    command = ["sh", "-c", 'exec "$@" > "$0"', answer, COMMAND, *arguments, "--json"]
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    memory = peak_memory(command, janitor.env)
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{title}: {seconds:.1f} s, {cpu:.1f} s of CPU, {memory / 1e6:.0f} MB", flush=True)
    return json.loads(answer.read_text())


def run_real_jobs(pool):
    """Job 1.0 writes a text log, and the next two the other forms."""
    for form, setting in FORMS.items():
        pool.submit(f"{JOB}log = {form}.log\n{setting}")
    wait_for(lambda: not pool.tool("q", "-allusers", "-af", "ClusterId"), "the jobs to end")


def event_logs(pool, janitor, size):
    for form, setting in FORMS.items():
        path = pool.work / f"{form}.log"
        life = path.read_text()
        job = pool.submit(f"{JOB}log = {path.name}\nhold = true\n{setting}")
        ours, theirs = (EVENT_CLUSTER.sub(rf"\g<1>{id_}", life) for id_ in (job[:-2], 999))
        for whose, filler in (("other jobs'", theirs), ("the job's own", ours)):
            path.write_text(filler * (size // len(filler)) + ours)
            title = f"explain, {size / 1e6:.0f} MB of {whose} events in {form}"
            answer = measure(title, janitor, "explain", job)
            assert [run["ending"] for run in answer["runs"]] == ["terminated"], answer
        path.unlink()


def life_in_queue(pool):
    """The transactions of job 1.0: until it runs, and until it has left. @ stands for its id."""
    text = (pool.spool / "job_queue.log").read_text()
    lines = re.findall(r"(?m)^(?:10[56].*|10[1-4] 0?1\.-?\d.*)\n", text)
    life = re.sub(r"(?m)^(10[1-4] 0?)1\.", r"\1@@.", "".join(lines))
    life = re.sub(r"(?m)^105 ?\n106.*\n", "", life)
    # Each job has its own files and times, so that no two share those values in memory.
    life = re.sub(r'(?m)^(103 \S+ (?:Iwd|Cmd|UserLog|Out|Err) ".*)"$', r'\1.@@"', life)
    life = re.sub(r"(?m)^(103 \S+ \S+) 1\d{9}$", r"\1 17@@", life)
    ended = re.search(r"(?m)^103 \S+ (?:ExitCode|TerminationPending) ", life).start()
    return life[: life.rindex("\n105", 0, ended) + 1], life


def queue_log(pool, janitor, size, jobs, spools):
    """The dearest kind of log, in which each job is a cluster of its own."""
    running, gone = life_in_queue(pool)
    pool.stop()
    path = pool.spool / "job_queue.log"
    cluster = 0
    with path.open("w") as log:
        written = log.write("107 1 CreationTimestamp 1700000000\n")
        for count in range(1, jobs + 1):
            cluster += 1
            written += log.write(running.replace("@@", str(cluster)))
            if count <= spools:
                (pool.job_dir(f"{cluster}.0") / "output").write_text("x")
            while written < size * count / jobs:
                cluster += 1
                written += log.write(gone.replace("@@", str(cluster)))
    title = f"usage, {written / 1e9:.1f} GB of queue log, {jobs:,} of {cluster:,} jobs live"
    title += f", {spools:,} with a directory"
    answer = measure(title, janitor, "usage", "--by", "state")
    assert answer["source"] == "queue-log", answer
    assert {row["key"]: row["files"] for row in answer["rows"]}["running"] == spools, answer


def run(queue_bytes=2 * 10**9, jobs=100_000, spools=10_000, event_bytes=200 * 10**6):
    with tempfile.TemporaryDirectory() as home, Pool(EXECUTE_NODE) as pool:
        janitor = Janitor(pool, Path(home))
        run_real_jobs(pool)
        if event_bytes:
            event_logs(pool, janitor, event_bytes)
        if queue_bytes:
            queue_log(pool, janitor, queue_bytes, jobs, spools)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queue-bytes", type=int, default=2 * 10**9)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--spools", type=int, default=10_000)
    parser.add_argument("--event-bytes", type=int, default=200 * 10**6)
    run(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
