"""Choosing between the host's own bindings and those that janitor's packages bring.

The host's own always match its schedd. Without a package, the bindings are simply those of the
Python environment, and nothing here applies.
"""

import glob
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

# The packages' launcher sets both. The first is a list of patterns, with colons between them.
HOST_DIRECTORIES, BUNDLED_DIRECTORY = "JANITOR_HOST_BINDINGS", "JANITOR_BUNDLED_BINDINGS"
_OLDEST_USABLE = 24  # Older bindings lack the exceptions that janitor catches.
_MODULES = ("htcondor2", "classad2")


class _Finder:
    """Takes only the bindings from a directory. Its other modules may be for another Python."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def find_spec(
        self, name: str, _path: Sequence[str] | None, _target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._directory]) if name in _MODULES else None


def choose() -> None:
    """Call this before the bindings are imported."""
    if bundled := os.environ.get(BUNDLED_DIRECTORY):
        patterns = os.environ.get(HOST_DIRECTORIES, "").split(":")
        on_host = (directory for pattern in patterns for directory in sorted(glob.glob(pattern)))
        sys.meta_path.insert(0, _Finder(next(filter(_has_usable_bindings, on_host), bundled)))


def _has_usable_bindings(directory: str) -> bool:
    # Such a name is htcondor-25.0.11.egg-info, htcondor-25.0.11-py3.9.egg-info or ...dist-info.
    records = glob.glob("htcondor-*-info", root_dir=directory)
    majors = (name.removeprefix("htcondor-").partition(".")[0] for name in records)
    is_new_enough = any(major.isdecimal() and int(major) >= _OLDEST_USABLE for major in majors)
    return is_new_enough and all(os.path.isdir(f"{directory}/{name}") for name in _MODULES)


def describe(version: str, module_file: str) -> str:
    directory = os.path.dirname(os.path.dirname(module_file))
    if not (bundled := os.environ.get(BUNDLED_DIRECTORY)):
        return f"{version}, from {directory}"
    whose = "bundled with janitor" if directory == bundled else "the host's own"
    return f"{version}, {whose}, from {directory}"
