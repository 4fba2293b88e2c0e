"""A throwaway Debian access point under systemd-nspawn, with no network but its own loopback."""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.support.condor_release import (
    CACHE,
    DEBIAN_KEYRING,
    cached,
    debian_mirror,
    release_dir,
    run,
)
from tests.support.janitor import REPOSITORY
from tests.support.pool import (
    CONFIG,
    DAEMON,
    ME,
    OWNER,
    VM_JOB,
    create_old_queue,
    job_dir,
    make_dir,
    wait_for,
)

SUITE = "bookworm"
PACKAGES = "systemd,dbus,make,python3,python3-venv"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SOURCE = "/root/janitor"
OLDER_BINDINGS = "25.0.11"  # which an old schedd accepts too

CONDOR_UNIT = """\
[Service]
Environment=CONDOR_CONFIG=/etc/{name}/condor_config
ExecStart={release}/sbin/condor_master -f
KillSignal=SIGQUIT
KillMode=mixed
"""


def require_tools(**packages):
    """Takes commands, each with its Debian package. By default, those that a container needs."""
    packages = packages or {
        "mmdebstrap": "mmdebstrap",
        "systemd-nspawn": "systemd-container",
        "systemd-analyze": "systemd",
    }
    CACHE.mkdir(mode=0o755, parents=True, exist_ok=True)
    with (CACHE / "apt.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if missing := [
            name for tool, name in packages.items() if not shutil.which(tool, path=PATH)
        ]:
            env = os.environ | {"DEBIAN_FRONTEND": "noninteractive", "PATH": PATH}
            run("apt-get", "update", env=env)
            run("apt-get", "install", "-y", "--no-install-recommends", *missing, env=env)


def _mirror():
    """Cloud images name a file that lists mirrors, which only apt can follow."""
    mirror = debian_mirror()
    if not mirror.startswith("mirror+file:"):
        return mirror
    lines = Path(mirror.removeprefix("mirror+file:")).read_text().splitlines()
    return next(line.split()[0] for line in lines if line.startswith("http"))


def base_tree(suite=SUITE, packages=PACKAGES):
    def build(tree):
        options = ("--variant=minbase", f"--include={packages}", f"--keyring={DEBIAN_KEYRING}")
        # Its own namespaces, so that an interrupted run leaves nothing mounted, and a package's
        # daemon could not outlive it.
        apart = "unshare", "--mount", "--pid", "--fork"
        run(*apart, "mmdebstrap", *options, suite, tree, _mirror(), env=os.environ | {"PATH": PATH})

    require_tools()
    return cached(f"debian-{suite}", packages, build)


