"""The spools and ads in tests/data/vmware, which HTCondor's own VMware driver made.

Only VMware's `vmrun` was a stand-in. In each recording, `ad` has the text of each attribute,
`begins` is the start of a file in Latin-1, and `goes` lists the files that a sweep must take.
"""

import json
import os
import time
from pathlib import Path

from tests.support import spools

DATA = Path(__file__).parents[1] / "data/vmware"
NAMES = sorted(path.stem for path in DATA.glob("*.json"))


def load(name):
    return json.loads((DATA / f"{name}.json").read_text())


def build(recording, directory):
    """The files keep the gaps between their times, and the newest is an hour old."""
    newest = max(file["mtime_ns"] for file in recording["files"])
    shift = time.time_ns() - spools.HOUR * 10**9 - newest
    for file in recording["files"]:
        content = file.get("begins", "").encode("latin-1")
        path = spools.write(directory / file["name"], content, size=file["size"])
        os.utime(path, ns=(file["mtime_ns"] + shift,) * 2)


def mending_line(remarks):
    """The command in the only remark that `explain` has."""
    (remark,) = remarks
    return remark.split("`")[1]
