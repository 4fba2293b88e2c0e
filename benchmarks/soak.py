"""1,000 committing sweeps of one daemon: memory, open files and child processes must stay flat."""

import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import status_bytes
from tests.support import spools
from tests.support.faults import children, frozen
from tests.support.janitor import Janitor
from tests.support.pool import Pool

SWEEPS, WARM_UP = 1000, 100


def sweep(daemon):
    """Asks for one sweep, and scrapes until it is over. Returns the slowest scrape."""

    def count():
        began = time.perf_counter()
        values = daemon.metrics()
        scrapes.append(time.perf_counter() - began)
        return sum(value for name, value in values.items() if name.startswith("sweeps_total"))

    scrapes = []
    before = count()
    daemon.process.send_signal(signal.SIGUSR1)
    while count() == before:
        time.sleep(0.03)
    return max(scrapes)


def main():
    with tempfile.TemporaryDirectory() as home, Pool() as pool:
        janitor = Janitor(pool, Path(home))
        janitor.configure(mode="commit", interval="1d", retention="0s", timeout="1h")
        directories = [spools.vm_job(pool)[1] for _ in range(10)]
        readings, slowest = [], 0
        with janitor.serve() as daemon:
            daemon.wait_for("sweep")
            pid = daemon.process.pid
            for number in range(1, SWEEPS + 1):
                spools.generation(directories[number % 10], spools.OLD, spools.ago(30))
                slowest = max(slowest, sweep(daemon))
                if number % WARM_UP == 0:
                    time.sleep(0.5)
                    readings.append(
                        (
                            status_bytes(pid, "VmRSS"),
                            len(os.listdir(f"/proc/{pid}/fd")),
                            len(children(pid)),
                        )
                    )
                    print(
                        "{} sweeps: {:,} bytes, {} files, {} children".format(
                            number, *readings[-1]
                        ),
                        flush=True,
                    )
            print({action: len(daemon.events(action)) for action in ("quarantine", "purge")})
            with frozen(pool):
                daemon.process.send_signal(signal.SIGUSR1)
                time.sleep(1)
                began = time.perf_counter()
                daemon.scrape()
                print(f"scrape with a frozen schedd: {time.perf_counter() - began:.3f} s")
                print(f"slowest scrape during sweeps: {slowest:.3f} s")
                began = time.perf_counter()
                daemon.process.terminate()
                daemon.process.wait()
                print(f"SIGTERM with a frozen schedd: {time.perf_counter() - began:.1f} s")
    first, last = readings[0], readings[-1]
    sys.exit("It grew." if last[0] > first[0] * 1.05 or last[1:] != first[1:] else 0)


if __name__ == "__main__":
    main()
