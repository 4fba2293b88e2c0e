"""Switch off each safety check in turn, in a copy of the source, and see its test fail."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tests.support.janitor import REPOSITORY


class Guard(NamedTuple):
    name: str
    file: str
    on: str
    test: str
    off: str | None = None

    def switched_off(self, source):
        default = "if False:" if self.on.startswith("if ") else "pass"
        return source.replace(self.on, default if self.off is None else self.off)


LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
GUARDS = [Guard(name, **fields) for name, fields in LISTED.items()]


def files_with(selection):
    """Collecting the whole suite would take longer than most of these tests."""
    definition = f"def {selection.split()[0]}"
    paths = sorted(REPOSITORY.glob("tests/*/test_*.py"))
    return [path.relative_to(REPOSITORY) for path in paths if definition in path.read_text()]


def run_tests(source, selections):
    files = sorted({path for selection in selections for path in files_with(selection)})
    chosen = " or ".join(f"({selection})" for selection in selections)
    command = [sys.executable, "-m", "pytest", "-x", "-q", "--tb=no", "-k", chosen, *files]
    environment = os.environ | {"PYTHONPATH": str(source), "COLUMNS": "400"}
    return subprocess.run(
        command, cwd=source, env=environment, capture_output=True, text=True, check=False
    )


def without(guard):
    """The test that went red, if any did. A broken fixture does not count."""
    with tempfile.TemporaryDirectory() as copy:
        for name in ("janitor", "tests", "config", "docs"):
            shutil.copytree(REPOSITORY / name, Path(copy, name))
        shutil.copy(REPOSITORY / "pyproject.toml", copy)
        path = Path(copy, "janitor", guard.file)
        path.write_text(guard.switched_off(path.read_text()))
        compile(path.read_text(), path, "exec")
        done = run_tests(copy, [guard.test])
    failed = re.search(r"^FAILED \S+::(\w+)", done.stdout, re.MULTILINE)
    return failed and failed[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these checks")
    parser.add_argument("--after-tests", action="store_true", help="the suite has just passed")
    options = parser.parse_args()
    guards = [guard for guard in GUARDS if not options.names or guard.name in options.names]
    if not options.after_tests:
        intact = run_tests(REPOSITORY, [guard.test for guard in guards])
        if intact.returncode:
            sys.exit(f"The tests must pass with every guard on:\n{intact.stdout}")
    unnoticed = 0
    with ThreadPoolExecutor(3) as threads:
        for guard, test in zip(guards, threads.map(without, guards), strict=True):
            print(f"{guard.name}: {test or 'NO TEST FAILED'}", flush=True)
            unnoticed += not test
    print(f"{len(guards) - unnoticed} of {len(guards)} guards are noticed when they are off")
    sys.exit(bool(unnoticed))


if __name__ == "__main__":
    main()
