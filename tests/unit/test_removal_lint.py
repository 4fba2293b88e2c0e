"""Lint rejects any call that moves or removes a file outside quarantine/disk.py."""

import subprocess
import sys

import pytest

from tests import removal_lint
from tests.support.janitor import REPOSITORY


def is_refused(code, path="janitor/usage.py"):
    ruff = [sys.executable, "-m", "ruff", "check", "--select=TID251", "--stdin-filename", path]
    done = subprocess.run(ruff, input=code.encode(), cwd=REPOSITORY, check=False)
    return bool(done.returncode or removal_lint.offences(code))


@pytest.mark.parametrize(
    "code",
    [
        "import os; os.unlink(a)",
        "import os as o; o.remove(a)",
        "from os import rename as r",
        "import os; os.replace(a, b)",
        "import shutil",
        "path.unlink()",
        "path.rename(other)",
        "path.replace(other)",
        "stream.truncate()",
    ],
)
def test_lint_rejects_every_way_to_move_or_remove_a_file(code):
    assert is_refused(code)


def test_lint_allows_str_replace_and_list_remove():
    assert not is_refused("text.replace(a, b); names.remove(a)")
