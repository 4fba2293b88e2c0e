"""Lint: only quarantine/disk.py may call a method that moves, removes or empties a file."""

import ast
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "janitor"
DISK_MODULE = SOURCE / "quarantine/disk.py"
METHODS = {"unlink", "rmdir", "rename", "rmtree", "move", "move_into", "truncate"}


def offences(text):
    """Line numbers. Path's `replace` takes one argument, str's two, and msgspec's keywords."""
    calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    return [
        call.lineno
        for call in calls
        if isinstance(call.func, ast.Attribute)
        and (
            call.func.attr in METHODS
            or (call.func.attr == "replace" and len(call.args) == 1 and not call.keywords)
        )
    ]


if __name__ == "__main__":
    found = [
        f"{path}:{line}: only {DISK_MODULE.name} moves or removes files"
        for path in sorted(SOURCE.rglob("*.py"))
        if path != DISK_MODULE
        for line in offences(path.read_text())
    ]
    sys.exit("\n".join(found) or 0)
