"""A real Prometheus on loopback: the installed one, or the system's package in a cache."""

import contextlib
import json
import shutil
import subprocess
import urllib.error
import urllib.parse
from functools import cache
from pathlib import Path

from tests.support.condor_release import cached, private_apt, run
from tests.support.janitor import LOOPBACK
from tests.support.pool import wait_for
from tests.support.ports import free_port

PROGRAMS = ("prometheus", "promtool")


def unpack(tree):
    """From the machine's own apt sources."""
    if not shutil.which("apt-get"):
        raise RuntimeError("There is no apt here: put prometheus and promtool on PATH.")
    work = tree / "apt"
    apt = private_apt(work)
    # One broken source need not matter; if it does, the download says so.
    with contextlib.suppress(RuntimeError):
        run(*apt, "update")
    for name in PROGRAMS:
        # promtool has a package of its own only in later releases.
        if not (tree / "usr/bin" / name).exists():
            run(*apt, "download", name, cwd=work)
            run("dpkg", "-x", next(work.glob(f"{name}_*.deb")), tree)
    shutil.rmtree(work)


@cache
def program(name):
    if all(map(shutil.which, PROGRAMS)):
        return Path(shutil.which(name))
    return cached("prometheus", PROGRAMS, unpack) / "usr/bin" / name


def promtool(*arguments, stdin=""):
    """Its exit code and all that it printed."""
    done = subprocess.run(
        [program("promtool"), *arguments], input=stdin, capture_output=True, text=True, check=False
    )
    return done.returncode, done.stdout + done.stderr


class Prometheus:
    def __init__(self, config):
        self.config = config
        self.log = config.parent / "prometheus.log"
        self.address = f"127.0.0.1:{free_port()}"
        self.process = None

    def __enter__(self):
        command = [
            program("prometheus"),
            f"--config.file={self.config}",
            f"--storage.tsdb.path={self.config.parent / 'data'}",
            f"--web.listen-address={self.address}",
        ]
        with self.log.open("w") as stream:
            self.process = subprocess.Popen(command, env={}, stdout=stream, stderr=stream)
        try:
            wait_for(self._ready, "Prometheus")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(OSError):
            LOOPBACK.open(f"http://{self.address}/-/ready", timeout=30).close()
            return True
        return False

    def api(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        try:
            with LOOPBACK.open(url, timeout=60) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def query(self, expression):
        return self.api("query", query=expression)["result"]

    def by(self, label, expression):
        return {row["metric"][label]: float(row["value"][1]) for row in self.query(expression)}

    def value(self, expression):
        """None while there is no such series."""
        rows = self.query(expression)
        assert len(rows) <= 1, rows
        return float(rows[0]["value"][1]) if rows else None


if __name__ == "__main__":
    print(program("prometheus"))
