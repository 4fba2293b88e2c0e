"""Runs a janitor command, and kills it just before the Nth call of one of its functions."""

import importlib
import itertools
import os
import signal
import sys

from janitor.commands.main import main


def kill_before(path, count):
    module, _, name = path.rpartition(".")
    real, calls = getattr(importlib.import_module(module), name), itertools.count(1)

    def counted(*arguments, **options):
        if next(calls) == count:
            os.kill(os.getpid(), signal.SIGKILL)
        return real(*arguments, **options)

    setattr(sys.modules[module], name, counted)


if __name__ == "__main__":
    kill_before(sys.argv[1], int(sys.argv[2]))
    main(sys.argv[3:])
