"""CI runs no benchmark, so a renamed module would break one unnoticed."""

import importlib

import pytest

from tests.support.janitor import REPOSITORY


@pytest.mark.parametrize("name", sorted(p.stem for p in REPOSITORY.glob("benchmarks/[a-z]*.py")))
def test_each_benchmark_can_be_imported(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
