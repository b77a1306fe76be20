"""What a program can find and reach from inside a real sandbox."""

import base64
import secrets
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from offshift_cli.demo.model import ScriptedModel
from offshift_cli.demo.script import Run
from offshift_cli.stack.programs import find_postgres
from offshift_supervisor import layout
from tests.harness import Receiver, Stack

KEY_PREFIX = "sk-planted-"
STORED_KEY, SETTING_KEY = (KEY_PREFIX + secrets.token_hex(16) for _ in range(2))

# Prints the status, or the error's name. Loopback is exempt from the proxy inside, so it is named outright.
FETCH = """
import http.client, os, sys, urllib.parse
url, way = sys.argv[1:]
via = urllib.parse.urlsplit(url if way == "direct" else os.environ["http_proxy"])
try:
    connection = http.client.HTTPConnection(via.hostname, via.port, timeout=20)
    connection.request("POST", url, b"{}")
    print(connection.getresponse().status)
except OSError as error:
    print(type(error).__name__)
"""

# Every copy of a key's prefix in the environment, in any process, and in all that is not the host's system software.
SEARCH = f"""
{{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; }} 2>/dev/null | grep -aoh 'sk-[p]lanted-[0-9a-z]*'
find / \\( -path /proc -o -path /usr -o -path /dev -o -path {layout.PYTHON} -o -path {layout.AGENT} \\) -prune \\
    -o -type f -print0 2>/dev/null | xargs -0 grep -saoh 'sk-[p]lanted-[0-9a-z]*'
"""


def fetch(receiver, way="proxy"):
    return f"python3 fetch.py {receiver.url} {way}"


def host_of(receiver):
    return receiver.url.split("/")[2]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A stack with two model keys, and four servers on the host. All but `unlisted` are listed as private hosts."""
    with ExitStack() as resources:
        names = ("for_setup", "allowed", "other", "unlisted")
        hosts = {name: resources.enter_context(Receiver()) for name in names}
        model = resources.enter_context(ScriptedModel(STORED_KEY))
        stack = Stack(
            tmp_path_factory.mktemp("isolation"),
            private_hosts=",".join(host_of(hosts[name]) for name in names[:3]),
            allowed_hosts=f"{host_of(hosts['allowed'])},{host_of(hosts['unlisted'])}",
            anthropic_base_url=model.url,
            openai_api_key=SETTING_KEY,
        )
        resources.enter_context(stack).cli("key", "set", "anthropic", input=f"{STORED_KEY}\n", check=True)
        yield SimpleNamespace(stack=stack, model=model, **hosts)


@pytest.fixture
def run(world, make_repository):
    """Runs commands in one sandbox, and returns the session and what each of them printed."""

    def run(commands, files=None):
        repository = make_repository({"fetch.py": FETCH, "control.txt": f"{KEY_PREFIX}control"} | (files or {}))
        script = "".join(f"( {command}\n) > {number}.out || true\n" for number, command in enumerate(commands))
        view = world.stack.wait(session := world.stack.start(repository, script))
        assert view["outcome"] == "completed", view["error"]
        return session, [repository.read(view["branch"], f"{number}.out").strip() for number in range(len(commands))]

    return run


def test_no_key_is_in_a_sandbox_and_the_only_way_out_is_the_broker(world, run):
    _, outputs = run([SEARCH, fetch(world.allowed, "direct"), fetch(world.allowed)])
    assert outputs == [f"{KEY_PREFIX}control", "ConnectionRefusedError", "200"]


def test_the_agent_reaches_what_setup_reached_and_what_the_operator_allows_and_nothing_else(world, run):
    setup = f"#!/bin/sh\n{fetch(world.for_setup)} > ~/setup\n{fetch(world.unlisted)} >> ~/setup\n"
    hosts = [world.for_setup, world.allowed, world.other, world.unlisted]
    session, outputs = run(["xargs < ~/setup", *map(fetch, hosts)], {".offshift/setup.sh": setup})
    assert outputs == ["200 403", "200", "200", "403", "403"]
    assert world.other.calls == world.unlisted.calls == []
    refused = {event["data"]["host"]: event["data"]["reason"] for event in world.stack.events(session, "host_refused")}
    assert refused.keys() == {host_of(world.other), host_of(world.unlisted)}
    assert "OFFSHIFT_ALLOWED_HOSTS" in refused[host_of(world.other)]
    assert "OFFSHIFT_PRIVATE_HOSTS" in refused[host_of(world.unlisted)]


def test_a_key_that_an_agent_has_used_is_in_no_sandbox_database_stream_or_log(world, make_repository):
    stack, repository = world.stack, make_repository({"control.txt": f"{KEY_PREFIX}control", "search.sh": SEARCH})
    marker = world.model.script(Run("bash search.sh > found.txt"))
    view = stack.wait(stack.start(repository, f"Look around. {marker}", agent="claude"), timeout=110)
    assert view["outcome"] == "completed", view["error"]
    assert set(repository.read(view["branch"], "found.txt").split()) == {f"{KEY_PREFIX}control"}

    dump = subprocess.run([find_postgres() / "pg_dump", stack.database_url], capture_output=True, check=True).stdout
    assert b"Look around.".hex().encode() in dump
    files = {path: path.read_bytes() for path in stack.home.rglob("*") if path.is_file() and not path.is_symlink()}
    assert any(b"Look around." in data for path, data in files.items() if "jetstream" in path.parts)
    forms = [STORED_KEY.encode(), SETTING_KEY.encode()]
    forms += [encode(key) for key in forms for encode in (base64.b64encode, lambda key: key.hex().encode())]
    assert [place for place, data in (files | {"dump": dump}).items() if any(form in data for form in forms)] == []


def test_a_missing_key_is_refused_before_any_session_or_sandbox(make_stack, make_repository):
    stack = make_stack()
    done = stack.cli("run", make_repository(), "Do something.", "--agent", "codex")
    assert done.returncode != 0
    assert "offshift key set openai" in done.stderr
    assert stack.api.get("/api/v1/sessions").json()["sessions"] == []
