"""Runs a release's command, and kills it just before the Nth call of a function of its disk.py."""

import itertools
import os
import runpy
import signal
import sys

from janitor.quarantine import disk


def kill_before(name, count):
    real, calls = getattr(disk, name), itertools.count(1)

    def counted(*arguments, **options):
        if next(calls) == count:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments, **options)

    setattr(disk, name, counted)


if __name__ == "__main__":
    kill_before(sys.argv.pop(1), int(sys.argv.pop(1)))
    runpy.run_module("janitor", run_name="__main__")
