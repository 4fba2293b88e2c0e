"""Running janitor's reports, and the commands that they print, as people do."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.janitor import COMMAND, REPOSITORY
from tests.support.pool import DAEMON, OWNER

# Root's tools go by the daemons' account, as they go by `condor` on a real access point.
ADMINISTERED = f"ALLOW_ADMINISTRATOR = $(ALLOW_ADMINISTRATOR) {DAEMON.pw_name}@*\n"


def shell(pool, janitor, command, **options):
    """Its output, with janitor and HTCondor on the path."""
    path = f"{Path(COMMAND).parent}:{pool.release}/bin:{pool.release}/sbin:{pool.env['PATH']}"
    options = {"env": janitor.env | {"PATH": path}, "cwd": pool.work} | options
    done = subprocess.run(
        command, shell=True, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def apply(pool, janitor, lever):
    """Does what an option of `janitor advise` says."""
    if lever["apply_as"] == "htcondor-configuration":
        with (pool.home / "local.conf").open("a") as configuration:
            configuration.write(f"\n{lever['apply']}\n")
    else:
        shell(pool, janitor, lever["apply"])
    for command in lever["then"]:
        shell(pool, janitor, command)


def rows_of(document):
    return {row["key"]: row["bytes"] for row in document["rows"]}


def levers_of(document):
    return {lever["key"]: lever for lever in document["levers"]}


def as_owner(scratch):
    """A prefix for janitor's command line.

    Python may lie in root's home. A private mount namespace shows the owner just that part of it.
    """
    needed = sorted({Path(path).resolve() for path in (sys.base_prefix, sys.prefix, REPOSITORY)})
    closed = {
        next((above for above in reversed(path.parents) if not above.stat().st_mode & 1), None)
        for path in needed
    } - {None}
    steps = []
    for number, path in enumerate(needed):
        os.makedirs(scratch / str(number), exist_ok=True)
        steps.append(["mount", "--bind", path, scratch / str(number)])
    steps += [["mount", "-t", "tmpfs", "-o", "mode=755", "none", path] for path in closed]
    for number, path in enumerate(needed):
        steps += [["mkdir", "-p", path], ["mount", "--bind", scratch / str(number), path]]
    script = " && ".join([*(shlex.join(map(str, step)) for step in steps), 'cd / && exec "$@"'])
    account = f"--reuid={OWNER.pw_uid}", f"--regid={OWNER.pw_gid}", "--clear-groups"
    return "unshare", "--mount", "sh", "-c", script, "sh", "setpriv", *account


def first_lines(janitor, *flags):
    lines = janitor.run("usage", *flags).stdout.splitlines()[:20]
    return "\n".join(" ".join(line.split()) for line in lines)


def commands_in(note):
    return re.findall(r"^ +(?:\w+_CONFIG=\S+ )*(condor_.*)", note, re.MULTILINE)
