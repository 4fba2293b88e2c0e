"""Three real schedds on one host, each with a janitor: the default, a CE's, and a local name."""

import json
import re

import pytest

from tests.support import second_schedd
from tests.support.container import SOURCE
from tests.support.pool import DAEMON, OWNER, create_old_queue, job_dir, make_dir, wait_for
from tests.support.service import DEBIAN, Service
from tests.support.spools import ago, names, write

pytestmark = [pytest.mark.systemd, pytest.mark.root, pytest.mark.xdist_group("systemd")]

SPOOLS = {"": DEBIAN, "ce": "/var/lib/condor-ce/spool", "two": "/srv/two"}
TOOLS = {
    "": "",
    "ce": "CONDOR_CONFIG=/etc/condor-ce/condor_config",
    "two": "_CONDOR_SPOOL=/srv/two",
}
# Each schedd's orphan has the id of another's live job. Clusters 4 and 5 lie in /srv/big.
LIVE = {"": (1, 4, 6), "ce": (2, 6), "two": (3, 5, 6)}
ORPHAN = {"": 2, "ce": 3, "two": 1}
SHARED = 'ALTERNATE_JOB_SPOOL = ifThenElse(member(ClusterId, {4, 5}), "/srv/big", undefined)\n'
JOB = "executable = /bin/true\ntransfer_executable = false\nhold = true"


def start_schedds(box):
    box.sh("rm -rf /srv/two")
    for root in ("/srv/two", "/srv/big"):
        make_dir(box.path(root), DAEMON)
    create_old_queue(box.path("/srv/two"))
    box.start_condor(DEBIAN, second_schedd.settings("/srv/two") + SHARED)
    box.start_condor(SPOOLS["ce"], name="condor-ce")
    box.wait_for_schedd(TOOLS["two"])


def old_file(box, name, cluster):
    root = box.path("/srv/big" if cluster in (4, 5) else SPOOLS[name])
    return write(job_dir(root, f"{cluster}.0") / "results", when=ago(100))


def fill_queue(box, name):
    for _ in range(6):
        box.submit(JOB, TOOLS[name])
    gone = " ".join(str(cluster) for cluster in range(1, 7) if cluster not in LIVE[name])
    box.sh(f"{TOOLS[name]} condor_rm {gone}", user=OWNER)
    ask = f"{TOOLS[name]} condor_q -af ClusterId | sort -n"
    wanted = [str(cluster) for cluster in LIVE[name]]
    wait_for(lambda: box.sh(ask, user=OWNER).split() == wanted, "the removals", 40)


def test_each_schedd_has_its_own_janitor_which_takes_only_its_own_orphans(box, service):
    start_schedds(box)
    for name in SPOOLS:
        fill_queue(box, name)
    live = [old_file(box, name, cluster) for name in SPOOLS for cluster in LIVE[name]]
    orphans = {name: old_file(box, name, ORPHAN[name]) for name in SPOOLS}
    service.make("install")

    assert "already has a janitor" in box.sh(
        "janitor-setup add again --condor-config /etc/condor/condor_config", code=1
    )
    assert "no TOO.SPOOL" in box.sh("janitor-setup add two --local-name TOO", code=1)
    assert "takes letters" in box.sh("janitor-setup add ../two --local-name TWO", code=1)
    assert names(box.path("/etc/janitor")) == {"janitor.toml"}

    advice = re.findall(
        "No janitor service looks after .*`(.*)`", "\n".join(service.findings("schedds"))
    )
    assert len(advice) == 2
    for command in advice:
        print(command, box.sh(command), sep="\n")
    print(box.sh("janitor check; janitor check --config /etc/janitor/ce.toml", code=None))
    assert not [line for line in service.findings("schedds") if "No janitor" in line]
    assert box.sh("systemd-analyze verify --man=no janitor@ce.service") == ""

    services = {name: Service(box, name) for name in SPOOLS}
    for name in ("", "two"):
        services[name].override("ReadWritePaths=/srv/big")
    for name, each in services.items():
        each.edit(each.config, 'enabled = false\nage = "2d"', 'enabled = true\nage = "2d"')
        assert orphans[name].exists()
        assert each.commit()["result"] == "success"
        assert not orphans[name].exists()
        assert [path for path in live if not path.exists()] == []
        state = box.path(f"/var/lib/janitor-{name}".rstrip("-"))
        audit = map(json.loads, (state / "audit.jsonl").read_text().splitlines())
        assert {line["job"] for line in audit} == {f"{ORPHAN[name]}.0"}
    assert any("shares /srv/big" in line for line in service.findings("schedds", code=1))

    for port in (9817, 9818, 9819):
        assert service.metrics(port)["quarantine_bytes"] == len("data")
    ce = services["ce"]
    inside = f"nsenter --mount --target {ce.show('MainPID')}"
    assert "Read-only" in box.sh(f"{inside} touch {DEBIAN}/written", code=1)
    ce.edit(ce.config, 'state_dir = "/var/lib/janitor-ce"', "")
    assert any("same state_dir" in line for line in ce.findings("schedds", code=1))
    ce.edit(ce.config, 'interval = "5m"', 'interval = "5m"\nstate_dir = "/var/lib/janitor-ce"')

    print(box.sh("janitor-setup remove two"))
    pid = ce.show("MainPID")
    service.edit(f"{SOURCE}/janitor/service/daemon.py", '"started"', '"upgraded"')
    service.make("install")
    assert ce.show("MainPID") not in (pid, "0")
    assert services["two"].show("ActiveState") == "inactive"

    said = box.sh("janitor-setup uninstall")
    print(said)
    assert f"Kept the quarantine: {SPOOLS['ce']}/janitor-quarantine" in said
    assert box.path("/etc/condor-ce/config.d/99-janitor.conf").exists()
    assert (ce.show("ActiveState"), ce.show("LoadState")) == ("inactive", "not-found")
