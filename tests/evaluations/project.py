"""A small app with pages and an MCP endpoint, and its project, driven as people drive it."""

import json

import psycopg

from tests.harness import wait_until
from tests.projects.team import add_project, done

APP = """\
import http.server, json, pathlib, time

# Read once, so that a change shows only after a restart.
PAGES = {path.stem: path.read_text() for path in pathlib.Path("pages").iterdir()}
LINKS = "".join(f'<a href="/{name}">{name}</a> ' for name in PAGES)
orders = []


def order(arguments):
    orders.append(arguments)
    time.sleep(arguments.get("seconds", 0))
    return {"content": [{"type": "text", "text": f"order number {len(orders)}"}], "isError": "item" not in arguments}


class App(http.server.BaseHTTPRequestHandler):
    def answer(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self.answer("text/html", f"<!doctype html><nav>{LINKS}</nav><p>{PAGES.get(self.path[1:], 'Welcome')}</p>")

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result = {"protocolVersion": "2025-06-18", "tools": [{"name": "order", "inputSchema": {"type": "object"}}]}
        if asked["method"] == "tools/call":
            result = order(asked["params"]["arguments"])
        self.answer("application/json", json.dumps({"jsonrpc": "2.0", "id": asked.get("id"), "result": result}))


http.server.ThreadingHTTPServer(("127.0.0.1", 8000), App).serve_forever()
"""
FILES = {
    "app.py": APP,
    "pages/tea": "Tea costs 4",
    "pages/cake": "Cake costs 0",
    "pages/jam": "Jam costs 0",
    ".offshift/offshift.toml": "port = 8000\n",
    ".offshift/start.sh": "exec python3 app.py\n",
}
ENDED = ("passed", "failed", "error")


def shows(page, text, **more):
    steps = [{"do": "click", "role": "link", "name": page}, {"do": "expect_text", "value": text}]
    return {"key": page, "steps": steps, **more}


class Project:
    def __init__(self, stack, repository, *scenarios, secrets=None, **settings):
        self.stack, self.repository = stack, repository
        self.name = add_project(stack, repository, secrets, **settings)
        self.path = f"/api/v1/projects/{self.name}"
        self.add(*scenarios)

    def add(self, *scenarios, **options):
        self.post("scenario-file", yaml=json.dumps({"scenarios": scenarios}), **options)

    def get(self, path):
        return done(self.stack.api.get(f"{self.path}/{path}")).json()

    def post(self, path, **body):
        return done(self.stack.api.post(f"{self.path}/{path}", json=body)).json()

    def eval(self, action, *arguments):
        """The exit status, and what it printed with --json."""
        ran = self.stack.cli("eval", action, self.name, *arguments, "--json")
        assert ran.stdout, ran.stderr
        return ran.returncode, json.loads(ran.stdout)

    def until(self, run, predicate):
        try:
            return wait_until(lambda: predicate(view := self.get(f"runs/{run}")) and view)
        except AssertionError as error:
            raise AssertionError(f"{error}\nThe run was last: {self.get(f'runs/{run}')}") from None

    def ended(self, run):
        return self.until(run, lambda view: view["status"] in ENDED)

    def browser(self, session):
        return done(self.stack.api.get(f"/api/v1/sessions/{session}/browser")).json()

    @property
    def minutes(self):
        usage = self.stack.api.get("/api/v1/usage").json()["usage"]
        return sum(each["used"] for each in usage if (each["name"], each["meter"]) == (self.name, "browser_minutes"))


def recorded(stack, run):
    with psycopg.connect(stack.database_url) as database:
        query = "SELECT state FROM evaluations.events WHERE originator_id = %s ORDER BY originator_version"
        return [bytes(state).decode() for (state,) in database.execute(query, [f"run_{run}"])]
