"""`offshift serve`: a service waits for its servers, and for no other service."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack

import pytest

from offshift_cli.stack import SERVICES
from offshift_cli.stack.plan import python_module
from offshift_cli.stack.ports import reserve_port
from offshift_cli.stack.probes import is_healthy
from tests.harness import Stack, wait_until


class Served:
    def __init__(self, stack, name, held):
        port = reserve_port("127.0.0.1", 0, held)
        self.name, self.probe, self.log = name, f"http://127.0.0.1:{port}", stack.home / f"{name}.log"
        with self.log.open("w") as log:
            environment = {"OFFSHIFT_METRICS_PORT": str(port)}
            self.process = stack.popen("serve", name, env=environment, stdout=log, stderr=subprocess.STDOUT)
        held.callback(self.process.wait)
        held.callback(self.process.kill)

    def until(self, condition):
        wait_until(lambda: self.process.poll() is not None or condition())
        assert self.process.poll() is None, self.log.read_text()

    def wait_healthy(self):
        self.until(lambda: is_healthy(self.probe))


@pytest.fixture
def held():
    with ExitStack() as held:
        yield held


@pytest.fixture
def operator(settings, tmp_path, held):
    """The environment of someone who runs the servers themselves."""
    port = reserve_port("127.0.0.1", 0, held)
    stack = Stack(tmp_path / "home", nats_url=settings.nats_url, database_url=settings.database_url, port=port)
    stack.home.mkdir(mode=0o700)
    stack.address = f"http://127.0.0.1:{port}"
    held.callback(subprocess.run, python_module("offshift_sandboxes.shutdown"), env=stack.environment, check=True)
    return stack


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_starts_alone_and_ends_in_order(operator, held, name):
    service = Served(operator, name, held)
    service.wait_healthy()
    service.process.terminate()
    assert service.process.wait() == 0, service.log.read_text()


def test_services_started_before_their_servers_wait_and_then_work_together(operator, servers, held, make_repository):
    launcher = servers.record["pid"]
    held.callback(os.kill, launcher, signal.SIGCONT)
    pids = [servers.pid(name) for name in ("nats", "postgres")]
    os.kill(launcher, signal.SIGSTOP)
    for pid in pids:
        os.kill(pid, signal.SIGKILL)

    services = [Served(operator, name, held) for name in reversed(SERVICES)]
    for service in services:
        service.until(lambda service=service: "nats_error" in service.log.read_text())
        assert not is_healthy(service.probe)
    os.kill(launcher, signal.SIGCONT)
    for service in services:
        service.wait_healthy()

    repository = make_repository()
    operator.configure(url=operator.address, token=operator.token)
    done = operator.cli("run", repository, "echo hello > hello.txt", "--agent", "shell", "--json", check=True)
    assert repository.read(json.loads(done.stdout)["branch"], "hello.txt") == "hello\n"
    assert not (operator.home / "postgres").exists()
