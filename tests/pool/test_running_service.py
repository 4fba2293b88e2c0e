"""What commands say about the service is what it really does."""

import http.server
import signal
import threading

import pytest

from tests.support import spools
from tests.support.janitor import Janitor
from tests.support.limits import findings


@pytest.mark.parametrize(("real", "edited"), [("commit", "dry-run"), ("dry-run", "commit")])
def test_an_edit_counts_only_after_a_reload(pool, janitor, tmp_path, real, edited):
    janitor.configure(mode=real)
    assert findings(janitor, "running") == []
    with janitor.serve() as daemon:
        daemon.wait_for("sweep")
        as_configured = 'ok: the service runs with mode = "{}", as configured'
        assert findings(janitor, "running") == [as_configured.format(real)]
        (tmp_path / "other").mkdir()
        assert findings(Janitor(pool, tmp_path / "other"), "running") == []

        janitor.config_file.write_text("mode = ")
        assert f'runs with mode = "{real}"' in findings(janitor, "running", code=2)[0]

        janitor.configure(mode=edited, retention="30d", state_dir=tmp_path / "new")
        (said,) = findings(janitor, "running")
        assert said.startswith(f'warning: The service runs with mode = "{real}".')
        assert "service" not in findings(janitor, "configuration")[0].replace(str(tmp_path), "")
        assert 'quarantine.retention = "3d"' in janitor.run("quarantine", "list").stderr

        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for("reloaded")
        assert findings(janitor, "running") == [as_configured.format(edited)]
        assert janitor.run("quarantine", "list").stderr == ""
    assert findings(janitor, "running") == []


class Imitation(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"janitor_build_info 1\n")


def test_the_service_sweeps_while_another_program_has_its_port(pool, janitor):
    _, directory, stale = spools.vm_job(pool)
    janitor.configure(mode="commit")
    other = http.server.HTTPServer(("127.0.0.1", janitor.port), Imitation)
    threading.Thread(target=other.serve_forever, daemon=True).start()
    with other, janitor.serve() as daemon:
        assert daemon.wait_for("sweep")["result"] == "success"
        assert not stale & spools.names(directory)
        assert "Cannot serve metrics" in daemon.wait_for("error")["detail"]
        assert findings(janitor, "metrics")[0].startswith("warning: Another program")
        janitor.configure(mode="dry-run")
        daemon.process.send_signal(signal.SIGHUP)
        assert daemon.wait_for("reloaded")["mode"] == "dry-run"

        other.shutdown()
        other.server_close()
        daemon.wait_for("serving metrics")
        assert daemon.metrics()["errors_total{metrics}"] >= 1
        assert findings(janitor, "metrics")[0].startswith("ok: janitor answers")
