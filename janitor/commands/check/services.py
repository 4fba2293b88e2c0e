"""Finds janitor's systemd services, and checks that their sandbox allows the paths they need."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from janitor.commands.check.finding import Finding, failed, warning
from janitor.commands.check.programs import condor_config_files, output_of
from janitor.condor.queue import ScheddQueue
from janitor.config import DEFAULT_FILE, Config, Mode
from janitor.limits import reserve
from janitor.spool.roots import Root


class Service(Struct, frozen=True):
    config_file: Path
    unit: str
    pid: int  # 0 if the service is not running.
    enabled: bool
    condor_config: str  # The value of CONDOR_CONFIG in the service's environment, or "".

    def uses(self, path: Path | None) -> bool:
        return path is not None and os.path.realpath(path) == os.path.realpath(self.config_file)


def installed() -> list[Service]:
    """A Service for each configuration file in /etc/janitor that has a systemd unit."""
    if not os.path.isdir("/run/systemd/system"):
        return []
    found = []
    for path in sorted(DEFAULT_FILE.parent.glob("*.toml")):
        unit = "janitor" if path == DEFAULT_FILE else f"janitor@{path.stem}"
        wanted = "--property=LoadState,MainPID,UnitFileState,Environment"
        lines = output_of("systemctl", "show", wanted, f"{unit}.service")
        shown = dict(line.split("=", 1) for line in lines)
        if shown.get("LoadState") == "loaded":
            environment = dict(word.split("=", 1) for word in shlex.split(shown["Environment"]))
            pid, enabled = int(shown["MainPID"]), shown["UnitFileState"] == "enabled"
            found.append(Service(path, unit, pid, enabled, environment.get("CONDOR_CONFIG", "")))
    return found


def examine(
    service: Service, config: Config, queue: ScheddQueue, roots: Sequence[Root]
) -> list[Finding]:
    """Checks that the running service can read and write the paths that it needs.

    `janitor check` runs outside the service's sandbox. It therefore looks at each path through
    /proc/PID/root, which shows the file system as the service sees it.
    """
    unit, sandbox_root = service.unit, f"/proc/{service.pid}/root"
    if not service.pid:
        return [warning("service", f"{unit} is not running. See `systemctl status {unit}`.")]
    if not os.path.isdir(sandbox_root):
        return [
            Finding(
                "service",
                f"{unit} is running. Run this as root to also check which directories it can reach",
            )
        ]
    found = []
    if hidden := [path for path in _read_paths(config, queue) if _is_hidden(path, sandbox_root)]:
        detail = f"{unit} cannot see {hidden[0]}, because systemd hides that path from it."
        found.append(failed("service", f"{detail} Run `janitor-setup refresh`."))
    from_htcondor = _written_for_htcondor(config, queue)
    own = [config.state_dir, *([config.metrics.textfile.parent] if config.metrics.textfile else [])]
    written = dict.fromkeys([*from_htcondor, *(root.path for root in roots), *map(str, own)])
    for path in filter(os.path.isdir, written):
        lines = f"ReadWritePaths={shlex.quote(path).replace('%', '%%')}"
        if _is_hidden(path, sandbox_root):
            lines += " and ProtectHome=read-only"
        elif not os.statvfs(sandbox_root + os.path.realpath(path)).f_flag & os.ST_RDONLY:
            continue
        problem = f"{unit} cannot write in {path}."
        if path in from_htcondor:
            found.append(failed("service", f"{problem} Run `janitor-setup refresh`."))
        else:
            report = failed if config.mode is Mode.COMMIT else warning
            remedy = f"Add {lines} with `systemctl edit {unit}`, and restart it."
            found.append(report("service", f"{problem} {remedy}"))
    return found or [
        Finding("service", f"{unit} is running, and can reach every directory that it needs")
    ]


def _is_hidden(path: str, sandbox_root: str) -> bool:
    """Whether a path exists, but not in the sandbox. For a link, its target is checked too."""
    seen = os.path.lexists(sandbox_root + path) and os.path.exists(
        sandbox_root + os.path.realpath(path)
    )
    return os.path.isabs(path) and os.path.exists(path) and not seen


def _read_paths(config: Config, queue: ScheddQueue) -> list[str]:
    settings = queue.settings(["SPOOL", "SCHEDD_ADDRESS_FILE", "JOB_QUEUE_LOG"])
    return [*condor_config_files(config, queue), *settings.values()]


def _written_for_htcondor(config: Config, queue: ScheddQueue) -> list[str]:
    """The directories that `janitor-setup refresh` finds in HTCondor's configuration."""
    site, authentication = queue.site(), queue.settings(["FS_LOCAL_DIR"])["FS_LOCAL_DIR"]
    reserves = [each.directory for each in reserve.find(config, site) if each.wanted]
    return [os.path.realpath(path) for path in (site.spool, *reserves, authentication) if path]
