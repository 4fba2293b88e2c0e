"""The names that exist only because release 1.0.0 had them still do what they did.

`make lint` checks that no current code uses them.
"""

import ast
import re

from tests.compat.test_programs import result_of, sources
from tests.support import spools
from tests.support.janitor import REPOSITORY

MARK = "Kept only for release 1.0.0."
STARTED = "001 ({:03}.000.000) 2026-03-02 10:01:00 Job executing on host: <192.0.2.7:9618>\n...\n"


def marked_definitions(scope, prefix):
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            if any(MARK in ast.unparse(decorator) for decorator in node.decorator_list):
                yield f"{prefix}.{node.name}"
            yield from marked_definitions(node, f"{prefix}.{node.name}")


def marked_names():
    """A module is marked in its docstring, a constant in a comment, and all else by a decorator."""
    package = REPOSITORY / "janitor"
    for path in package.rglob("*.py"):
        module = ".".join(path.relative_to(package).with_suffix("").parts)
        module, text = module.removesuffix(".__init__"), path.read_text()
        if text.startswith(f'"""{MARK}'):
            yield module
        yield from (f"{module}.{name}" for name in re.findall(rf"(?m)^(\w+) = .*# {MARK}", text))
        yield from marked_definitions(ast.parse(text), module)


def test_each_name_kept_for_release_1_0_0_gives_the_same_result_as_then(pool, janitor):
    results = []
    for source in sources():
        job, _, _ = spools.series_job(pool, "log = kept.log")
        spools.write(pool.work / "kept.log", STARTED.format(int(job.split(".")[0])))
        results.append(result_of("kept_names", source, env=janitor.env))
        pool.clear()
    then, now = results
    assert now == then
    assert now["plan.plan_job"] == ["step-2", "step-1"]
    assert sorted(now) == sorted(marked_names())
