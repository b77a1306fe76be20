import re
import runpy
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.monitoring.prometheus import DEPLOY

CASES = Path(__file__).with_name("alerts.yml")


@pytest.mark.parametrize(
    "check",
    [("check", "config", DEPLOY / "prometheus/prometheus.yml"), ("test", "rules", CASES)],
    ids=["config", "alerts"],
)
def test_promtool_passes(check):
    result = subprocess.run(["promtool", *check], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_has_a_case_in_which_it_fires_and_a_runbook():
    [group] = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    runbooks = {rule["alert"]: rule["annotations"]["runbook"] for rule in group["rules"]}
    assert set(runbooks) == set(re.findall(r'alertname="(\w+)"', CASES.read_text()))
    headings = re.findall(r"^### (\w+)$", (DEPLOY.parent / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert runbooks == {name: f"docs/monitoring.md#{name.lower()}" for name in headings}


def test_the_dashboards_are_what_the_generator_writes():
    kept = {path.name: path.read_text() for path in (DEPLOY / "grafana/dashboards").iterdir()}
    assert kept == runpy.run_path(str(DEPLOY / "grafana/generate.py"))["files"](), "run deploy/grafana/generate.py"


def test_prometheus_scrapes_every_service_of_the_compose_file():
    services = yaml.safe_load((DEPLOY.parent / "compose.yaml").read_text())["services"]
    serving = {f"{name}:9090" for name, each in services.items() if "offshift serve" in str(each.get("command"))}
    jobs = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert {target for job in jobs for target in job["static_configs"][0]["targets"]} == serving | {"sandboxes:9090"}
