"""The sample shop as a project with a ready sandbox, driven as people drive it."""

import json

from offshift_cli.demo import shop
from tests.harness import wait_until
from tests.projects.team import add_project, done

SECRET = "made-up-secret-of-the-shop"


class Shop:
    def __init__(self, stack, model, repository):
        self.stack, self.model = stack, model
        self.name = add_project(stack, repository, {"SHOP_KEY": SECRET})
        self.path = f"/api/v1/projects/{self.name}"
        self.boot()
        self.set_password(shop.PASSWORD)

    def set_password(self, password):
        account = {"path": shop.SIGN_IN_PATH, "login": shop.LOGIN, "password": password}
        done(self.stack.api.put(f"{self.path}/account", json=account))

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
