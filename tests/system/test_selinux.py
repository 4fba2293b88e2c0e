"""The label of the audit log, with Debian's SELinux tools and policy. Nothing enforces it."""

import shutil

import pytest

from tests.support import packages
from tests.support.condor_release import run
from tests.support.container import base_tree

pytestmark = [pytest.mark.root, pytest.mark.xdist_group("systemd")]

LOGS = [
    f"/var/lib/{directory}{name}"
    for directory in ("janitor", "janitor-ce")
    for name in ("", "/audit.jsonl", "/audit.jsonl.1", "/audit.jsonl-20270101.gz")
]


def test_the_state_directories_are_labelled_as_logs_while_janitor_is_installed(deb, tmp_path):
    """The .rpm runs the same script."""
    root = tmp_path / "root"
    run("cp", "-a", base_tree("bookworm", "python3,selinux-policy-default"), root)
    shutil.copy(deb, root / "janitor.deb")

    def inside(*command):
        return packages.beside(root, "chroot", root, *command)

    def types_of(*paths):
        return {label.split(":")[2] for label in inside("matchpathcon", "-n", *paths).split()}

    assert "SELinux" not in inside("dpkg", "-i", "/janitor.deb")
    assert types_of(*LOGS) == {"var_log_t"}
    assert types_of("/var/lib/janitorial") == {"var_lib_t"}
    assert (root / "var/lib/janitor").stat().st_mode & 0o777 == 0o700
    inside("dpkg", "--remove", "janitor")
    assert types_of(*LOGS) == {"var_lib_t"}
