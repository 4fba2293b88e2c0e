"""How to spell a printed command, so that it reaches this schedd and this configuration."""

import shlex
from pathlib import Path
from typing import Self

from msgspec import Struct

from janitor.condor.queue import ScheddQueue
from janitor.config import Config

# By these, HTCondor's tools find the local schedd.
_LOCATORS = ("SCHEDD_ADDRESS_FILE", "SCHEDD_DAEMON_AD_FILE")


class Spelling(Struct, frozen=True):
    """On a host with two schedds, a bare `condor_rm 3.0` may remove another one's job."""

    config_file: Path | None = None  # if it was given with --config
    environment: dict[str, str] = {}
    local_name: str = ""

    @classmethod
    def of(cls, config: Config, config_file: Path | None, queue: ScheddQueue) -> Self:
        environment = {}
        if config.schedd.condor_config:
            environment["CONDOR_CONFIG"] = str(config.schedd.condor_config)
        if config.schedd.local_name:
            environment |= {f"_CONDOR_{k}": v for k, v in queue.settings(_LOCATORS).items()}
        return cls(config_file and config_file.absolute(), environment, config.schedd.local_name)

    def janitor(self, *arguments: object) -> str:
        option = ["--config", self.config_file] if self.config_file else []
        return shlex.join(map(str, ["janitor", *option, *arguments]))

    def condor(self, tool: str, *arguments: object) -> str:
        variables = [f"{name}={shlex.quote(value)}" for name, value in self.environment.items()]
        return " ".join([*variables, shlex.join(map(str, [f"condor_{tool}", *arguments]))])

    def setting(self, name: str) -> str:
        """A name in HTCondor's configuration."""
        return f"{self.local_name}.{name}" if self.local_name else name
