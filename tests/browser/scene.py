"""A project whose app runs in a sandbox, and its browser as agents, evaluations and people reach it."""

import re
import select
import socket
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_contracts import browser
from offshift_contracts.ids import new_id
from offshift_contracts.people import ADMIN
from offshift_contracts.steps import Step
from offshift_contracts.tools import CallTool
from tests.browser import lab
from tests.harness import wait_until
from tests.projects.team import add_project, done

KEY = "made-up-lab-key-5521"
FILES = {
    "lab.py": Path(lab.__file__).read_text(),
    ".offshift/offshift.toml": "port = 8000\n",
    ".offshift/start.sh": "exec python3 -B lab.py\n",
}


class Scene:
    def __init__(self, stack, buses, project, session=None):
        self.stack, self.buses, self.project = stack, buses, project
        self.session = session or stack.start(project, "true", publish=False)
        assert stack.wait(self.session)["outcome"] == "completed"
        self.path = f"/api/v1/sessions/{self.session}/browser"

    def another(self):
        return Scene(self.stack, self.buses, self.project)

    async def ask(self, kind, **fields):
        return await self.buses["evaluations"].ask(kind(person=ADMIN, session=self.session, **fields), patience=90)

    async def call(self, tool, **arguments):
        """As the session's own agent."""
        call = CallTool(session=self.session, project=None, call=new_id(), tool=f"browser_{tool}", arguments=arguments)
        return await self.buses["sandboxes"].ask(call, to="browser", patience=90)

    async def text(self, tool, **arguments):
        reply = await self.call(tool, **arguments)
        assert not reply.failed, reply.text
        return reply.text

    async def replay(self, *steps, **fields):
        return await self.ask(browser.Replay, replay=new_id(), steps=steps, **fields)

    async def reaches_the_host(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            await self.replay(Step(do="navigate", value=f"http://127.0.0.1:{server.getsockname()[1]}/"))
            return bool(select.select([server], [], [], 0)[0])

    def get(self, path):
        return done(self.stack.api.get(f"/api/v1{path}"))

    def view(self):
        return done(self.stack.api.get(self.path)).json()

    def recordings(self):
        listed = self.get(f"/sessions/{self.session}/recordings").json()["recordings"]
        return [self.get(f"/recordings/{each['recording']}").json() for each in reversed(listed)]

    def minutes(self):
        readings = self.get("/usage").json()["usage"]
        return next(
            each["used"] for each in readings if (each["name"], each["meter"]) == (self.project, "browser_minutes")
        )

    def set_account(self, **changes):
        account = {"path": "/in", "login": lab.LOGIN, "password": lab.PASSWORD} | changes
        done(self.stack.api.put(f"/api/v1/projects/{self.project}/account", json=account))


@contextmanager
def booted_lab(stack, repository):
    """The project, and the session of its sandbox."""
    project = add_project(stack, repository, {"LAB_KEY": KEY})
    path = f"/api/v1/projects/{project}/sandbox"
    done(stack.api.post(f"{path}/boot"))
    session = wait_until(lambda: (view := done(stack.api.get(path)).json())["state"] == "ready" and view["session"])
    try:
        yield project, session
    finally:
        stack.api.delete(f"/api/v1/sessions/{session}/browser")
        stack.api.delete(f"/api/v1/projects/{project}")


@asynccontextmanager
async def scene_on(stack, project, session):
    settings = Settings(nats_url=stack.nats_url)
    async with connected("evaluations", settings) as evaluations, connected("sandboxes", settings) as sandboxes:
        yield Scene(stack, {"evaluations": evaluations.bus, "sandboxes": sandboxes.bus}, project, session)


def ref_of(snapshot, words, nth=0):
    return re.findall(rf"{re.escape(words)}.*?\[ref=(\w+)\]", snapshot)[nth]
