"""Keeps the files of each test process behind a mount point of their own.

On a nearly full disk, `janitor usage` searches everything below the spool's mount point. It would
open the job directories of the tests that run beside it. A commit there takes that for the start of
a job, and rightly leaves the job alone.
"""

import contextlib
import os
import subprocess
import tempfile

import pytest

from tests.support.faults import mounted
from tests.support.pool import IS_ROOT


@pytest.hookimpl(tryfirst=True)  # Before pytest reads `basetemp`.
def pytest_configure(config):
    if not IS_ROOT:
        return
    home = tempfile.mkdtemp(prefix="janitor-")
    os.chmod(home, 0o755)
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    stack.callback(subprocess.run, ["rm", "-rf", "--one-file-system", home], check=True)
    stack.enter_context(mounted(home, "--bind", "--make-private", home))
    # Tests rename and link files between a pool and `tmp_path`, so both must be on this mount.
    tempfile.tempdir = home
    config.option.basetemp = f"{home}/pytest"
