"""Builds the command lines that janitor suggests, so that they act on the right schedd."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from janitor.commands.shared.output.result import NullIfEmpty
from janitor.condor.queue import ScheddQueue
from janitor.config import Config
from janitor.core.text import shell_line, shell_word


class Step(NamedTuple):
    purpose: str  # A sentence for the reader. It ends in a colon if `command` is set.
    command: NullIfEmpty[str] = ""

    @classmethod
    def several(cls, purpose: str, commands: Sequence[str]) -> list[Self]:
        """Commands that stand under one sentence."""
        return [cls("" if index else purpose, each) for index, each in enumerate(commands)]


class Shell(Struct, frozen=True):
    """Adds the options that select this schedd and this configuration file to each command.

    On a host with two schedds, a plain `condor_rm 3.0` could remove a job of the other schedd.
    """

    config_file: Path | None = None  # Set only if the file was given with --config.
    condor_config: Path | None = None
    local_name: str = ""
    # The name under which the schedd is known in the pool. Set only if it has a local name.
    schedd_name: str = ""
    has_schedd_host: bool = False  # SCHEDD_HOST can send HTCondor's tools to another schedd.
    environment: str = ""  # Variables that stand before each command.

    @classmethod
    def of(cls, config: Config, config_file: Path | None, queue: ScheddQueue) -> Self:
        local_name, name = config.schedd.local_name, ""
        settings = queue.settings(["SCHEDD_NAME", "SCHEDD_HOST", "FULL_HOSTNAME"])
        if local_name:
            name = settings["SCHEDD_NAME"] or local_name
            name += "" if "@" in name else f"@{settings['FULL_HOSTNAME']}"
        absolute = config_file and config_file.absolute()
        has_host = bool(settings["SCHEDD_HOST"])
        return cls(absolute, config.schedd.condor_config, local_name, name, has_host)

    def for_any_shell(self) -> Self:
        """A line that destroys something must not depend on what the reader's shell has set."""
        names = ["JANITOR_CONFIG"] if self.config_file is None else []
        names += ["CONDOR_CONFIG"] if self.condor_config is None else []
        values = (f"{n}={shell_word(os.environ[n])} " for n in names if os.environ.get(n))
        return replace(self, environment="".join(values))

    def janitor(self, *arguments: object) -> str:
        option = ["--config", self.config_file] if self.config_file else []
        return self.environment + shell_line(["janitor", *option, *arguments])

    def condor(self, tool: str, *arguments: object) -> str:
        """The command line of a tool that talks to the schedd. `tool` is "rm" for condor_rm."""
        naming = ["-name", self.schedd_name] if self.schedd_name else []
        command = self.master(tool, *naming, *arguments)
        return f"_CONDOR_SCHEDD_HOST= {command}" if self.has_schedd_host else command

    def master(self, tool: str, *arguments: object) -> str:
        """The command line of a tool that talks to the condor_master that runs the schedd."""
        # An owner's expression can have a backtick, and scripts run these lines with plain sh.
        words = map(str, [f"condor_{tool}", *arguments])
        quoted = (shlex.quote(word) if word.isprintable() else shell_word(word) for word in words)
        command = self.environment + " ".join(quoted)
        if self.condor_config:
            return f"CONDOR_CONFIG={shell_word(self.condor_config)} {command}"
        return command

    def start_schedd(self) -> str:
        """The command that starts the schedd, or "" for one with a local name."""
        return "" if self.local_name else self.master("on", "-schedd")

    def stop_schedd(self) -> str:
        return "" if self.local_name else self.master("off", "-schedd")

    def own(self, name: str) -> str:
        """The name of a setting in HTCondor's configuration, prefixed with any local name."""
        return f"{self.local_name}.{name}" if self.local_name else name
