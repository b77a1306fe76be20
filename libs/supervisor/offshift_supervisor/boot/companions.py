"""The step `services`: databases and the like, on the sandbox's own loopback."""

import glob
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from offshift_supervisor.boot.background import POLL_SECONDS, Background, listening_ports
from offshift_supervisor.boot.environment import PREFIX
from offshift_supervisor.boot.scripts import script_command
from offshift_supervisor.workspace.repository import Job, JobFailed, Places, read, remove

ANSWER_SECONDS = 300
# The data has to outlive a killed process, but not the machine.
POSTGRES_SETTINGS = ("listen_addresses=127.0.0.1", "unix_socket_directories=/tmp", "fsync=off", "shared_buffers=32MB")


def services(places: Places, job: Job) -> None:
    """One after another, since one may need those before it."""
    for companion in job["companions"]:
        name, port = companion["name"], companion["port"]
        data = places.private / "services" / name
        kind = "" if "command" in companion else name
        if kind:
            command = {"postgres": _postgres, "redis": _redis}[kind](places, data, port)
        else:
            command = script_command(places, f"companion-{name}", {"script": companion["command"]})
        program = Background(f"companion-{name}")
        program.launch(command)
        deadline = time.monotonic() + ANSWER_SECONDS
        while port and not _answers(kind, data, port):
            if program.show():
                deadline = time.monotonic() + ANSWER_SECONDS
            if (status := program.ending()) is not None:
                raise program.failure(f"the companion {name} exited with status {status} before it answered")
            if time.monotonic() > deadline:
                raise program.failure(f"the companion {name} did not answer on port {port} in {ANSWER_SECONDS} seconds")
            time.sleep(POLL_SECONDS)
        print(f"{name} answers on port {port}" if port else f"{name} is started", flush=True)


def find_server(places: Places, package: str) -> str | None:
    """The program of a companion's package, wherever it came from."""
    if package == "redis-server":
        return shutil.which(package)
    found = [
        path for root in ("", places.home / PREFIX) for path in glob.glob(f"{root}/usr/lib/postgresql/*/bin/initdb")
    ]
    initdb = max(found, key=lambda path: float(path.split("/")[-3])) if found else shutil.which("initdb")
    return initdb and os.path.join(os.path.dirname(os.path.realpath(initdb)), "postgres")


def _server(places: Places, package: str) -> str:
    if program := find_server(places, package):
        return program
    raise JobFailed(f"the package {package} is not installed")


def _postgres(places: Places, data: Path, port: int) -> list[str]:
    postgres = _server(places, "postgresql")
    if not data.exists():
        draft = data.with_suffix(".draft")
        remove(draft)
        options = ("--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--wal-segsize=1")
        _run([str(Path(postgres).with_name("initdb")), "--no-sync", *options, str(draft)])
        _run([postgres, "--single", "-F", "-D", str(draft), "postgres"], "CREATE DATABASE app\n")
        draft.rename(data)
    # After a kill, the process id in this file may be another program's.
    remove(data / "postmaster.pid")
    data.chmod(0o700)
    return [postgres, "-D", str(data), "-p", str(port), *(f"--{setting}" for setting in POSTGRES_SETTINGS)]


def _redis(places: Places, data: Path, port: int) -> list[str]:
    data.mkdir(parents=True, exist_ok=True)
    options = ("--bind", "127.0.0.1", "--appendonly", "yes", "--appendfsync", "no", "--save", "")
    return [_server(places, "redis-server"), "--port", str(port), "--dir", str(data), *options]


def _run(command: list[str], stdin: str = "") -> None:
    done = subprocess.run(command, input=stdin.encode(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise JobFailed(f"{done.stdout.decode(errors='replace')}{command[0]} exited with status {done.returncode}")


def _answers(kind: str, data: Path, port: int) -> bool:
    """The two known ones listen while they are still recovering their data."""
    if kind == "postgres":
        return read(data / "postmaster.pid").endswith("ready")
    if kind != "redis":
        return port in listening_ports()
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(16).startswith(b"+PONG")
    except OSError:
        return False
