"""What `janitor check` notices."""

import re
import socket
from pathlib import Path

import pytest

from tests.support import second_schedd
from tests.support.condor_release import run
from tests.support.faults import children
from tests.support.janitor import Janitor
from tests.support.pool import DAEMON, Pool, make_dir, wait_for


def findings(janitor, name, code=0, **options):
    checks = janitor.json("check", code=code, **options)["checks"]
    return "\n".join(f"{c['status']}: {c['detail']}" for c in checks if c["name"] == name)


@pytest.mark.by_version
def test_check_gives_no_warning_on_a_healthy_site(janitor):
    janitor.configure(mode="commit")
    report = janitor.run("check").stdout
    assert max(len(line) for line in report.splitlines() if "/" not in line) <= 80
    # The machine's own disk may be full.
    checks = janitor.json("check")["checks"]
    assert {c["status"] for c in checks if c["name"] != "spool"} == {"ok"}


@pytest.mark.root
def test_check_warns_of_low_space_or_inodes_even_without_a_schedd(janitor, tmp_path):
    spool = tmp_path / "spool"
    spool.mkdir()
    janitor.env["_CONDOR_SPOOL"] = str(spool)
    run("mount", "-t", "tmpfs", "-o", "size=1000k,nr_inodes=100,mode=755", "none", spool)
    try:
        assert findings(janitor, "schedd", code=1).startswith("failed")
        (spool / "history").write_bytes(bytes(880 * 1024))
        assert findings(janitor, "spool", code=1).startswith("ok")
        (spool / "history").write_bytes(bytes(972 * 1024))
        assert findings(janitor, "spool", code=1).startswith(f"warning: {spool} is 97% full")
        (spool / "history").unlink()
        for number in range(94):
            (spool / f"history.{number}").touch()
        assert f"warning: {spool} has used 95% of its inodes" in findings(janitor, "spool", code=1)
    finally:
        run("umount", spool)


def test_check_fails_if_the_metrics_file_is_misnamed_or_cannot_be_written(janitor, tmp_path):
    janitor.configure(textfile=tmp_path / "janitor.txt")
    assert "failed: node_exporter will not read" in findings(janitor, "metrics", code=2)
    janitor.run("--commit")
    assert "janitor_build_info" in (tmp_path / "janitor.txt").read_text()
    janitor.configure(textfile=tmp_path / "missing/janitor.prom")
    assert "failed: Cannot write in" in findings(janitor, "metrics", code=1)


@pytest.mark.root
def test_check_fails_if_the_metrics_address_cannot_be_bound(janitor):
    janitor.configure(listen="127.0..1:9817")
    assert "metrics.listen" in findings(janitor, "configuration", code=2)
    janitor.configure(listen=f"[::1]:{janitor.port}")
    # Loopback is down in a new network namespace.
    said = findings(janitor, "metrics", code=1, prefix=("unshare", "--net"))
    assert said.startswith("failed: Cannot listen on [::1]")


def test_a_port_in_use_is_a_warning_unless_janitor_has_it(janitor):
    with socket.create_server(("127.0.0.1", janitor.port)):
        assert findings(janitor, "metrics").startswith("warning: Another program already listens")
    with janitor.serve():
        assert findings(janitor, "metrics").startswith("ok: janitor answers")


@pytest.mark.by_version
def test_a_second_schedd_under_the_same_master_is_noticed(tmp_path):
    shared = 'ALTERNATE_JOB_SPOOL = strcat("/nowhere/", Owner)\n'
    pool = Pool(second_schedd.settings("@HOME@/spool/two") + shared)
    two = make_dir(pool.spool / "two", DAEMON)
    with pool:
        wait_for((two / ".schedd_address").exists, "the second schedd")
        janitor = Janitor(pool, tmp_path)
        said = findings(janitor, "schedds")
        assert f"No janitor service looks after {two}," in said
        assert "`janitor-setup add two --local-name TWO`" in said
        assert f"{two} is inside {pool.spool}" in said
        assert f"warning: The schedd of {two} shares ALTERNATE_JOB_SPOOL" in said
        assert "TWO_ENVIRONMENT" not in said
        janitor.env["_CONDOR_TWO_ENVIRONMENT"] = "TZ=UTC"
        assert "Set TWO_ENVIRONMENT" in findings(janitor, "schedds")

        janitor.configure("[rules.orphans]\nenabled = true", local_name="two")
        said = findings(janitor, "schedds", code=1)
        assert f"No janitor service looks after {pool.spool}," in said
        assert f"failed: The schedd of {pool.spool} shares" in said
        assert findings(janitor, "schedd", code=1).startswith("ok")


@pytest.mark.parametrize("environment", ["\"A=1 B='x y'\"", "A=1;B=x y"])
@pytest.mark.by_version
def test_the_line_for_a_second_schedds_spool_keeps_its_other_variables(tmp_path, environment):
    settings = second_schedd.settings("@HOME@/two") + f"TWO_ENVIRONMENT = {environment}\n"
    pool = Pool(settings)
    two = make_dir(pool.home / "two", DAEMON)
    (line,) = re.findall(
        r'Set (TWO_ENVIRONMENT = ".*?")\.', findings(Janitor(pool, tmp_path), "schedds", code=1)
    )
    with (pool.home / "local.conf").open("a") as configuration:
        configuration.write(f"{line}\n")
    with pool:
        wait_for((two / ".schedd_address").exists, "the second schedd")
        environments = (
            Path(f"/proc/{pid}/environ").read_text() for pid in children(pool.master.pid)
        )
        wanted = {"A=1", "B=x y", f"_CONDOR_SPOOL={two}"}
        assert any(wanted <= set(text.split("\0")) for text in environments)
