"""Prompts that are held at each stage of their way, for as long as a test likes."""

import shlex

from tests.harness import wait_until


def running(stack, repository, **body):
    """A session whose first prompt runs until it is stopped."""
    session = stack.start(repository, "echo begun; sleep 600", **body)
    wait_until(lambda: stack.events(session, "turn_started"))
    return session


class HeldPushes:
    """Pushes to this repository wait until `let_go`."""

    def __init__(self, repository):
        self._reached, self._free = (repository.path / name for name in ("reached", "free"))
        reached, free, kept = (shlex.quote(str(path)) for path in (self._reached, self._free, repository.path))
        hook = repository.path / "hooks/pre-receive"
        hook.write_text(f"#!/bin/sh\ntouch {reached}\nwhile [ -d {kept} ] && [ ! -e {free} ]; do sleep 0.1; done\n")
        hook.chmod(0o755)

    def wait_for_one(self):
        wait_until(self._reached.exists)

    def let_go(self):
        self._free.touch()


def answers(receiver, session):
    """The distinct callbacks of a session. One that is repeated has the same id and the same body."""
    calls = [call for call in list(receiver.calls) if call.json["data"]["session"] == session]
    return list({(call.headers["webhook-id"], call.body): call.json["data"] for call in calls}.values())
