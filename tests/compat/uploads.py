"""Puts files into a job's directory as HTCondor does, since the rules read their ctimes."""

import time

from tests.support.pool import wait_for
from tests.support.spools import beside, write


def upload(directories, contents):
    """Each file gets a ctime that is later than its mtime, and earlier than the next upload."""
    arrived = {
        write(beside(directory, ".tmp") / name, content, time.time()): directory / name
        for directory in directories
        for name, content in contents.items()
    }
    last = list(arrived)[-1]

    def file_times_have_advanced():
        last.parent.touch()
        return last.parent.stat().st_mtime_ns > last.stat().st_mtime_ns

    wait_for(file_times_have_advanced, "the file system's clock")
    for path, target in arrived.items():
        path.rename(target)
    wait_for(lambda: time.time() > arrived[last].stat().st_ctime + 1e-3, "the clock")
