"""How to spell a printed command, so that it reaches this schedd and this configuration."""

import shlex
from pathlib import Path
from typing import Self

from msgspec import Struct

from janitor.condor.queue import ScheddQueue
from janitor.config import Config


class Commands(Struct, frozen=True):
    """On a host with two schedds, a bare `condor_rm 3.0` may remove another one's job."""

    config_file: Path | None = None  # if it was given with --config
    condor_config: Path | None = None
    local_name: str = ""
    schedd_name: str = ""  # as the collector knows it, if it has a local name

    @classmethod
    def of(cls, config: Config, config_file: Path | None, queue: ScheddQueue) -> Self:
        local_name, name = config.schedd.local_name, ""
        if local_name:
            settings = queue.settings(["SCHEDD_NAME", "FULL_HOSTNAME"])
            name = settings["SCHEDD_NAME"] or local_name
            name += "" if "@" in name else f"@{settings['FULL_HOSTNAME']}"
        absolute = config_file and config_file.absolute()
        return cls(absolute, config.schedd.condor_config, local_name, name)

    def janitor(self, *arguments: object) -> str:
        option = ["--config", self.config_file] if self.config_file else []
        return shlex.join(map(str, ["janitor", *option, *arguments]))

    def condor(self, tool: str, *arguments: object) -> str:
        """A command to the schedd."""
        naming = ["-name", self.schedd_name] if self.schedd_name else []
        return self.master(tool, *naming, *arguments)

    def master(self, tool: str, *arguments: object) -> str:
        """A command to the master that runs it."""
        command = shlex.join(map(str, [f"condor_{tool}", *arguments]))
        if self.condor_config:
            return f"CONDOR_CONFIG={shlex.quote(str(self.condor_config))} {command}"
        return command

    def setting(self, name: str) -> str:
        """A name in HTCondor's configuration."""
        return f"{self.local_name}.{name}" if self.local_name else name
