"""Running the programs from which `janitor check` learns about the host."""

import os
import subprocess

from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core.errors import JanitorError

_SECONDS = 30


def condor_config_files(config: Config, queue: ScheddQueue) -> list[str]:
    """HTCondor's files, in the order in which it reads them. Its bindings cannot list them."""
    tools = queue.settings(["BIN"])["BIN"] or "/usr/bin"
    environment = {"PATH": os.pathsep.join([*os.get_exec_path(), tools])}
    if config.schedd.condor_config:
        environment["CONDOR_CONFIG"] = str(config.schedd.condor_config)
    lines = map(str.strip, output_of("condor_config_val", "-config", **environment))
    return list(filter(os.path.isabs, lines))


def output_of(*command: str, **environment: str) -> list[str]:
    try:
        done = subprocess.run(
            command,
            env=os.environ | environment,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise JanitorError(f"Cannot run {command[0]}: {error}.") from error
    return os.fsdecode(done.stdout).splitlines()
