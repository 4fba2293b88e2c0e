from tests.support.own_mount import pytest_configure  # noqa: F401 - a hook for pytest
