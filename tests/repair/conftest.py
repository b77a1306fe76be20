import json
import os

import pytest

from tests.harness import wait_until

APP = """\
import glob, http.server, os, pathlib, subprocess, sys

if not os.path.exists("build/page.txt"):
    sys.exit("NAME has no page: run build.sh")
for variable in VARIABLES:
    if variable not in os.environ:
        sys.exit(f"NAME lacks {variable}")
PSQL = max(glob.glob("/usr/lib/postgresql/*/bin/psql"))


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        answer = subprocess.check_output([PSQL, os.environ["DATABASE_URL"], "-Atc", "SELECT 6 * 7"], text=True)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{os.environ['GREETING']} {pathlib.Path('build/page.txt').read_text()} {answer}".encode())


http.server.HTTPServer(("127.0.0.1", 8123), Page).serve_forever()
"""


class Project:
    def __init__(self, stack, repository, name, **settings):
        self.stack, self.repository, self.name = stack, repository, name
        self.path = f"/api/v1/projects/{name}"
        body = {"name": name, "settings": {"repository": str(repository), **settings}}
        added = stack.api.post("/api/v1/projects", json=body)
        assert added.is_success, added.text

    def cli(self, action, *arguments, check=True):
        return json.loads(self.stack.cli("project", action, self.name, *arguments, "--json", check=check).stdout)

    @property
    def sandbox(self):
        return self.stack.api.get(f"{self.path}/sandbox").raise_for_status().json()

    def until(self, predicate):
        try:
            return wait_until(lambda: predicate(view := self.sandbox) and view)
        except AssertionError as error:
            raise AssertionError(f"{error}\nThe sandbox was last: {self.sandbox}") from None

    def settled(self):
        return self.until(lambda view: view["session"] and view["state"] != "booting" and not view["help"])

    def errands(self):
        sessions = self.stack.api.get("/api/v1/sessions?limit=1000").json()["sessions"]
        return [each["errand"] for each in reversed(sessions) if each["project"] == self.name and each["errand"]]


@pytest.fixture
def name():
    return f"shop-{os.urandom(4).hex()}"


@pytest.fixture
def make_project(stack):
    made = []

    def make(repository, name, **settings):
        made.append(Project(stack, repository, name, **settings))
        return made[-1]

    yield make
    for project in made:
        stack.api.post(f"{project.path}/sandbox/stop")


@pytest.fixture
def make_shop(make_repository, name):
    """A web app that needs an install step, PostgreSQL and these variables."""

    def make(*variables, files=None):
        app = APP.replace("NAME", name).replace("VARIABLES", repr(variables))
        build = "#!/bin/sh\nmkdir -p build && printf shop > build/page.txt\n"
        return make_repository({"shop.py": app, "build.sh": build, ".gitignore": "build/\n", **(files or {})})

    return make
