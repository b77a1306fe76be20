"""Several machines on this one: what `offshift provision` made, each process with a copy of only its own keys."""

import os
import random
import shutil
import signal
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple
from unittest.mock import patch

import psycopg
from psycopg.conninfo import make_conninfo

from offshift_cli.stack import BOTS, SERVICES
from offshift_cli.stack.plan import python_module
from offshift_cli.stack.ports import reserve_port
from offshift_cli.stack.probes import is_healthy
from offshift_cli.stack.programs import find_program
from tests.chaos.balancer import Balancer
from tests.harness import Servers, Stack, wait_until

START_SECONDS = 300
REPLICATED = tuple(name for name in SERVICES if name != "sandboxes")


class Member(NamedTuple):
    command: list
    variables: dict
    probe: str


def _as_administrator(superuser_url):
    """With no more rights than the docs ask for, as on a hosted PostgreSQL."""
    with psycopg.connect(superuser_url, autocommit=True) as database:
        database.execute("CREATE ROLE administrator LOGIN CREATEROLE")
        database.execute("CREATE DATABASE deployed OWNER administrator")
    return make_conninfo(superuser_url, user="administrator", dbname="deployed")


class Cluster(Stack):
    """Its processes are `postgres`, `nats-1`, `sessions-1`, `sandboxes-a` and so on. Only `kill` restarts one."""

    def __init__(self, home, *, nodes=3, replicas=2, hosts=("a", "b"), services=REPLICATED, **settings):
        super().__init__(home, **settings)
        self.provisioned = self.home / "provisioned"
        self._replicas, self._hosts, self._services = replicas, hosts, services
        # Addresses of its own, so that NATS's usual ports are free.
        network = f"127.{random.randrange(1, 255)}.{random.randrange(255)}"
        self._nodes = {f"nats-{number}": f"{network}.{number}" for number in range(1, nodes + 1)}
        self._members, self._running, self._held = {}, {}, ExitStack()

    def up(self):
        with ExitStack() as held:
            self._held = held
            (self.home / "logs").mkdir(parents=True)
            # A child is told of its parent's death when the thread that made it ends.
            self._parent = held.enter_context(ThreadPoolExecutor(1))
            self.postgres = held.enter_context(Servers(self.home / "postgres", nats_url="none"))
            self._admin_url = _as_administrator(self.postgres.database_url)
            self.provision(*(f"--host={host}" for host in self._hosts))
            authority = self.access("gateway")["nats_authority"]
            held.enter_context(patch.dict(os.environ, OFFSHIFT_NATS_AUTHORITY=authority))
            self._plan(held.enter_context(Balancer()))
            held.callback(self._stop_all)
            for name in self._members:
                self.start_process(name)
            self.wait_healthy()
            self._held = held.pop_all()
        return self

    def down(self):
        if api := vars(self).pop("api", None):
            api.close()
        self._held.close()

    def provision(self, *options, check=True):
        bus = (f"--bus={address}" for address in self._nodes.values())
        return self.administer("provision", self.provisioned, *bus, *options, check=check)

    def administer(self, *command, check=True):
        admin = {"OFFSHIFT_HOME": str(self.provisioned), "OFFSHIFT_DATABASE_URL": self._admin_url}
        return self.cli(*command, env=admin, check=check, timeout=START_SECONDS)

    def access(self, user):
        return tomllib.loads((self.provisioned / user / "keys/access.toml").read_text())

    @property
    def url(self):
        return self.environment["OFFSHIFT_URL"]

    @property
    def token(self):
        return (self.provisioned / "projects/keys/admin-token").read_text().strip()

    @property
    def nats_url(self):
        return self.access("gateway")["nats_url"]

    @property
    def database_url(self):
        return self._admin_url

    @property
    def processes(self):
        """Those that are not lost."""
        return ["postgres", *self._running]

    @property
    def host_homes(self):
        return [self.home / name for name in self._running if name.startswith("sandboxes-")]

    def unprovisioned_keys(self):
        """A key that a replica has made for itself is one that its twin lacks."""
        for name in self._members:
            given = self.provisioned / (name if (self.provisioned / name).exists() else name.rpartition("-")[0])
            yield from (
                key for key in (self.home / name / "keys").iterdir() if not (given / "keys" / key.name).exists()
            )

    def pid(self, name):
        return self.postgres.pid(name) if name == "postgres" else self._running[name].pid

    def kill(self, name, number=signal.SIGKILL):
        if name == "postgres":
            return self.postgres.kill(name)
        self._stop(name, number)
        return self.start_process(name)

    def lose(self, name):
        """As when its machine goes: a host's sandboxes go with it."""
        self.unplug(name)
        self._end_sandboxes(name)

    def unplug(self, name):
        """It stays away until `start_process`. A host's sandboxes run on."""
        self._stop(name, signal.SIGKILL)
        del self._running[name]

    def start_process(self, name):
        member = self._members[name]
        with (self.home / f"logs/{name}.log").open("ab") as log:
            options = {"cwd": self.home / name, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            command, environment = ["setpriv", "--pdeathsig=KILL", *member.command], self.environment | member.variables
            self._running[name] = self._parent.submit(subprocess.Popen, command, env=environment, **options).result()

    def wait_healthy(self, *names):
        self.postgres.wait_healthy()
        for name in names or list(self._running):

            def is_well(name=name):
                assert self._running[name].poll() is None, f"{name} has ended:\n{self.logs()[name][-3000:]}"
                return is_healthy(self._members[name].probe)

            wait_until(is_well, START_SECONDS)

    def _plan(self, balancer):
        for name, address in self._nodes.items():
            command = [find_program("nats-server"), "--config", "keys/nats.conf"]
            self._add(name, name, Member(command, {}, f"http://{address}:8222"))
        for host in self._hosts:
            self._add_service(f"sandboxes-{host}", f"sandboxes-{host}", "sandboxes", {})
        self.configure(port=(port := self._free_port()), url=f"http://127.0.0.1:{port}", token=self.token)
        self.configure(audit_key=(self.provisioned / "sessions/keys/audit-key").read_text().strip())
        for service in self._services:
            listens = f"OFFSHIFT_{service.upper()}_PORT" if service in BOTS else "OFFSHIFT_PORT"
            ports = [self._free_port() for _ in range(self._replicas)]
            for number, port in enumerate(ports, 1):
                self._add_service(f"{service}-{number}", service, service, {listens: str(port)})
            if service in (*BOTS, "gateway"):
                balancer.serve(int(self.environment[listens]), ports)

    def _add_service(self, name, user, service, variables):
        port = self._free_port()
        variables |= {"OFFSHIFT_HOME": str(self.home / name), "OFFSHIFT_METRICS_PORT": str(port)}
        # Those are for the commands of a test.
        variables |= dict.fromkeys(("OFFSHIFT_TOKEN", "OFFSHIFT_AUDIT_KEY"), "")
        self._add(
            name, user, Member(python_module("offshift_cli", "serve", service), variables, f"http://127.0.0.1:{port}")
        )

    def _add(self, name, user, member):
        shutil.copytree(self.provisioned / user, self.home / name)
        self._members[name] = member

    def _free_port(self):
        return reserve_port("127.0.0.1", 0, self._held)

    def _stop(self, name, number):
        self._running[name].send_signal(number)
        self._running[name].wait(START_SECONDS)

    def _stop_all(self):
        for name in self._running:
            self._stop(name, signal.SIGKILL)
        for name in self._members:
            self._end_sandboxes(name)

    def _end_sandboxes(self, name):
        if (self.home / name / "sandboxes").exists():
            environment = self.environment | self._members[name].variables
            subprocess.run(python_module("offshift_sandboxes.shutdown"), env=environment, check=True)
