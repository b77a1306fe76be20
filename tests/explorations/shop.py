"""The sample shop as a project with a ready sandbox, driven as people drive it."""

import json
from pathlib import Path

from offshift_cli.demo import shop
from tests.harness import wait_until
from tests.projects.team import add_project, done

SECRET = "made-up-secret-of-the-shop"


def chromiums(stack):
    """The ids of the Chromium processes under the stack's browser service."""
    parents, names = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = path.read_text().partition("(")[2].rpartition(")")
        except OSError:
            continue
        parents[int(path.parent.name)], names[int(path.parent.name)] = int(rest.split()[1]), name
    family = {stack.pid("browser")}
    while children := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= children
    return {pid for pid in family if "chrom" in names.get(pid, "")}


def are_gone(pids):
    return not any(Path(f"/proc/{pid}/exe").exists() for pid in pids)


class Shop:
    def __init__(self, stack, model, repository):
        self.stack, self.model = stack, model
        self.name = add_project(stack, repository, {"SHOP_KEY": SECRET})
        self.path = f"/api/v1/projects/{self.name}"
        self.boot()
        stack.cli("account", "set", self.name, shop.LOGIN, "--path", shop.SIGN_IN_PATH, input=shop.PASSWORD, check=True)

    def boot(self):
        booted = self.stack.cli("project", "boot", self.name, "--json", check=True)
        self.browser_path = f"/api/v1/sessions/{json.loads(booted.stdout)['session']}/browser"

    def stop(self):
        self.stack.api.post(f"{self.path}/sandbox/stop")

    def get(self, path):
        return done(self.stack.api.get(path)).json()

    def explore(self, *steps, **options):
        body = {"focus": self.model.script(*steps)} | options
        return done(self.stack.api.post(f"{self.path}/explorations", json=body)).json()["exploration"]

    def cli(self, action, *arguments, check=True):
        return json.loads(self.stack.cli("explore", action, self.name, *arguments, "--json", check=check).stdout)

    def closed(self, exploration):
        path = f"{self.path}/explorations/{exploration}"
        return wait_until(lambda: (view := self.get(path))["status"] in ("review", "failed") and view, 120)

    @property
    def browser_is_running(self):
        return self.get(self.browser_path)["running"]

    @property
    def minutes(self):
        used = {(each["name"], each["meter"]): each["used"] for each in self.get("/api/v1/usage")["usage"]}
        return used[self.name, "browser_minutes"]
