"""The shipped rules, dashboard and their page."""

import json

import yaml

from tests.support.janitor import REPOSITORY

SHIPPED = REPOSITORY / "config/prometheus"
(GROUP,) = yaml.safe_load((SHIPPED / "janitor.rules.yml").read_text())["groups"]
ALERTS = {rule["alert"]: rule for rule in GROUP["rules"]}
DASHBOARD = json.loads((REPOSITORY / "config/grafana/janitor.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
DOCS = (REPOSITORY / "docs/monitoring.md").read_text()
