"""An installed janitor in the container."""

import json

from tests.support.container import SOURCE
from tests.support.janitor import samples
from tests.support.pool import wait_for

DEBIAN, RPM = "/var/spool/condor", "/var/lib/condor/spool"
CONFIG = "/etc/janitor/janitor.toml"
FRAGMENT = "/etc/condor/config.d/99-janitor.conf"
DROP_INS = "/etc/systemd/system/janitor.service.d"
SCRAPE = "import urllib.request as u; print(u.urlopen('http://127.0.0.1:{}').read().decode())"


class Service:
    """What an admin does."""

    def __init__(self, box, instance=""):
        self.box = box
        self.unit = f"janitor@{instance}" if instance else "janitor"
        self.config = f"/etc/janitor/{instance}.toml" if instance else CONFIG

    def make(self, arguments, code=0):
        return self.box.sh(f"cd {SOURCE}; make {arguments}", code=code)

    def show(self, name):
        return self.box.sh(f"systemctl show {self.unit} --value --property {name}").strip()

    def events(self, name):
        """Those of the present or last run of the service."""
        run_id = self.show("InvocationID")
        lines = self.box.sh(f"journalctl -o cat _SYSTEMD_INVOCATION_ID={run_id}").splitlines()
        events = [json.loads(line) for line in lines if line.startswith("{")]
        return [event for event in events if event["event"] == name]

    def wait_for(self, name, after=0):
        return wait_for(lambda: self.events(name)[after:], f"{name} in the journal")[0]

    def ask_for_a_sweep(self):
        self.box.sh(f"systemctl kill --kill-who=main --signal=USR1 {self.unit}")

    def sweep(self):
        self.wait_for("sweep")
        before = len(self.events("sweep"))
        self.ask_for_a_sweep()
        return self.wait_for("sweep", before)

    def edit(self, inside, old, new):
        text = self.box.path(inside).read_text()
        assert text.count(old) == 1
        self.box.path(inside).write_text(text.replace(old, new))

    def reload(self):
        before = len(self.events("reloaded"))
        self.box.sh(f"systemctl reload {self.unit}")
        return self.wait_for("reloaded", before)

    def commit(self):
        self.edit(self.config, 'mode = "dry-run"', 'mode = "commit"')
        assert self.reload()["mode"] == "commit"
        return self.sweep()

    def metrics(self, port=9817):
        return samples(self.box.sh("python3 -", stdin=SCRAPE.format(port)))

    def findings(self, name, code=0):
        """What `check` says under one name, as "status: detail"."""
        report = json.loads(self.box.sh(f"janitor check --json --config {self.config}", code))
        return [f"{c['status']}: {c['detail']}" for c in report["checks"] if c["name"] == name]

    def override(self, lines):
        self.box.write(
            f"/etc/systemd/system/{self.unit}.service.d/override.conf", f"[Service]\n{lines}\n"
        )
        self.box.sh(f"systemctl daemon-reload; systemctl restart {self.unit}")
