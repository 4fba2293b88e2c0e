"""The site's expressions for holding, releasing and removing jobs."""

import contextlib
from collections.abc import Callable
from typing import Any

import classad2

from janitor.condor.worker import expressions, sample_jobs, settings
from janitor.core.errors import ConfigError

Lookup = Callable[[str], str]  # Gives the value of a key in HTCondor's configuration, or "".


def for_action(action: str, *lookups: Lookup) -> list[tuple[str, Any]]:
    """The expressions are for the ads from `sample_jobs`, whose time can be set."""
    texts = texts_for(action, *lookups)
    return [(key, parsed(sample_jobs.with_settable_clock(text))) for key, text in texts]


def texts_for(action: str, *lookups: Lookup) -> list[tuple[str, str]]:
    """Each key with its expression. A site can have one plain name, and any number with a suffix.

    The files can differ from what the schedd has read, so a key can come once for each lookup.
    """
    name, found = f"SYSTEM_PERIODIC_{action.upper()}", []
    for value_of in lookups:
        suffixes = settings.items_of(value_of(settings.key_for(f"{name}_NAMES", lookup=value_of)))
        for each in (*(f"{name}_{suffix}" for suffix in suffixes), name):
            key = settings.key_for(each, lookup=value_of)
            found.append((key, value_of(key)))
    return [(key, text) for key, text in dict.fromkeys(found) if text]


def parsed(text: str) -> Any:
    """HTCondor ignores a setting that is empty or no expression, so that counts as false."""
    with contextlib.suppress(ConfigError):
        return expressions.parse(text or "false", "A setting")
    return classad2.ExprTree("false")