def wheelhouse():
    """What `make install` needs, for the container's Python, and older bindings to pin."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    needs = [*project["project"]["dependencies"], *project["build-system"]["requires"]]

    def build(wheels):
        download = (sys.executable, "-m", "pip", "download", "--dest", wheels)
        target = ["--only-binary=:all:", "--python-version=3.11"]
        # Debian 12 has glibc 2.36.
        target += [f"--platform=manylinux_2_{n}_{os.uname().machine}" for n in range(17, 37)]
        target += [f"--platform=manylinux2014_{os.uname().machine}"]
        run(*download, *target, *needs)
        run(*download, *target, f"htcondor=={OLDER_BINDINGS}")

    return cached("wheels", (needs, OLDER_BINDINGS), build)


def _systemd_under(parent):
    for status in (Path("/proc", pid, "status") for pid in os.listdir("/proc") if pid.isdigit()):
        with contextlib.suppress(OSError):
            lines = status.read_text(errors="replace").splitlines()
            if {"Name:\tsystemd", f"PPid:\t{parent}"} <= set(lines):
                return status.parent.name
    return None


class Container:
    """`path()` gives the host's view of a file inside; `sh()` runs a command inside as root."""

    def __init__(self, base=None):
        base, self.wheels, self.release = base or base_tree(), wheelhouse(), release_dir()
        self.home = Path(tempfile.mkdtemp(prefix="container-", dir=CACHE))
        self.root = self.home / "root"
        run("cp", "-a", "--reflink=auto", base, self.root)
        self.nspawn = self.init = None
        self.spools = {}

    @property
    def spool(self):
        return self.spools["condor"]

    def path(self, inside):
        return self.root / str(inside).lstrip("/")

    def write(self, inside, text, mode=0o644):
        path = self.path(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def __enter__(self):
        try:
            self._boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _boot(self):
        if self.release == Path("/usr"):
            raise RuntimeError("The container cannot borrow an HTCondor that is installed in /usr.")
        # systemd empties /var/tmp of old files, and the release may be bound there.
        self.write("/etc/tmpfiles.d/tmp.conf", "d /tmp 1777 root root -\n")
        self.write("/etc/hosts", "127.0.0.1 localhost janitor-test\n")
        self.write("/etc/hostname", "janitor-test\n")
        console = self.home / "console.log"
        with console.open("w") as stream:
            self.nspawn = subprocess.Popen(
                [
                    *("systemd-nspawn", "--register=no", "--keep-unit", "--private-network"),
                    *("--boot", "--link-journal=no", "--console=read-only"),
                    f"--machine=janitor-test-{os.getpid()}",
                    f"--directory={self.root}",
                    f"--bind-ro={self.release.parent}",
                    f"--bind-ro={self.wheels}:/srv/wheels",
                ],
                env={"PATH": PATH},
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )

        def booted():
            assert self.nspawn.poll() is None, console.read_text()
            self.init = self.init or _systemd_under(self.nspawn.pid)
            state = self.init and self.sh("systemctl is-system-running", code=None).strip()
            return state in ("running", "degraded")

        wait_for(booted, "the container to boot")

    def __exit__(self, *_):
        if self.nspawn and self.nspawn.poll() is None:
            self.nspawn.terminate()
            try:
                self.nspawn.wait(60)
            except subprocess.TimeoutExpired:
                os.kill(int(self.init or self.nspawn.pid), signal.SIGKILL)
                self.nspawn.wait()
        run("rm", "-rf", "--one-file-system", self.home)

    def sh(self, script, code=0, user=None, stdin=""):
        """Both output streams."""
        who = ("--setuid", str(user.pw_uid), "--setgid", str(user.pw_gid)) if user else ()
        done = subprocess.run(
            ["nsenter", "--all", "--target", self.init, *who, "sh", "-ec", script],
            env={"PATH": PATH, "LANG": "C.UTF-8", "PIP_NO_INDEX": "1"}
            | {"PIP_FIND_LINKS": "/srv/wheels", "HOME": "/" if user else "/root"},
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )
        assert code in (None, done.returncode), f"{script}: exit {done.returncode}\n{done.stdout}"
        return done.stdout

    def copy_source(self):
        """Under /root, as after a `git clone` there: the service must not depend on it."""
        source = self.path(SOURCE)
        shutil.rmtree(source, ignore_errors=True)
        for name in ("janitor", "config", "systemd", "packaging"):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(REPOSITORY / name, source / name, ignore=ignore)
        for name in ("Makefile", "pyproject.toml", "README.md"):
            shutil.copy(REPOSITORY / name, source)
        return source

    def start_condor(self, spool, settings="", name="condor"):
        """A new master and schedd, configured from /etc/condor (or /etc/NAME) as in a package."""
        self.sh(f"systemctl stop {name}", code=None)
        home = f"/var/lib/{name}"
        shutil.rmtree(self.path(home), ignore_errors=True)
        if name in self.spools:
            shutil.rmtree(self.spools[name], ignore_errors=True)
        for directory in (home, *(f"{home}/{part}" for part in ("log", "execute", "lock")), spool):
            self.path(directory).parent.mkdir(parents=True, exist_ok=True)
            make_dir(self.path(directory), DAEMON)
        make_dir(self.path(f"{home}/secrets"), ME, 0o700)
        make_dir(self.path("/srv/work"), OWNER)
        self.spools[name] = self.path(spool)
        create_old_queue(self.spools[name])
        packaged = (
            f"SPOOL = {spool}\nPREEN = $(SBIN)/condor_preen\n"
            f"LOCAL_CONFIG_FILE =\nLOCAL_CONFIG_DIR = /etc/{name}/config.d\n"
            # condor_q was seen to loop for ever while decoding tokens. Keep the random signing key
            # out of the directory that it reads them from.
            f"SEC_TOKEN_SYSTEM_DIRECTORY = {home}/tokens\n"
            # Root's tools speak as the daemons' account.
            f"ALLOW_ADMINISTRATOR = $(ALLOW_ADMINISTRATOR) {DAEMON.pw_name}@*\n"
        )
        common = CONFIG.format(release=self.release, home=home, daemon=DAEMON, me=ME)
        self.write(f"/etc/{name}/condor_config", common + packaged)
        self.write(f"/etc/{name}/config.d/50-site.conf", settings)
        unit = CONDOR_UNIT.format(release=self.release, name=name)
        self.write(f"/etc/systemd/system/{name}.service", unit)
        self.sh(f"ln -sf {self.release}/bin/condor_* {self.release}/sbin/condor_* /usr/bin")
        self.sh(f"systemctl daemon-reload; systemctl start {name}")
        self.wait_for_schedd(f"CONDOR_CONFIG=/etc/{name}/condor_config")

    def wait_for_schedd(self, environment):
        # One stuck condor_q must not use up the whole wait.
        ask = f"{environment} timeout --signal=KILL 15 condor_q -totals"
        wait_for(lambda: "Total for" in self.sh(ask, code=None), "the schedd")

    def submit(self, description, environment=""):
        """Returns the job's id."""
        command = f"cd /srv/work; {environment} condor_submit -terse -"
        return self.sh(command, user=OWNER, stdin=f"{description}\nqueue\n").split()[0]

    def held_vm_job(self, root=None):
        """Returns the host's view of its directory."""
        return job_dir(root or self.spool, self.submit(f"{VM_JOB}hold = true"))


if __name__ == "__main__":
    print(base_tree(), wheelhouse())
