"""Rebuilds, from sparse files, a spool that was reported to the condor-users list in August 2010.

The report gives the files' names, sizes and times. Their contents are made up. Each vmx file (a
VMware configuration) names the disks that all checkpoints share, and one ISO image: the oldest vmx
names the oldest image, the second names the second, and so on.
"""

import os
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path


@cache
def _listing() -> list[tuple[str, int, float, bytes]]:
    rows = [
        line.split()
        for line in (files(__package__) / "reported-spool.txt").read_text().splitlines()
    ]
    names = [row[3] for row in rows]
    configs = [name for name in names if name.endswith(".vmx")]
    isos = dict(zip(configs, (name for name in names if name.endswith(".iso")), strict=True))
    contents = {"vmware.log": f"Aug 21 20:40:01.000: vmx| Config file: /execute/{configs[-1]}\n"}
    for name in names:
        if name.endswith(".vmx"):
            contents[name] = (
                'config.version = "8"\nide0:0.fileName = "ttyLinux-000001.vmdk"\n'
                f'ide0:1.fileName = "1GB_1GBswap-000001.vmdk"\nide1:0.fileName = "{isos[name]}"\n'
            )
        elif name.endswith(".vmsd"):
            contents[name] = f'snapshot0.filename = "{name.removesuffix(".vmsd")}-Snapshot1.vmsn"\n'
    return [
        (name, int(size), _timestamp(day, minute), _padded(contents.get(name, ""), int(size)))
        for size, day, minute, name in rows
    ]


def _padded(text: str, size: int) -> bytes:
    """Pads a settings file to about `size` bytes, so that it is as slow to parse as a real one."""
    if " = " in text:
        lines = (
            f'device{n:02}.setting = "value {n:02}"\n' for n in range((size - len(text)) // 30)
        )
        text += "".join(lines)
    return text.encode()


def _timestamp(day: str, minute: str) -> float:
    return datetime.fromisoformat(f"{day} {minute}").replace(tzinfo=UTC).timestamp()


def build(directory: Path) -> None:
    for name, size, time, content in _listing():
        with (directory / name).open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.ftruncate(stream.fileno(), size)
        os.utime(directory / name, (time, time))
