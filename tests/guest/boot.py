"""Runs `in_guest.py` in an emulated machine whose kernel has NFS and XFS quotas.

The machine has Debian 13, Debian's HTCondor and janitor's .deb. It has no network but its loopback.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import packages
from tests.support.condor_release import CACHE, run
from tests.support.container import PATH, base_tree, require_tools
from tests.support.janitor import REPOSITORY

PACKAGES = (
    "linux-image-cloud-amd64,nfs-kernel-server,xfsprogs,iproute2,kmod,procps,"
    "python3,python3-pytest,condor"
)
INIT = f"""\
#!/bin/sh
export PATH={PATH} LANG=C.UTF-8 NO_COLOR=1 HTCONDOR=installed
mount -o remount,rw /
ip link set lo up
hostname guest
echo '127.0.0.1 localhost guest' >/etc/hosts
modprobe -a nfsd nfsv4 xfs loop
mount -t nfsd none /proc/fs/nfsd
cd /srv/checkout
/usr/lib/janitor/bin/python -m pytest -v --tb=short --noconftest tests/guest/in_guest.py
echo "pytest exited with $?"
echo o >/proc/sysrq-trigger
sleep 60
"""


def make_disk(work):
    root = work / "root"
    run("cp", "-a", "--reflink=auto", base_tree("trixie", PACKAGES), root)
    shutil.copy(packages.build(work / "dist")[0], root / "janitor.deb")
    packages.beside(root, "chroot", root, "dpkg", "-i", "/janitor.deb")
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "tests", root / "srv/checkout/tests", ignore=ignore)
    (root / "start").write_text(INIT)
    (root / "start").chmod(0o755)
    run("mkfs.ext4", "-q", "-d", root, work / "disk", "4G", env={"PATH": PATH})
    return next(root.glob("boot/vmlinuz-*")), next(root.glob("boot/initrd.img-*")), work / "disk"


def main():
    require_tools(**{"qemu-system-x86_64": "qemu-system-x86", "mkfs.ext4": "e2fsprogs"})
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        kernel, initrd, disk = make_disk(Path(work))
        command = [
            *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "3G"),
            *("-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot"),
            *("-kernel", kernel, "-initrd", initrd, "-drive", f"file={disk},format=raw,if=virtio"),
            *("-append", "root=/dev/vda console=ttyS0 quiet panic=-1 init=/start"),
        ]
        passed = False
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen(
            ["timeout", "1h", *command], text=True, errors="replace", **pipes
        ) as guest:
            for line in guest.stdout:
                print(line, end="", flush=True)
                passed = passed or line.strip() == "pytest exited with 0"
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
