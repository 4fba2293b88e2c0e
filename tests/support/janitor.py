"""The real command, run as a user would."""

import contextlib
import gc
import json
import os
import subprocess
import urllib.request
from pathlib import Path

from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from janitor import config
from janitor.commands.main import main
from janitor.inventory import shared_copy
from tests.support import fork_server
from tests.support.fork_server import COMMAND
from tests.support.pool import wait_for
from tests.support.ports import free_port

REPOSITORY = Path(__file__).parents[2]
TIMEOUT = 180
# Never through a proxy.
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def samples(text):
    """Values by name, with labels as in name{value}."""
    return {
        s.name.removeprefix("janitor_") + "".join(f"{{{v}}}" for v in s.labels.values()): s.value
        for family in text_string_to_metric_families(text)
        for s in family.samples
    }


class Janitor:
    command = (COMMAND,)

    def __init__(self, pool, home):
        self.home = home
        self.state_dir = home / "state"
        self.config_file = home / "janitor.toml"
        self.port = free_port()
        self.env = fork_server.ENVIRONMENT | (pool.env if pool else {"PATH": os.environ["PATH"]})
        self.env["JANITOR_CONFIG"] = str(self.config_file)
        self.configure()

    def configure(self, series="", **keys):
        """Keys go by their last part; `series` is any further TOML. `settle` is 0s unless given."""
        keys = {
            "state_dir": self.state_dir,
            "settle": "0s",
            "listen": f"127.0.0.1:{self.port}",
        } | keys
        full = {key.rpartition(".")[2]: key for key in config.keys()[::-1]}
        lines = [f"{full[key]} = {json.dumps(value, default=str)}" for key, value in keys.items()]
        self.config_file.write_text("\n".join([*lines, series]))

    @property
    def config(self):
        return config.load(self.config_file)

    @property
    def inventory_copy(self):
        return Path("/run/janitor", shared_copy.name_for(self.state_dir))

    def start(self, *arguments, prefix=(), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.env} | options
        return subprocess.Popen([*prefix, COMMAND, *map(str, arguments)], text=True, **options)

    def run(self, *arguments, code=0, **options):
        """Any option, such as a prefix or a limit, makes the command start as a new process."""
        if options or not fork_server.can_run(self.env):
            done = self.run_new_process(*arguments, **options)
        else:
            done = fork_server.run([*map(str, arguments)], self.env, TIMEOUT)
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), (
            f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        )
        return done

    def run_new_process(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def run_here(self, *arguments, code=0):
        """Runs the command in the test's own process, where a test can replace a function."""
        try:
            done = CliRunner(env=self.env).invoke(main, arguments, catch_exceptions=False)
        finally:
            gc.enable()  # A command turns it off.
        assert done.exit_code == code, done.output
        return done

    def json_here(self, *arguments, code=0):
        return json.loads(self.run_here(*arguments, "--json", code=code).stdout)

    def job(self, job, *arguments, **options):
        """One job's part of a sweep."""
        (found,) = [j for j in self.json(*arguments, **options)["jobs"] if j["id"] == job]
        return found

    def fails(self, *arguments, code, **options):
        """The one message of an expected failure."""
        done = self.run(*arguments, code=code, **options)
        assert done.stdout == ""
        (message,) = done.stderr.splitlines()
        return message

    def audit(self):
        return [
            json.loads(line) for line in (self.state_dir / "audit.jsonl").read_text().splitlines()
        ]

    @contextlib.contextmanager
    def serve(self, prefix=(), new_process=False, **environment):
        """A test of how the service ends needs `new_process`, since a fork waits for no thread."""
        log, env = self.home / "daemon.log", self.env | environment
        with log.open("w") as stream:
            if prefix or new_process or not fork_server.can_run(env):
                process = self.start("serve", prefix=prefix, stdout=stream, stderr=stream, env=env)
            else:
                process = fork_server.Fork(["serve"], env, stream, stream)
        try:
            daemon = Daemon(process, log, self.port)
            daemon.wait_for("started")
            yield daemon
        finally:
            process.kill()
            process.wait()
            with contextlib.suppress(OSError):
                self.inventory_copy.unlink()


class Daemon:
    def __init__(self, process, log, port):
        self.process, self.log, self.port = process, log, port

    def events(self, name, **facts):
        lines = [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]
        return [e for e in lines if e["event"].startswith(name) and facts.items() <= e.items()]

    def wait_for(self, name, count=1, **facts):
        def logged():
            assert self.process.poll() is None, self.log.read_text()
            return self.events(name, **facts)[count - 1 :]

        return wait_for(logged, f"{count} of {name} {facts} in the log")[0]

    def scrape(self):
        with LOOPBACK.open(f"http://127.0.0.1:{self.port}/metrics", timeout=30) as response:
            return response.read().decode()

    def metrics(self):
        return samples(self.scrape())
