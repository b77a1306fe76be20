"""A real `offshift up`, driven as users drive it."""

import json
import os
import signal
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import httpx

from offshift_cli.stack.probes import is_healthy
from offshift_cli.stack.processes import is_alive
from tests.harness.described import check_against_description
from tests.harness.waiting import PATIENCE, wait_until

FOREIGN_PREFIXES = ("OFFSHIFT_", "ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "OPENCODE_")


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(FOREIGN_PREFIXES)}


class Stack:
    """`settings` are `OFFSHIFT_*` variables, with or without the prefix. `with` brings it up and down."""

    def __init__(self, home, *, separate=False, command=None, **settings):
        self.home, self.separate = Path(home), separate
        self.command = command or [Path(sys.executable).with_name("offshift")]
        self.environment = clean_environment()
        # No test meets the engine of whoever runs it.
        self.configure(docker_host=f"unix://{self.home.absolute()}/no-engine")
        # A spare agent would cost each test of a project a second.
        self.configure(max_spares=0)
        self.configure(**{"home": home, "port": 0, "callback_hosts": "127.0.0.1"} | settings)

    def configure(self, **settings):
        """Change settings for the commands that follow. None removes one."""
        for name, value in settings.items():
            variable = "OFFSHIFT_" + name.upper().removeprefix("OFFSHIFT_")
            self.environment.pop(variable, None)
            if value is not None:
                self.environment[variable] = json.dumps(value) if isinstance(value, dict) else str(value)

    def __enter__(self):
        return self.up()

    def __exit__(self, *_):
        self.down()

    def up(self):
        self.cli("up", "--detach", *(["--separate"] if self.separate else []), check=True)
        return self

    def down(self):
        if api := vars(self).pop("api", None):
            api.close()
        self.cli("down", check=True)

    def popen(self, *arguments, env=None, **options):
        """Start an `offshift` command. By default its output is piped, as text."""
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*self.command, *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment | (env or {}), **defaults | options)

    def cli(self, *arguments, input="", check=False, timeout=100, **options):
        """Run an `offshift` command to its end. With bytes as `input`, its output is bytes too."""
        with self.popen(*arguments, stdin=subprocess.PIPE, text=isinstance(input, str), **options) as process:
            try:
                output, errors = process.communicate(input, timeout)
            finally:
                process.kill()
        assert not (check and process.returncode), f"{arguments} ended with {process.returncode}:\n{output}{errors}"
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    @property
    def record(self):
        return json.loads((self.home / "run/stack.json").read_text())

    @property
    def url(self):
        return self.record["url"]

    @property
    def nats_url(self):
        return self.record["nats_url"]

    @property
    def database_url(self):
        return self.record["database_url"]

    @property
    def token(self):
        return (self.home / "keys/admin-token").read_text().strip()

    @cached_property
    def api(self):
        """Paths are whole: `stack.api.get("/api/v1/sessions")`."""
        headers = {"Authorization": f"Bearer {self.token}"}
        # No connection is kept, so that a request after a restart never meets a dead one.
        limits = httpx.Limits(max_keepalive_connections=0)
        return httpx.Client(
            base_url=self.url,
            headers=headers,
            timeout=PATIENCE,
            limits=limits,
            trust_env=False,
            event_hooks={"response": [check_against_description]},
        )

    def start(self, target, prompt, **body):
        """Start a session, by default with the `shell` agent, and return its id."""
        body = {"target": str(target), "prompt": prompt, "agent": "shell"} | body
        return _body_of(self.api.post("/api/v1/sessions", json=body))["session"]

    def send(self, session, prompt, **body):
        """Queue a follow-up, and return the prompt's id."""
        return _body_of(self.api.post(f"/api/v1/sessions/{session}/prompts", json={"prompt": prompt} | body))["prompt"]

    def show(self, session):
        return _body_of(self.api.get(f"/api/v1/sessions/{session}"))

    def until(self, session, predicate, timeout=PATIENCE):
        """The session's first view for which `predicate(view)` holds. Waits through restarts."""
        last = None

        def matching_view():
            nonlocal last
            try:
                response = self.api.get(f"/api/v1/sessions/{session}")
            except httpx.TransportError:
                return None
            if response.status_code == 503:
                return None
            last = _body_of(response)
            return last if predicate(last) else None

        try:
            return wait_until(matching_view, timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}\nThe session was last: {json.dumps(last, indent=1)[:5000]}") from None

    def wait(self, session, timeout=PATIENCE):
        """The session's view once all its prompts have settled."""
        return self.until(session, lambda view: all(p["outcome"] for p in view["prompts"] + view["publishes"]), timeout)

    def completed(self, session, timeout=PATIENCE):
        view = self.wait(session, timeout)
        assert (view["error"], view["outcome"]) == (None, "completed")
        return view

    def events(self, session, name=None):
        """The log's records so far; with a name such as `prompt_settled`, only those."""
        response = self.api.get(f"/api/v1/sessions/{session}/log")
        assert response.is_success, response.text
        records = [json.loads(line) for line in response.content.splitlines()]
        return [record for record in records if name in (None, record["type"].split(".")[2])]

    def pid(self, name):
        """Of `postgres`, `nats`, `services` or a service's name, once that process is there."""

        def live_pid():
            processes = {process["name"]: process for process in self.record["processes"]}
            process = processes.get(name) or processes["services"]
            return is_alive(process["pid"], process["birth"]) and process["pid"]

        return wait_until(live_pid)

    def kill(self, name, number=signal.SIGKILL):
        """Signal a process and return its id. After SIGKILL, return only when the launcher has seen it die."""
        pid = self.pid(name)
        os.kill(pid, number)
        if number == signal.SIGKILL:
            wait_until(lambda: all(process["pid"] != pid for process in self.record["processes"]))
        return pid

    def wait_healthy(self):
        wait_until(lambda: all(is_healthy(process["probe"]) for process in self.record["processes"]))

    def logs(self):
        """Each process's log, by its name."""
        return {path.stem: path.read_text(errors="replace") for path in sorted(self.home.glob("logs/*.log"))}


def _body_of(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response.json()
