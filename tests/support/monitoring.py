"""The shipped rules, dashboard and their page."""

import contextlib
import json
import shutil

import yaml

from tests.support.janitor import REPOSITORY
from tests.support.pool import wait_for
from tests.support.prometheus import Prometheus

SHIPPED = REPOSITORY / "config/prometheus"
(GROUP,) = yaml.safe_load((SHIPPED / "janitor.rules.yml").read_text())["groups"]
ALERTS = {rule["alert"]: rule for rule in GROUP["rules"]}
DASHBOARD = json.loads((REPOSITORY / "config/grafana/janitor.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
DOCS = (REPOSITORY / "docs/monitoring.md").read_text()


@contextlib.contextmanager
def watching(janitor):
    """The shipped example, but for its port and its pace."""
    home = shutil.copytree(SHIPPED, janitor.home / "prometheus")
    config = yaml.safe_load((home / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    job["scrape_interval"] = "250ms"
    job["static_configs"] = [{"targets": [f"127.0.0.1:{janitor.port}"]}]
    config["global"] = {"evaluation_interval": "500ms"}
    (home / "prometheus.yml").write_text(yaml.safe_dump(config))
    with Prometheus(home / "prometheus.yml") as prometheus:
        yield prometheus


def scraped(prometheus, sweeps, result="success"):
    done = f'janitor_sweeps_total{{result="{result}"}} >= {sweeps}'
    wait_for(lambda: prometheus.query(done), f"sweep {sweeps} to be scraped")
