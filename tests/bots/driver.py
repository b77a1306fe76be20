"""How the shared suite plays one platform.

Each has a subclass in `tests/bots/<name>/driver.py`, which is made as `Driver(repositories)`.
"""

from contextlib import ExitStack
from typing import NamedTuple

import httpx

from offshift_cli.stack.ports import reserve_port
from tests.harness import wait_until

# `member` may run sessions, `viewer` is linked but may not, and `stranger` is not linked.
SENDERS = ("member", "viewer", "stranger")
LINK_COMMAND = "offshift user link"


class Signed(NamedTuple):
    headers: dict
    body: bytes


class BotDriver:
    name: str

    def __init__(self, stand_in, repositories):
        """`repositories` holds a `Repository` for each project: `shop`, and `broken`, whose boot fails."""
        self.stand_in, self.repositories = stand_in, repositories

    def settings(self):
        """What points the bot at the stand-in. Its port is added by the suite."""
        raise NotImplementedError

    def prepare(self, stack):
        """Called once the stack has its projects and people."""

    def account(self, sender):
        """The id under which one of `SENDERS` is linked."""
        raise NotImplementedError

    def new_thread(self, project="shop"):
        """Any object that the methods below take as `thread`. Nothing is delivered yet."""
        raise NotImplementedError

    def say(self, thread, text, sender="member"):
        """The `Signed` delivery of a request to the bot. The first one in a thread starts its session."""
        raise NotImplementedError

    def choose(self, thread, value):
        """The delivery of the member's answer to the open question."""
        return self.say(thread, value)

    def stop(self, thread):
        """The delivery of the member's wish to stop."""
        raise NotImplementedError

    def say_as_bot(self, thread, text):
        """The delivery of a bot's message, or None if the platform sends none."""

    def forgeries(self, signed):
        """That delivery with a wrong signature and, if the platform signs a time, with a stale one."""
        raise NotImplementedError

    def again(self, signed):
        """The delivery as the platform repeats it later, when its first timestamp may be stale."""
        return signed

    def replies(self, thread):
        """The texts of the bot's questions, answers and refusals, oldest first. Progress is left out."""
        raise NotImplementedError

    def progress(self, thread):
        """The progress that people see now, as one text."""
        raise NotImplementedError

    def deliver(self, signed, times=1):
        """As a platform does, it tries again until the bot takes it."""
        for _ in range(times):
            wait_until(lambda: self.post(self.again(signed)) == 200)

    def post(self, signed):
        try:
            return self.client.post(self.url, headers=signed.headers, content=signed.body).status_code
        except httpx.TransportError:
            return None

    def reply_with(self, thread, words):
        """The one reply that holds these words, once it is there."""
        [reply] = wait_until(lambda: [text for text in self.replies(thread) if words in text])
        return reply

    def settled_replies(self, thread):
        """Its replies once all that it was sent has been handled: both ways keep their order, so one more shows it."""
        before = sum(LINK_COMMAND in text for text in self.replies(thread))
        self.deliver(self.say(thread, "Is anyone there?", "stranger"))
        wait_until(lambda: sum(LINK_COMMAND in text for text in self.replies(thread)) > before)
        return [text for text in self.replies(thread) if LINK_COMMAND not in text]

    def __enter__(self):
        with ExitStack() as held:
            held.enter_context(self.stand_in)
            self.port = reserve_port("127.0.0.1", 0, held)
            self.url = f"http://127.0.0.1:{self.port}/"
            limits = httpx.Limits(max_keepalive_connections=0)
            self.client = held.enter_context(httpx.Client(limits=limits, trust_env=False, timeout=30))
            self._held = held.pop_all()
        return self

    def __exit__(self, *_):
        self._held.close()
