"""Debian's Prometheus with the project's own configuration, aimed at local processes and sped up."""

import re
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from offshift_cli.stack.ports import reserve_port
from tests.harness import wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"


def wait_until_empty(find_wrong):
    with suppress(AssertionError):
        return wait_until(lambda: not find_wrong(), 30)
    pytest.fail(str(find_wrong()))


@contextmanager
def scraping(probes, directory):
    """Yields `query(expression)`, which gives each series' labels and value."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    targets = [{"targets": [probe.removeprefix("http://") for probe in probes if probe.startswith("http://")]}]
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"] = [config["scrape_configs"][0] | {"static_configs": targets}]
    (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
    with ExitStack() as held:
        address = f"127.0.0.1:{reserve_port('127.0.0.1', 0, held)}"
        log = held.enter_context((directory / "prometheus.log").open("w"))
        process = subprocess.Popen(
            [
                "prometheus",
                f"--web.listen-address={address}",
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=data",
            ],
            cwd=directory,
            stderr=log,
        )
        held.callback(process.wait)
        held.callback(process.kill)
        client = held.enter_context(httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30))

        def is_ready():
            with suppress(httpx.TransportError):
                return client.get("/-/ready").is_success

        def query(expression):
            # The two variables that Grafana fills in.
            expression = re.sub(r"\$__(rate_interval|range)\b", "10m", expression)
            answer = client.get("/api/v1/query", params={"query": expression}).json()
            assert answer["status"] == "success", (expression, answer)
            return [(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]]

        wait_until(is_ready)
        yield query
