import json
import os
import pwd
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from offshift_cli.stack.probes import is_healthy
from offshift_cli.stack.programs import find_postgres
from tests.harness import Servers, wait_until
from tests.stack.processes import needs_root, processes_of


@pytest.fixture
def own_servers(tmp_path):
    with Servers(tmp_path / "home") as servers:
        yield servers


def test_postgres_has_no_port_syncs_its_commits_and_is_not_root(servers):
    with psycopg.connect(servers.database_url) as database:
        names = ("listen_addresses", "fsync", "synchronous_commit")
        assert [database.execute(f"SHOW {name}").fetchone()[0] for name in names] == ["", "on", "on"]
    assert Path(f"/proc/{servers.pid('postgres')}").stat().st_uid != 0


@needs_root
def test_another_user_cannot_get_into_postgres_by_any_of_its_paths(servers):
    nobody = pwd.getpwnam("nobody")

    def connects(directory, **user):
        command = [
            find_postgres() / "psql",
            "-h",
            directory,
            "-p",
            "5432",
            "-U",
            "offshift",
            "-c",
            "SELECT",
            "postgres",
        ]
        return subprocess.run(command, cwd="/", capture_output=True, **user).returncode == 0

    through_launcher = psycopg.conninfo.conninfo_to_dict(servers.database_url)["host"]
    for directory in (through_launcher, f"/proc/{servers.pid('postgres')}/cwd/..", servers.home / "postgres"):
        assert connects(directory)
        assert not connects(directory, user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])


def test_nats_needs_a_password_that_no_command_line_shows(stack):
    url = urlsplit(stack.nats_url)
    assert url.hostname == "127.0.0.1"
    with socket.create_connection((url.hostname, url.port)) as connection, connection.makefile("rb") as answers:
        connection.sendall(b"CONNECT {}\r\nPING\r\n")
        assert b"Authorization Violation" in answers.read()
    commands = processes_of(stack.home).values()
    assert any("nats-server" in command for command in commands)
    assert not any(url.password in text for text in (*commands, *stack.logs().values()))


def test_postgres_comes_back_with_its_data_although_a_worker_outlived_it(own_servers):
    with psycopg.connect(own_servers.database_url, autocommit=True) as database:
        database.execute("CREATE TABLE kept AS SELECT 'acknowledged' AS word")
        worker = database.info.backend_pid
        os.kill(worker, signal.SIGSTOP)
        own_servers.kill("postgres")
        own_servers.wait_healthy()
    assert worker not in processes_of(own_servers.home)
    with psycopg.connect(own_servers.database_url) as database:
        assert database.execute("SELECT word FROM kept").fetchall() == [("acknowledged",)]


def test_what_a_power_cut_leaves_is_no_obstacle_and_no_stranger_is_signalled(own_servers):
    record, locks = own_servers.record, {}
    for name in ("data/postmaster.pid", ".s.PGSQL.5432.lock"):
        path = own_servers.home / "postgres" / name
        locks[path] = path.read_text().partition("\n")[2]
    own_servers.down()
    owner = (own_servers.home / "postgres").stat().st_uid
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner) as stranger:
        for path, rest in locks.items():
            path.write_text(f"{stranger.pid}\n{rest}")
        for process in (record, *record["processes"]):
            process["pid"] = stranger.pid
        (own_servers.home / "run/stack.json").write_text(json.dumps(record))
        own_servers.up()
        assert stranger.poll() is None


def test_a_frozen_server_is_not_healthy(own_servers):
    probes = [process["probe"] for process in own_servers.record["processes"]]
    assert [is_healthy(probe) for probe in probes] == [True, True]
    for name in ("nats", "postgres"):
        own_servers.kill(name, signal.SIGSTOP)
    wait_until(lambda: not any(is_healthy(probe) for probe in probes))
