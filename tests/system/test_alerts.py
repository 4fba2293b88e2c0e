"""The shipped Prometheus rules and Grafana dashboard, checked with promtool."""

import re

import pytest
import yaml

from tests.support.monitoring import ALERTS, DASHBOARD, DOCS, SHIPPED
from tests.support.prometheus import promtool


@pytest.mark.parametrize(
    ("command", "file"),
    [("check config", "prometheus.yml"), ("test rules", "janitor.rules.test.yml")],
)
def test_the_shipped_prometheus_configuration_and_rule_tests_pass_promtool(command, file):
    code, output = promtool(*command.split(), SHIPPED / file)
    assert code == 0, output


def test_each_alert_has_a_firing_and_a_quiet_case():
    tests = yaml.safe_load((SHIPPED / "janitor.rules.test.yml").read_text())["tests"]
    cases = {(c["alertname"], bool(c["exp_alerts"])) for t in tests for c in t["alert_rule_test"]}
    assert cases == {(name, fires) for name in ALERTS for fires in (True, False)}


def test_each_alert_gives_a_command_for_its_own_instance():
    for name, rule in ALERTS.items():
        assert re.search(r"`[^`]+\$labels\.janitor[^`]+`", rule["annotations"]["description"]), name


def test_the_documented_alerts_are_the_real_ones():
    documented = dict(re.findall(r"^\| `(Janitor\w+)` \| (\w+) \|", DOCS, re.M))
    assert documented == {name: rule["labels"]["severity"] for name, rule in ALERTS.items()}


def test_the_dashboard_shows_the_spool_first_and_janitors_health_last():
    panels = sorted(DASHBOARD["panels"], key=lambda p: (p["gridPos"]["y"], p["gridPos"]["x"]))
    first = {panel["title"] for panel in panels[:6]}
    assert {"How full", "Full in", "Whose it is", "What can be freed"} <= first
    assert [p["title"] for p in panels if p["type"] == "row"][-1] == "janitor's health"
    assert len({panel["id"] for panel in panels}) == len(panels)


@pytest.mark.parametrize(
    ("values", "bars"),
    [
        ("_x10 7x170", [7, 0, 0]),  # counted before the first scrape
        ("0x60 5x120", [0, 5, 0]),  # between two bars
        ("1x10 stale _x120 9x50", [1, 0, 8]),  # during a long gap
        ("4x70 3x110", [4, 3, 0]),  # by a service that had nowhere to keep count
    ],
)
def test_the_dashboards_bars_count_every_byte_once(tmp_path, values, bars):
    (panel,) = [panel for panel in DASHBOARD["panels"] if panel["title"] == "Freed by rule"]
    query = panel["targets"][0]["expr"].replace("$__interval", "1h").replace("$instance", "ap")
    series = 'janitor_rule_freed_bytes_total{instance="ap", rule="series"}'
    checks = [
        {
            "expr": query,
            "eval_time": f"{60 * hour - 1}m",
            "exp_samples": [{"labels": '{rule="series"}', "value": value}],
        }
        for hour, value in enumerate(bars, 1)
    ]
    case = {"input_series": [{"series": series, "values": values}], "promql_expr_test": checks}
    (tmp_path / "case.yml").write_text(yaml.safe_dump({"tests": [case | {"interval": "1m"}]}))
    code, output = promtool("test", "rules", tmp_path / "case.yml")
    assert code == 0, output


def test_each_bar_gauge_names_its_bars_in_text_of_a_fixed_size():
    """Otherwise Grafana enlarges the text until it is cut, and hides the name of a lone bar."""
    gauges = [panel for panel in DASHBOARD["panels"] if panel["type"] == "bargauge"]
    assert gauges
    for panel in gauges:
        assert (panel["options"]["namePlacement"], panel["options"]["text"]["titleSize"]) == (
            "top",
            12,
        )
        name = re.sub(
            r"\${__field.labels.(\w+)}", r"{{\1}}", panel["fieldConfig"]["defaults"]["displayName"]
        )
        assert {target["legendFormat"] for target in panel["targets"]} == {name}
        assert "instance" not in name
