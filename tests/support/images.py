"""Real XFS and ext4 file systems in image files, and cutting their power."""

import contextlib
import fcntl
import os
import struct
import subprocess
from pathlib import Path

from tests.support.condor_release import run
from tests.support.container import PATH, require_tools

_SHUTDOWN = 0x8004587D  # FS_IOC_SHUTDOWN
# After the first, the journal is on the disk, but no data that was not synced. After the second,
# only what was synced is sure to be.
FLUSH_THE_JOURNAL, FLUSH_NOTHING = 1, 2
_PACKAGES = {"xfs": "xfsprogs", "ext4": "e2fsprogs"}
_SIZES = {"xfs": 320 * 2**20, "ext4": 32 * 2**20}  # mkfs.xfs makes nothing smaller.


def make_image(path, file_system):
    require_tools(**{f"mkfs.{file_system}": _PACKAGES[file_system]})
    with path.open("wb") as stream:
        stream.truncate(_SIZES[file_system])
    run(f"mkfs.{file_system}", "-q", path, env={"PATH": PATH})
    return path


@contextlib.contextmanager
def mounted_image(image, point):
    """The unmount is not lazy, so that the image is free and complete afterwards."""
    point.mkdir(exist_ok=True)
    run("mount", "-o", "loop", image, point)
    try:
        yield point
    finally:
        subprocess.run(["umount", point], check=True)


def cut_power(point, image, how):
    """Refuses any file system but that of the image."""
    fd = os.open(point, os.O_RDONLY | os.O_DIRECTORY)
    try:
        device = os.fstat(fd).st_dev
        backing = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file")
        if backing.read_text().strip() != str(image):
            raise RuntimeError(f"{point} is not {image}")
        fcntl.ioctl(fd, _SHUTDOWN, struct.pack("I", how))
    finally:
        os.close(fd)


def set_project(path, number):
    """Makes a directory, with all that is in it, a quota project of XFS."""
    run("xfs_io", "-c", f"chproj -R {number}", "-c", "chattr -D +P", path, env={"PATH": PATH})
