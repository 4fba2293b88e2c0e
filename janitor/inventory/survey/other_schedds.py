"""Finding this host's other schedds, and where they keep their jobs' files."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from janitor import config as configuration
from janitor.condor.messages import Site
from janitor.condor.neighbours import local_schedds
from janitor.condor.queue import ScheddQueue
from janitor.config import DEFAULT_FILE, Config, Schedd
from janitor.core.control import Control
from janitor.core.errors import ConfigError, JanitorError, StoppedError

# STANDARD is the configuration file of HTCondor's main package. PACKAGED maps the configuration
# file of each package to the name that is suggested for that schedd's janitor service.
STANDARD = Path("/etc/condor/condor_config")
PACKAGED = {STANDARD: "condor", Path("/etc/condor-ce/condor_config"): "ce"}


class Found(Struct, frozen=True):
    schedd: Schedd
    site: Site
    local_names: list[str]  # The local names of all schedds that the same condor_master runs.

    @property
    def path(self) -> str:
        return os.path.realpath(self.site.spool)


class Unreadable(Struct, frozen=True):
    schedd: Schedd
    error: JanitorError


def describe(queue: ScheddQueue) -> Found:
    return Found(queue.schedd_config, queue.site(), local_schedds(queue.settings))


def look_up(schedd: Schedd, control: Control) -> Found:
    with contextlib.closing(ScheddQueue(Config(schedd=schedd), control)) as queue:
        return describe(queue)


def beside(queue: ScheddQueue) -> list[Found | Unreadable]:
    ours = describe(queue)
    found = discover([ours], queue.control)
    return [each for each in found if isinstance(each, Unreadable) or each.path != ours.path]


def discover(known: Sequence[Found], control: Control) -> Iterator[Found | Unreadable]:
    """Looks for more schedds.

    It looks in the configuration files of HTCondor's packages, in those that another janitor uses,
    and among the schedds that have the same condor_master as a schedd that is already known.
    """
    asked = {(each.schedd.condor_config, each.schedd.local_name.upper()) for each in known}
    waiting = [(each.schedd.condor_config, name) for each in known for name in each.local_names]
    waiting += [(file, "") for file in (*PACKAGED, *_used_by_janitors()) if os.path.exists(file)]
    while waiting:
        file, name = wanted = waiting.pop(0)
        if wanted in asked:
            continue
        asked.add(wanted)
        schedd = Schedd(condor_config=file, local_name=name)
        try:
            found = look_up(schedd, control)
        except StoppedError:
            raise
        except JanitorError as error:
            yield Unreadable(schedd, error)
            continue
        waiting += [(file, other) for other in found.local_names]
        if name in found.local_names:
            yield found


def _used_by_janitors() -> Iterator[Path]:
    for path in sorted(DEFAULT_FILE.parent.glob("*.toml")):
        with contextlib.suppress(ConfigError):
            if file := configuration.load(path).schedd.condor_config:
                yield file
