"""Whether the gate is in place, and works. Writes nothing in the spool."""

import os
import stat
import subprocess
import tempfile
from pathlib import Path

from msgspec import Struct

from janitor.condor.messages import Site
from janitor.errors import JanitorError, LeaveAloneError, describe
from janitor.gate import hook
from janitor.model import JobId
from janitor.quarantine import signs
from janitor.spool.roots import Place, main_root

_INSTALL = "Add the output of `janitor fragment gate` to HTCondor's configuration."
_RISK = "a job that starts while a commit moves its files can be held"
_SECONDS = 20


class State(Struct, frozen=True):
    detail: str
    failed: bool = False
    warning: bool = False


def examine(site: Site, commits: bool) -> State:
    keyword, script = site.hook.keyword, signs.gate_script(site)
    if not keyword:
        return State(f"There is no start gate, so {_RISK}. {_INSTALL}", warning=commits)
    if script is None and not site.hook.calls_gate:
        if keyword.upper() == hook.KEYWORD:
            return State(f"The hook {keyword} is not the gate of {site.spool}. {_INSTALL}", True)
        return State(
            f"The site's own shadow hook {keyword} is in the gate's place, so {_RISK}. "
            "`janitor fragment gate --help` shows how to call the gate from it.",
            warning=commits,
        )
    if not signs.are_heeded(site):
        return State(f"HTCondor cannot run {site.hook.program!r}, the hook {keyword}.", True)
    try:
        _require_reachable(site.spool)
        # A site's own hook may do anything, so it is not run on a made-up job.
        _try_out(site.hook.program if script else "/bin/sh", script or hook.SCRIPT)
    except (OSError, LeaveAloneError, JanitorError, subprocess.TimeoutExpired) as error:
        return State(f"The start gate does not work: {describe(error).rstrip('.')}.", failed=True)
    if script is None:
        return State(f"the site's shadow hook {keyword} is declared to call the start gate")
    return State("the start gate is in place, and stopped a trial start")


def _require_reachable(spool: str) -> None:
    main = main_root(spool)
    path = Path(main.path, signs.DIRECTORY)
    if os.path.lexists(path):
        signs.require_ours(main, path.lstat())
        if not stat.S_ISDIR(path.lstat().st_mode):
            raise JanitorError(f"{path} is no directory; move it away")
    # In a personal pool every job runs as the owner of SPOOL.
    if os.geteuid() == 0 and not os.stat(main.path).st_mode & stat.S_IXOTH:
        raise JanitorError(f"jobs' users cannot enter {main.path}")


def _try_out(program: str, script: str) -> None:
    """On a made-up spool: a job passes, but not while its sign is up."""
    with tempfile.TemporaryDirectory() as spool:
        place = Place(main_root(spool), JobId(1, 0), flat=True)
        os.mkdir(place.path)

        def start() -> subprocess.CompletedProcess[str]:
            return subprocess.run(
                [program, "-c", script, signs.DIRECTORY, spool, "0"],
                input="ProcId = 0\nClusterId = 1\n",
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_SECONDS,
                check=False,
            )

        free = start()
        with signs.posted(place.root, place):
            barred = start()
    if free.returncode or barred.returncode or free.stdout or hook.REQUEUE not in barred.stdout:
        complaint = (free.stderr or barred.stderr).strip().partition("\n")[0]
        raise JanitorError(f"a trial start went wrong ({complaint or 'the script was changed'})")
