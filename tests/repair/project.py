"""A project, driven as people drive it."""

import json

from tests.harness import wait_until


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
