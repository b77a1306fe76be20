"""A boot's steps in real sandboxes, with the real package registries."""

import json
import os
import shutil

import pytest

from tests.sandboxes.support import GATE, open_gate, printed, reach_gate

SETUP, START, TOML = (f".offshift/{name}" for name in ("setup.sh", "start.sh", "offshift.toml"))
GET = "get() { python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())' \"$1\"; }\n"
FLASK_APP = """
import flask
app = flask.Flask(__name__)
@app.get("/")
def page():
    print("seen", file=open("visits.log", "a"))
    return "flask says hello"
"""
NODE_APP = """
require("http").createServer((_, page) => page.end("node says " + require("ms")("1s"))).listen(3456, "localhost")
"""
FAILING_APP = """#!/usr/bin/env python3
import http.server
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print("KeyError: API_KEY")
        self.send_error(500)
http.server.HTTPServer(("127.0.0.1", 8000), Page).serve_forever()
"""


@pytest.fixture
def stack(stack_with_registries):
    return stack_with_registries


def project_of(stack, repository):
    name = f"app-{os.urandom(4).hex()}"
    stack.cli("project", "add", name, repository, check=True)
    return name


def port_of(stack, session):
    return stack.events(session, "sandbox_ready")[-1]["data"]["port"]


def test_a_python_app_boots_from_its_files_and_what_it_writes_is_not_published(stack, make_repository):
    files = {"requirements.txt": "flask\n", "app.py": FLASK_APP}
    repository = make_repository(files)
    script = f"{GET}get http://localhost:5000; python -c 'import flask'; touch mine"
    session = stack.start(project_of(stack, repository), script)
    assert repository.files(stack.completed(session)["branch"]) == sorted([*files, "mine"])
    assert printed(stack, session).endswith("flask says hello\n")
    assert port_of(stack, session) == 5000


def test_a_node_app_boots_from_its_files_and_its_port_is_found(stack, make_repository):
    package = {"scripts": {"start": "node server.js"}, "dependencies": {"ms": "2"}}
    repository = make_repository({"package.json": json.dumps(package), "server.js": NODE_APP})
    session = stack.start(project_of(stack, repository), f"{GET}get http://localhost:3456")
    assert stack.completed(session)["branch"] is None
    assert printed(stack, session).endswith("node says 1000\n")
    assert port_of(stack, session) == 3456


@pytest.mark.parametrize(
    ("start", "script", "port"),
    [
        ("nohup python3 -m http.server $PORT &", "get http://localhost:$PORT/page", 8080),
        (["git", "config", "pull.rebase", "true"], "cat page; echo", None),
    ],
    ids=["an app in the background", "no app"],
)
def test_a_devcontainer_boots(stack, make_repository, start, script, port):
    devcontainer = {
        "containerEnv": {"GREETING": "hello"},
        "postCreateCommand": "printf $GREETING > page",
        "postStartCommand": start,
        "forwardPorts": [8080],
    }
    repository = make_repository({".devcontainer/devcontainer.json": json.dumps(devcontainer)})
    session = stack.start(project_of(stack, repository), f"{GET}{script}; echo $GREETING")
    stack.completed(session, timeout=180)
    assert printed(stack, session).endswith("hello\nhello\n")
    assert port_of(stack, session) == port


def test_packages_that_the_machine_lacks_are_unpacked_and_redis_keeps_what_setup_stored(stack, make_repository):
    assert not shutil.which("hello")
    toml = 'system_packages = ["hello", "git", "bison", "flex"]\ncompanions = ["redis"]'
    repository = make_repository({TOML: toml, SETUP: 'redis-cli -u "$REDIS_URL" set said "$(hello)"'})
    generate = "cd /tmp; echo '%%' | flex && echo '%% s: ;' > s.y && bison s.y"
    session = stack.start(repository, f"redis-cli get said; {generate} && hello -g again")
    stack.completed(session, timeout=180)
    assert printed(stack, session).endswith("Hello, world!\nagain\n")


def test_each_sandbox_has_its_own_postgresql_with_what_setup_stored(stack, make_repository):
    mail = '{ name = "mail", command = "python3 -m http.server 2525", port = 2525 }'
    setup = """psql "$DATABASE_URL" -c "create table t as select 'setup' as who" """
    repository = make_repository({TOML: f'companions = ["postgres", {mail}]', SETUP: setup})
    script = f"""psql -c "insert into t values ('%s')"; {GATE}; : > /dev/tcp/127.0.0.1/2525; psql -Atc 'table t'"""
    sessions = {name: stack.start(repository, script % name) for name in ("first", "second")}
    for session in sessions.values():
        reach_gate(stack, session)
    for name, session in sessions.items():
        open_gate(stack, session)
        stack.completed(session, timeout=180)
        assert printed(stack, session).endswith(f"at the gate\nsetup\n{name}\n")
    assert not any(stack.events(session, "sandbox_ready")[-1]["data"]["hosts"] for session in sessions.values())


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({START: "\ufeffecho 'no such table'\r\nexit 3\r\n"}, ["no such table", "the app exited with status 3"]),
        ({START: "echo 'nothing to serve'"}, ["nothing to serve", "the app exited with status 0"]),
        ({START: FAILING_APP}, ["KeyError: API_KEY", "keeps answering / on port 8000 with status 500"]),
        (
            {TOML: 'companions = [{ name = "mail", command = "echo no spool; false", port = 2525 }]'},
            ["no spool", "the companion mail exited with status 1"],
        ),
    ],
    ids=["an app that fails", "an app that ends", "an app that answers 500", "a companion that fails"],
)
def test_a_failed_boot_gives_the_reason_and_the_end_of_the_log(stack, make_repository, files, said):
    view = stack.wait(stack.start(make_repository(files), "true"))
    assert view["outcome"] == "failed"
    assert [text for text in said if text not in str(view["error"])] == [], view["error"]
