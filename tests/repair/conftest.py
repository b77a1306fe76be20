import os

import pytest

from tests.repair.project import Project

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
