"""What the bot makes of Linear's webhooks."""

import pytest

from offshift_chassis.bots.platform import Forged
from tests.bots.linear import schema
from tests.bots.linear.webhooks import ACCOUNTS, DESCRIPTION, TITLE, created, envelope, prompted, signed


async def heard(linear, event):
    delivery = linear.receive(*signed(event))
    said = await linear.read(delivery)
    return said, await linear.opening(delivery, said)


async def test_a_delegation_asks_for_the_issue_in_the_project_of_its_team(linear, thread):
    said, opening = await heard(linear, created(thread))
    assert (said.sender, said.intent, said.text) == (ACCOUNTS["member"], "ask", f"SHOP-7: {TITLE}")
    assert opening.target == "shop"
    assert DESCRIPTION in opening.context


@pytest.mark.parametrize(("words", "request_text"), [("add a test", "add a test"), ("", f"SHOP-7: {TITLE}")])
async def test_a_mention_asks_for_what_it_says(linear, thread, words, request_text):
    said, _ = await heard(linear, created(thread, words))
    assert said.text == request_text


async def test_the_comment_that_a_mention_replies_to_is_not_the_request(linear, thread):
    said, _ = await heard(linear, created(thread, "an old idea", previousComments=[{"id": "c", "body": "an old idea"}]))
    assert said.text == f"SHOP-7: {TITLE}"


async def test_a_team_without_a_project_and_a_session_without_an_issue_name_none(linear, workspace, thread):
    elsewhere = created(thread, "look at this document")
    elsewhere["agentSession"] |= {"issue": None, "issueId": None}
    for event in (elsewhere, created(workspace.new_session("OTHER"))):
        assert (await heard(linear, event))[1].target is None


async def test_a_session_with_no_person_behind_it_is_turned_down_and_a_reply_still_has_the_issue(linear, thread):
    assert "no person" in (await heard(linear, created(thread, sender=None)))[0].refusal
    said, opening = await heard(linear, prompted(thread, "go ahead"))
    assert (said.text, said.refusal) == ("go ahead", None)
    assert DESCRIPTION in opening.context


async def test_a_long_context_keeps_the_issue_and_the_guidance(linear, thread):
    _, opening = await heard(linear, created(thread, promptContext=f"<issue>{'talk ' * 200_000}<guidance>"))
    assert "<issue>" in opening.context
    assert opening.context.endswith("<guidance>")
    assert len(opening.context) < 100_000


async def test_a_retry_has_the_key_of_the_first_try_and_each_prompt_has_its_own(linear, thread):
    events = [created(thread), prompted(thread, "again"), prompted(thread, "again")]
    first, retried = ([linear.receive(*signed(event, age=age)).key for event in events] for age in (50, 0))
    assert first == retried
    assert len(set(first)) == 3


async def test_applications_and_other_events_are_ignored(linear, thread):
    assert linear.receive(*signed(prompted(thread, "hello", "itself"))) is None
    assert linear.receive(*signed(prompted(thread, "hello", "another app"))) is None
    assert linear.receive(*signed(envelope("OAuthApp", "revoked"), type_name="OAuthAppWebhookPayload")) is None


async def test_only_a_fresh_and_rightly_signed_body_is_taken(linear, thread):
    headers, body = signed(created(thread))
    forgeries = [({}, body), ({"Linear-Signature": "é"}, body), (headers, body + b" ")]
    for forged in (*forgeries, signed(created(thread), age=70), signed(created(thread), age=-70)):
        with pytest.raises(Forged):
            linear.receive(*forged)


@pytest.mark.skipif(not schema.SCHEMA_FILE.exists(), reason="Linear's schema is not beside the checkout")
def test_the_stand_in_finds_what_the_schema_forbids(thread):
    update = 'mutation ($input: AgentSessionUpdateInput!) { agentSessionUpdate(id: "a", input: $input) { success } }'
    assert not schema.request_faults(update, {"input": {"plan": []}})
    assert schema.request_faults(update, {"input": {"plans": []}})
    assert schema.request_faults("{ viewer { nickname } }", {})
    event = prompted(thread, "hello") | {"webhookTimestamp": "now"}
    event["agentActivity"]["body"] = "hello"
    assert len(schema.payload_faults(event, "AgentSessionEventWebhookPayload")) == 2
