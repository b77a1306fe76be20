"""A bot dies with a delivery half handled, and the sender's rights change before it is taken up again."""

from contextlib import contextmanager

import psycopg
import pytest

from offshift_contracts.ids import new_id
from offshift_contracts.people import ADMIN, AddUser, LinkIdentity, UnlinkIdentity
from offshift_contracts.projects import SetMember
from tests.bots.world import ask, sessions_with
from tests.harness import wait_until


@pytest.fixture
def slack(bots, bot_stack):
    return bots.drivers["slack"]


@pytest.fixture
def identity(slack, bot_stack):
    """Of a developer who is not linked yet."""
    user = new_id()
    membership = SetMember(person=ADMIN, project="broken", user=user, role="developer")
    ask(bot_stack, AddUser(person=ADMIN, user=user), membership)
    return {"person": ADMIN, "user": user, "platform": "slack", "account": slack.account(user)}


@contextmanager
def killed_before_finishing(stack, thread):
    """The bot does all for this thread's delivery but record that it is done. It is killed once the block ends."""
    with psycopg.connect(stack.database_url, autocommit=True) as database:
        database.execute("SELECT pg_advisory_lock(5)")
        database.execute(
            "CREATE FUNCTION slack.hold() RETURNS trigger LANGUAGE plpgsql"
            " AS 'BEGIN PERFORM pg_advisory_xact_lock(5); RAISE EXCEPTION ''not finished''; END';"
            "CREATE TRIGGER hold BEFORE UPDATE ON slack.jobs FOR EACH ROW"
            f" WHEN (new.queue = 'deliveries' AND new.due_at IS NULL AND new.lane = '{thread.channel}:{thread.ts}')"
            " EXECUTE FUNCTION slack.hold()"
        )
        try:
            yield
            stack.kill("slack")
        finally:
            database.execute("SELECT pg_advisory_unlock(5)")
            database.execute("DROP FUNCTION slack.hold CASCADE")


def test_an_accepted_request_is_not_refused_later(slack, bot_stack, identity):
    ask(bot_stack, LinkIdentity(**identity))
    signed = slack.say(thread := slack.new_thread("broken"), new_id(), identity["user"])
    with killed_before_finishing(bot_stack, thread):
        slack.deliver(signed)
        slack.reply_with(thread, "Failed")
        ask(bot_stack, UnlinkIdentity(**identity))
    slack.deliver(slack.say(thread, "Once more"))
    wait_until(lambda: sum("Failed" in text for text in slack.replies(thread)) == 2)
    assert len(slack.replies(thread)) == 2


def test_a_refused_request_is_not_started_later(slack, bot_stack, identity):
    signed = slack.say(thread := slack.new_thread("broken"), word := new_id(), identity["user"])
    with killed_before_finishing(bot_stack, thread):
        slack.deliver(signed)
        slack.reply_with(thread, "offshift user link")
        ask(bot_stack, LinkIdentity(**identity))
    assert (slack.settled_replies(thread), sessions_with(bot_stack, word)) == ([], [])
