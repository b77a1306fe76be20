from datetime import UTC, datetime

from offshift_chassis import chain
from offshift_contracts import access
from offshift_contracts.events import PromptSettled
from offshift_contracts.ids import new_id
from offshift_contracts.message import Stamp
from tests.harness import eventually, running
from tests.projects.asking import refusal_of, rows


def hold(prompt, **values):
    return access.HoldSecrets(person="admin", session="s", prompt=prompt, secrets=f"for{prompt}", values=values)


async def held(buses, session="s"):
    request = access.GetHeldSecrets(session=session, secrets=(("for1", "A"), ("for2", "B")))
    return (await buses.sandboxes.ask(request)).values


async def settle(buses, settings, prompt):
    event = PromptSettled(prompt=prompt, outcome="completed", caller="gateway")
    [record], _ = chain.link("/sessions", "s", 0, chain.GENESIS, Stamp(datetime.now(UTC), "admin", "test"), [event])
    for _ in range(2):
        await buses.sessions.publish_event(event.message_name, "s", new_id(), record)
    await eventually(lambda: (prompt,) in rows(settings, "SELECT prompt FROM settled_prompts"))


async def test_an_answer_is_held_encrypted_for_its_session_until_its_own_prompt_settles(projects, settings):
    for request in (hold("1", A="first\nsecret"), hold("1", A="first\nsecret"), hold("2", B="second")):
        await projects.gateway.ask(request)
    assert await held(projects) == {"A": "first\nsecret", "B": "second"}
    assert await held(projects, "other") == {}
    assert "second" not in repr(rows(settings, "SELECT * FROM held_secrets"))
    await settle(projects, settings, "1")
    assert rows(settings, "SELECT name FROM held_secrets") == [("B",)]


async def test_an_answer_that_comes_after_its_prompt_settled_is_not_kept(projects, settings):
    await settle(projects, settings, "1")
    await projects.gateway.ask(hold("1", A="late"))
    assert rows(settings, "SELECT * FROM held_secrets") == []


async def test_an_answer_whose_prompt_never_settles_expires(projects, settings):
    await projects.gateway.ask(hold("1", A="old"))
    rows(settings, "UPDATE held_secrets SET created_at = now() - interval '31 days' RETURNING 1")
    await projects.gateway.ask(hold("2", B="new"))
    async with running("projects"):
        await eventually(lambda: rows(settings, "SELECT name FROM held_secrets") == [("B",)])


async def test_a_secret_that_cannot_be_a_variable_is_refused(projects):
    for request in (hold("1", LD_PRELOAD="x"), hold("1", A="a\0b")):
        assert (await refusal_of(projects.gateway, request)).code == "invalid_secret"
