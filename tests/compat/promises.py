"""The interface that the releases had, as lines of text that today's janitor must still yield.

A release's file holds only the lines that no earlier release had.
"""

import re
import tempfile

from tests.compat import recorder
from tests.support.janitor import Janitor
from tests.support.pool import OWNER

# What a later release took away on purpose. CHANGELOG.md has an upgrade step for each.
WITHDRAWN = re.compile(
    r"janitor fragment gate\b|check\.checks\[\]\.name = gate$"
    r"|JANITOR_BYTES_TO_SEND = \(1024 "
    r"|SYSTEM_PERIODIC_HOLD_JanitorCeiling = .*time\(\) < JanitorHold"
)

# Programs choose by the values of these keys, so the values are promised too.
CODES = {"action", "key", "name", "origin", "reason", "rule", "skipped", "undo", "verdict"}
CODES |= {"event", "kind", "mode", "sort", "source", "state"}


def checked_janitor(pool, home):
    """Today's janitor, or the release that is being recorded."""
    return (recorder.ReleasedJanitor if recorder.COMMIT else Janitor)(pool, home)


def promised(name, versions):
    paths = [recorder.FIXTURES / version / f"{name}.txt" for version in versions]
    return {line for path in paths if path.exists() for line in path.read_text().splitlines()}


def assert_kept(name, lines):
    if recorder.COMMIT:
        _record(name, set(lines))
        return
    wanted = promised(name, recorder.recorded())
    assert wanted, f"No release has a recording of {name}."
    missing = sorted(line for line in wanted - set(lines) if not WITHDRAWN.match(line))
    assert not missing, "A release had these, and today's janitor does not:\n" + "\n".join(missing)


def _record(name, lines):
    this = recorder.order(recorder.version())
    earlier = promised(name, [v for v in recorder.recorded() if recorder.order(v) < this])
    # A key alone says nothing more than the same key with its type.
    implied = {line.rpartition(" ")[0] for line in lines}
    if new := sorted(lines - earlier - implied):
        recorder.save(f"{name}.txt", "".join(f"{line}\n" for line in new))


def portable(value):
    """The value, with a word in place of a path or an account that depends on the machine."""
    text = re.sub(f"{re.escape(tempfile.gettempdir())}/.*", "PATH", str(value))
    return ",".join("OWNER" if part == OWNER.pw_name else part for part in text.split(","))


def shape(value, path):
    """Each key by its path, both alone and with the type of its value. Null has no type."""
    if isinstance(value, dict):
        inside = (shape(item, f"{path}.{key}") for key, item in value.items())
        return {path, f"{path} object"}.union(*inside)
    if isinstance(value, list):
        return {path, f"{path} list"}.union(*(shape(item, f"{path}[]") for item in value))
    kind = {int: "number", float: "number"}.get(type(value), type(value).__name__)
    return {path} if value is None else {path, f"{path} {kind}"}


def values(value, path, keys=CODES):
    """The value of each of these keys, at any depth."""
    if isinstance(value, dict):
        return set().union(*(values(item, f"{path}.{key}", keys) for key, item in value.items()))
    if isinstance(value, list):
        return set().union(*(values(item, f"{path}[]", keys) for item in value))
    return {f"{path} = {portable(value)}"} if path.rpartition(".")[2] in keys else set()


def documents(janitor, commands):
    """What each command prints with --json. In a command, OWNER stands for the jobs' owner."""
    return {c: janitor.json(*c.replace("OWNER", OWNER.pw_name).split()) for c in commands}


def keys_and_codes(found):
    return set().union(*(shape(d, command) | values(d, command) for command, d in found.items()))
