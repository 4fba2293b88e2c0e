"""Building the packages, and small roots to install them in."""

import os
import shutil
import subprocess
import sys

from tests.support.condor_release import cached, run
from tests.support.container import PATH, base_tree, require_tools
from tests.support.janitor import REPOSITORY

# Debian 13 with its own HTCondor.
WITH_CONDOR = "systemd,dbus,python3,condor,ansible-core,python3-apt,logrotate"
# The glibc of AlmaLinux 9, and other builds of the programs that the .rpm needs.
_LIKE_EL9 = [
    *("sysroot_linux-64=2.34", "python=3.12", "libstdcxx", "libexpat", "libzlib", "bash"),
    *("coreutils", "diffutils", "findutils", "grep", "sed", "util-linux"),
]
_LIBRARIES = ("libstdc++.so.6", "libgcc_s.so.1", "libexpat.so.1", "libz.so.1")
_STUB = """\
Name: el9-stand-in
Version: 1
Release: 1
Summary: Tells dnf what this root has
License: none
Provides: python3.12 coreutils diffutils findutils grep sed /usr/bin/flock /bin/sh
Provides: libc.so.6(GLIBC_2.28)(64bit) {libraries}
%description
%files
"""


def build(directory, source=REPOSITORY):
    """Returns the .deb and the .rpm."""
    settings = {
        "PYTHON": sys.executable,
        "DIST": str(directory),
        "PATH": f"{PATH}:{os.environ['PATH']}",
    }
    run("sh", *source.glob("packag*/build.sh"), env=os.environ | settings)
    return next(directory.glob("*.deb")), next(directory.glob("*.rpm"))


def released(commit):
    """The .deb of a release, built from its commit."""

    def build_it(directory):
        (source := directory / "source").mkdir(parents=True)
        run("git", "archive", "-o", directory / "source.tar", commit, cwd=REPOSITORY)
        run("tar", "-xf", directory / "source.tar", "-C", source)
        build(directory, source)

    return next(cached("released", commit, build_it).glob("*.deb"))


def next_release(deb, directory):
    """The same .deb with a higher version, whose service says "upgraded" when it starts."""
    tree = directory / "tree"
    run("dpkg-deb", "--raw-extract", deb, tree)
    for path, old, new in (
        ("DEBIAN/control", "-1\nArchitecture", "-2\nArchitecture"),
        ("usr/lib/janitor/lib/janitor/service/daemon.py", '"started"', '"upgraded"'),
    ):
        text = (tree / path).read_text()
        assert old in text
        (tree / path).write_text(text.replace(old, new))
    run("dpkg-deb", "-Znone", "--build", tree, directory / "next.deb")
    return directory / "next.deb"


def bindings_wheel(requirement):
    """A wheel for EL9's own Python, which stands in for HTCondor's python3-condor package."""

    def download(directory):
        target = "--only-binary=:all:", "--python-version=3.9", "--no-deps"
        target += (f"--platform=manylinux_2_28_{os.uname().machine}",)
        run(sys.executable, "-m", "pip", "download", *target, "--dest", directory, requirement)

    return next(cached("bindings", requirement, download).glob("*.whl"))


def bare_debian(suite, path):
    run("cp", "-a", "--reflink=auto", base_tree(suite, "python3"), path)
    return path


def like_el9(root):
    """Makes a root that has EL9's glibc, and returns the dnf command for it."""

    def create(prefix):
        run("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *_LIKE_EL9)

    require_tools(dnf="dnf", rpmbuild="rpm")
    prefix = cached("like-el9", _LIKE_EL9, create)
    run("cp", "-a", next(prefix.glob("*/sysroot")), root)
    (root / prefix.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
    run("cp", "-a", prefix, root / prefix.relative_to("/"))
    for name in ("usr/bin", "usr/lib64", "etc", "proc", "dev", "tmp"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for program in (prefix / "bin").iterdir():
        link = root / "usr/bin" / program.name
        if not os.path.lexists(link) and program.name not in ("python", "python3"):
            link.symlink_to(program)
    if not os.path.lexists(root / "bin"):
        (root / "bin").symlink_to("usr/bin")
    if not os.path.lexists(root / "bin/sh"):
        (root / "bin/sh").symlink_to(prefix / "bin/bash")
    for library in _LIBRARIES:
        (root / "lib64" / library).symlink_to(prefix / "lib" / library)
    for name in ("passwd", "group", "hosts"):
        shutil.copy(f"/etc/{name}", root / "etc")
    (root / "etc/nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    (root / "dev/null").touch()

    work = root.with_name("stub")
    work.mkdir()
    libraries = " ".join(f"{name}()(64bit)" for name in _LIBRARIES)
    (work / "stub.spec").write_text(_STUB.format(libraries=libraries))
    run("rpmbuild", "-bb", "--define", f"_topdir {work}", work / "stub.spec")
    dnf = ["dnf", "-y", f"--installroot={root}", "--releasever=9", "--disablerepo=*"]
    beside(root, *dnf, "install", *work.glob("RPMS/*/*.rpm"))
    return dnf


def beside(root, *command, shared=(), network=False, environment=None, code=0):
    """Runs a command while the root has /proc, /dev and the `shared` directories of this host."""
    script = 'root=$1; shift; while [ "$1" != -- ]; do mkdir -p "$root$1"; '
    script += 'mount --rbind "$1" "$root$1"; shift; done; shift; exec "$@"'
    apart = ["unshare", "--mount", *([] if network else ["--net"]), "sh", "-ec", script, "sh"]
    done = subprocess.run(
        [*apart, root, "/proc", "/dev", *shared, "--", *command],
        env={"PATH": PATH, "LANG": "C.UTF-8"} | (environment or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == code, done.stdout
    return done.stdout
