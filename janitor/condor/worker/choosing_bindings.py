"""Choosing between the host's own bindings and those that janitor's packages bring.

The host's own always match its schedd. The packages bring two versions, and the older one is used
only for a schedd that the newer one refuses (see `janitor.condor.versions`). Without a package, the
bindings are simply those of the Python environment, and nothing here applies.
"""

import glob
import os
import signal
import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from importlib.machinery import ModuleSpec, PathFinder

from janitor.condor.versions import lacks_fs_fix, version_numbers

# The packages' launcher sets both. The first is a list of patterns, with colons between them.
HOST_DIRECTORIES, BUNDLED_DIRECTORY = "JANITOR_HOST_BINDINGS", "JANITOR_BUNDLED_BINDINGS"
_FOR_OLD_SCHEDDS = "for-old-schedds"  # A directory in the bundled one.
_OLDEST_USABLE = 24  # Older bindings lack the exceptions that janitor catches.
_MODULES = ("htcondor2", "classad2")


class _Schedd(IntEnum):
    """What a look at the schedd's address file found. These are exit codes."""

    FIXED = 0
    UNKNOWN = 1
    OLD = 100


class _Finder:
    """Takes only the bindings from a directory. Its other modules may be for another Python."""

    is_new_guess = False

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def find_spec(
        self, name: str, _path: Sequence[str] | None, _target: object = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._directory]) if name in _MODULES else None


def choose(schedd_version: Callable[[], str] | None) -> None:
    """Call this before the bindings are imported. They stay for the life of this process.

    `schedd_version` may use the bindings. It is None if the schedd does not matter.
    """
    if not (bundled := os.environ.get(BUNDLED_DIRECTORY)):
        return
    patterns = os.environ.get(HOST_DIRECTORIES, "").split(":")
    on_host = (directory for pattern in patterns for directory in sorted(glob.glob(pattern)))
    directory = next(filter(_has_usable_bindings, on_host), bundled)
    older, found = os.path.join(directory, _FOR_OLD_SCHEDDS), _Schedd.FIXED
    if schedd_version and os.path.isdir(older):
        found = _look_at_schedd(bundled, schedd_version)
    sys.meta_path.insert(0, _Finder(older if found is _Schedd.OLD else directory))
    _Finder.is_new_guess = found is _Schedd.UNKNOWN


def admit_guess() -> bool:
    """Whether `choose` had to guess. Only the first caller is told."""
    had_to_guess, _Finder.is_new_guess = _Finder.is_new_guess, False
    return had_to_guess


def _look_at_schedd(bindings: str, schedd_version: Callable[[], str]) -> _Schedd:
    """It takes bindings to find the address file, and a process can load only one version."""
    seconds_left = signal.getitimer(signal.ITIMER_REAL)[0]
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return _Schedd(code) if code in tuple(_Schedd) else _Schedd.UNKNOWN
    found = _Schedd.UNKNOWN
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds_left)  # A fork does not inherit the alarm.
        sys.meta_path.insert(0, _Finder(bindings))
        if version := version_numbers(schedd_version()):
            found = _Schedd.OLD if lacks_fs_fix(version) else _Schedd.FIXED
    finally:
        os._exit(found)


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
    whose = "bundled with janitor" if directory.startswith(bundled) else "the host's own"
    return f"{version}, {whose}, from {directory}"
