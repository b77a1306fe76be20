"""What made-up requests work on: real things to name, and only addresses that the test owns."""

import re
from collections import defaultdict

from tests.projects.team import Person, add_project, done

# The fuzzer's own user and token must never be among the names that it learns.
NEVER_LEARNT = {"user", "token", "name", "scope"}
REPOSITORY_FIELD = re.compile(r"target|repository|remote", re.IGNORECASE)
URL_FIELD = re.compile(r"url|uri|endpoint|webhook", re.IGNORECASE)
HOST_FIELD = re.compile(r"host|address|domain|server|proxy", re.IGNORECASE)
# A URL of any kind, or git's `user@host:path`.
ADDRESS = re.compile(r"//|\\\\|@.*:|^(https?|wss?|ftp):", re.IGNORECASE | re.DOTALL)


class World:
    def __init__(self, stack, repository, receiver, random):
        self.stack, self._repository, self._receiver, self._random = stack, repository, receiver, random
        self.caller, other = Person(stack), Person(stack)
        done(stack.api.patch(f"/api/v1/users/{self.caller.name}", json={"admin": True}))
        self._project = add_project(stack, repository, {"KNOWN": "made-up-value"})
        done(stack.api.patch(f"/api/v1/projects/{self._project}/variables", json={"values": {"PLAIN": "x"}}))
        done(stack.api.put(f"/api/v1/projects/{self._project}/members/{other.name}", json={"role": "viewer"}))
        view = stack.wait(stack.start(self._project, "echo changed > file"))
        known = {
            "project": [self._project],
            "session": [view["session"]],
            "prompt": [view["prompts"][0]["prompt"]],
            "position": [view["position"]],
            "user": [other.name],
            "token": [other.token_id],
            "secrets": ["KNOWN"],
            "variables": ["PLAIN"],
            "keys": ["git-token", "anthropic"],
            "{scope}": [self._project, other.name],
        }
        self._known = defaultdict(list, known)

    def allow_work(self):
        done(self.stack.api.put("/api/v1/execution", json={"disabled": False}))

    def learn(self, answer):
        """Ids in answers, under their fields' names, reach routes that this file has never heard of."""
        for key, value in answer.items() if isinstance(answer, dict) else enumerate(answer):
            if isinstance(value, dict | list):
                self.learn(value)
            elif key not in NEVER_LEARNT and isinstance(value, str) and re.fullmatch(r"[\w-]{1,64}", value):
                self._known[key] += [] if value in self._known[key] else [value]

    def name_real_things(self, path, parameters):
        """Mostly. A `{name}` is looked up by the word before it."""
        named = dict(parameters)
        for before, name in re.findall(r"(?=/([^/]+)/\{(\w+))", path):
            if (known := self._known[name] or self._known[before]) and self._random.random() < 0.9:
                named[name] = self._random.choice([known[0], known[0], self._random.choice(known)])
        return named

    def tame(self, value, field=""):
        """The value with every address, and most names of agents and the like, replaced by one of the test's."""
        if field == "settings" and self._random.random() < 0.5:
            # The description leaves a project's settings open, so chance would never name a repository.
            return {"repository": str(self._repository), "agent": "shell"}
        if isinstance(value, dict):
            return {key: self.tame(item, str(key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.tame(item, field) for item in value]
        if not (isinstance(value, str) and value):
            return value
        if REPOSITORY_FIELD.search(field):
            return self._project if field == "target" else str(self._repository)
        if HOST_FIELD.search(field):
            return "127.0.0.1"
        if URL_FIELD.search(field) or ADDRESS.search(value):
            return self._receiver.url
        usual = {"agent": "shell", "sandbox": "bubblewrap", "ref": "main", "project": self._project}
        return usual[field] if field in usual and self._random.random() < 0.8 else value
