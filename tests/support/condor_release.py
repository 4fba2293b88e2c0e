"""Find real HTCondor programs: the installed ones, or Debian's unpacked into a cache."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

# Outside the home directory, because the daemons and jobs run under other accounts.
CACHE = Path(os.environ.get("JANITOR_TEST_CACHE", f"/var/tmp/janitor-tests-{os.geteuid()}"))
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PATCHELF = Path(sys.executable).parent / "patchelf"
# The Debian suite that carries each major version of HTCondor. Forky's version still moves.
SUITES = {"23": "trixie", "25": "forky"}


def run(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, check=False, **options
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stdout}\n{done.stderr}")
    return done.stdout


def debian_mirror():
    """The machine's own Debian mirror, unless DEBIAN_MIRROR names one."""
    if mirror := os.environ.get("DEBIAN_MIRROR"):
        return mirror
    uris = run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)").split()
    for uri in uris:
        if uri.rstrip("/").endswith("/debian") or uri.endswith("/debian.list/"):
            return uri
    raise RuntimeError("apt knows no Debian mirror here: set DEBIAN_MIRROR, or install HTCondor.")


def private_apt(work, settings=None):
    """An apt-get command that needs no root and leaves the machine's apt state alone."""
    for directory in ("lists/partial", "cache/archives/partial"):
        (work / directory).mkdir(parents=True)
    settings = {
        "Dir::State::lists": work / "lists",
        "Dir::Cache": work / "cache",
        "Debug::NoLocking": "true",
    } | (settings or {})
    # A file, not -o: the machine's hooks would empty or refresh its own caches.
    hooks = "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
    (work / "apt.conf").write_text(hooks + "".join(f'{k} "{v}";\n' for k, v in settings.items()))
    return "apt-get", "-c", work / "apt.conf"


def download_packages(work, suite, packages):
    """Fetch packages and all they depend on."""
    (work / "parts").mkdir(parents=True)
    (work / "status").touch()
    source = f"deb [signed-by={DEBIAN_KEYRING}] {debian_mirror()} {suite} main\n"
    (work / "sources.list").write_text(source)
    settings = {
        "Dir::Etc::sourcelist": work / "sources.list",
        "Dir::Etc::sourceparts": work / "parts",
        "Dir::State::status": work / "status",
    }
    apt = private_apt(work, settings)
    run(*apt, "update", "--error-on=any")
    run(*apt, "install", "-y", "--download-only", "--no-install-recommends", *packages)
    return sorted((work / "cache/archives").glob("*.deb"))


def _use_own_libraries(tree):
    loader = next(tree.glob("usr/lib/*-linux-gnu/ld-linux*.so.*"))
    libraries = [loader.parent, loader.parent / "condor", tree / "usr/lib", tree / "usr/lib/condor"]
    rpath = ":".join(map(str, libraries))
    for pattern in ("usr/bin/condor_*", "usr/sbin/condor_*", "usr/libexec/condor/condor_*"):
        for program in tree.glob(pattern):
            if program.is_symlink() or not program.is_file():
                continue
            with program.open("rb") as stream:
                if stream.read(4) != b"\x7fELF":
                    continue
            run(PATCHELF, "--set-interpreter", loader, program)
            run(PATCHELF, "--force-rpath", "--set-rpath", rpath, program)


def _unpack(suite, tree):
    for package in download_packages(tree / "apt", suite, ["condor"]):
        run("dpkg", "-x", package, tree)
    _use_own_libraries(tree)
    shutil.rmtree(tree / "apt")


def cached(name, recipe, build):
    """Built again when the recipe changes, or when a build was cut short."""
    path = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"
    ready = path.with_suffix(".ready")
    CACHE.mkdir(mode=0o755, parents=True, exist_ok=True)
    if CACHE.stat().st_uid != os.geteuid():
        raise RuntimeError(f"{CACHE} belongs to someone else: set JANITOR_TEST_CACHE.")
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (ready.exists() and path.exists()):
            run("rm", "-rf", "--one-file-system", path)
            build(path)
            ready.touch()
    return path


@cache
def release_dir():
    """HTCondor's RELEASE_DIR: of the version that $HTCONDOR names, or "installed"."""
    version = os.environ.get("HTCONDOR", "25")
    if version in SUITES:
        return cached("condor", SUITES[version], partial(_unpack, SUITES[version])) / "usr"
    master = shutil.which("condor_master", path=os.environ["PATH"] + ":/usr/sbin")
    if version != "installed" or not master:
        raise RuntimeError(f"No HTCondor {version}: set HTCONDOR to 23, 25 or installed.")
    return Path(master).resolve().parents[1]


if __name__ == "__main__":
    print(release_dir())
