"""What the bot writes to Linear, and how it meets Linear's limits and failures."""

import time

import pytest

from offshift_chassis.bots import sender
from offshift_chassis.bots.platform import Activity, Declined, Post
from offshift_chassis.jobs import GiveUp, TryAgain
from offshift_contracts.ids import new_id
from offshift_contracts.transcript import PlanStep
from offshift_contracts.values import Question
from offshift_linear import api
from offshift_linear.api import open_api
from offshift_linear.platform import Linear
from offshift_linear.settings import LinearSettings
from tests.bots.linear.stand_in import Refused
from tests.bots.stand_in import FailAfterEffect, Outage, RateLimit

PULL_REQUEST = "https://github.com/example/shop/pull/3"
PLAN = (PlanStep(text="Read", status="completed"), PlanStep(text="Mend", status="in_progress"))


def post(thread, kind, text="words", **more):
    return Post(id=new_id(), kind=kind, thread=thread.id, address={}, text=text, **more)


def doing(thread, kind, text, **more):
    return post(thread, "progress", status="working", activity=Activity(kind=kind, text=text, tool="Bash"), **more)


@pytest.mark.parametrize(
    ("kind", "outcome", "state"),
    [
        ("progress", None, "active"),
        ("question", None, "awaitingInput"),
        ("answer", "completed", "complete"),
        ("answer", "cancelled", "complete"),
        ("answer", "failed", "error"),
        ("refusal", None, "error"),
    ],
)
async def test_each_reply_leaves_the_session_in_its_true_state(linear, thread, kind, outcome, state):
    await linear.post(post(thread, kind, outcome=outcome))
    assert thread.state == state


async def test_actions_stay_thoughts_give_way_and_nothing_is_sent_twice_running(linear, workspace, thread):
    for kind, text in [("thought", "Hmm"), ("action", "make test"), ("action", "make test")]:
        await linear.post(doing(thread, kind, text, plan=PLAN))
    assert [(each["content"], each.get("ephemeral", False)) for each in thread.activities] == [
        ({"type": "thought", "body": "Hmm"}, True),
        ({"type": "action", "action": "Bash", "parameter": "make test"}, False),
    ]
    assert thread.plan == [{"content": "Read", "status": "completed"}, {"content": "Mend", "status": "inProgress"}]
    assert workspace.hourly_limit - workspace.remaining == 3


async def test_a_stop_cancels_the_steps_that_were_left(linear, thread):
    for kind in ("progress", "answer"):
        await linear.post(post(thread, kind, outcome="cancelled", plan=PLAN))
    assert [step["status"] for step in thread.plan] == ["completed", "canceled"]
    assert len(thread.activities) == 1


@pytest.mark.parametrize(
    ("kind", "values"), [("choice", ["red", "@blue"]), ("confirm", ["yes", "no"]), ("text", []), ("secret", [])]
)
async def test_a_question_offers_its_choices(linear, thread, kind, values):
    question = Question(name="colour", kind=kind, text="Which?", choices=("red", "", "@blue"))
    await linear.post(post(thread, "question", question=question))
    options = thread.activities[0].get("signalMetadata", {"options": []})["options"]
    assert [option["value"] for option in options] == values


async def test_the_pull_request_and_the_session_are_each_linked_once(linear, thread):
    link = "https://offshift.example.com/sessions/a"
    await linear.post(post(thread, "progress", link=link))
    for _ in range(2):
        await linear.post(post(thread, "answer", outcome="completed", link=link, pull_request=PULL_REQUEST))
    assert thread.links == [{"label": "offshift", "url": link}, {"label": "Pull Request", "url": PULL_REQUEST}]


@pytest.mark.parametrize(
    "active",
    [
        "https://linear.app/example/profiles/member",
        "[a link](HTTPS://LINEAR.APP/example/profiles/member)",
        "[a link](https://linear.app/example/pro&#102;iles/member)",
        '<user id="1">member</user>',
        "@member",
        "![a chart](https://example.com/chart.png)",
        "![a chart][1]\n\n[1]: //example.com/chart.png",
        "a\0b",
    ],
)
async def test_an_agents_text_mentions_nobody_and_loads_nothing(linear, thread, active):
    await linear.post(doing(thread, "action", active, plan=(PlanStep(text=active, status="pending"),)))
    await linear.post(post(thread, "answer", f"See {active}"))
    action, answer = thread.contents("action", "response")
    for shown in (action["parameter"], thread.plan[0]["content"], answer["body"]):
        assert active not in shown
        assert active.replace("\0", "") in shown.replace("\N{ZERO WIDTH SPACE}", "")


async def test_code_stays_fit_to_copy(linear, thread):
    text = '```\n@property\nlet v = vec![1]; // &#39; <user name="a">\n```'
    await linear.post(post(thread, "answer", text))
    assert thread.contents("response")[0]["body"] == text


async def test_a_post_that_took_effect_before_it_failed_is_found_and_never_doubled(linear, workspace, thread):
    answer = post(thread, "answer")
    assert not await linear.find(answer)
    workspace.script(Outage(), FailAfterEffect(), when=["CreateActivity"])
    for _ in range(2):
        with pytest.raises(TryAgain):
            await linear.post(answer)
    assert await linear.find(answer) == await linear.post(answer) == thread.activities[0]["id"]
    assert len(thread.activities) == 1


async def test_a_plan_or_a_link_that_linear_will_not_take_does_not_hold_the_answer(
    linear, workspace, thread, monkeypatch
):
    monkeypatch.setattr(workspace, "_update_session", lambda id, input: {"success": False})
    await linear.post(post(thread, "answer", outcome="completed", plan=PLAN, pull_request=PULL_REQUEST))
    assert (thread.state, thread.plan, thread.links) == ("complete", [], [])


@pytest.fixture
def declining(linear, workspace, monkeypatch):
    """`declining(words, code)` is a sender whose activities are declined if they hold these words."""
    monkeypatch.setattr(sender, "PLAIN_AFTER", 2)
    monkeypatch.setattr(sender, "GIVE_UP_AFTER", 3)
    create = workspace._create_activity

    def declining(words, code):
        def create_unless_declined(input):
            if words in input["content"]["body"]:
                raise Refused("Not this one", code)
            return create(input)

        monkeypatch.setattr(workspace, "_create_activity", create_unless_declined)
        return sender.Sender(linear)

    return declining


@pytest.mark.parametrize(("code", "retries"), [("UNHEARD_OF", 1), ("INVALID_INPUT", 0)])
async def test_an_answer_that_is_declined_gives_way_to_a_note_of_where_it_is(declining, thread, code, retries):
    send, answer = declining("odd", code).send, post(thread, "answer", "odd", outcome="failed", session="abc")
    for _ in range(retries):
        with pytest.raises(Declined):
            await send(answer)
    await send(answer)
    [error] = thread.contents("error")
    assert error["body"].startswith("Failed.") and "`offshift show abc`" in error["body"]


async def test_declines_end_in_giving_up_and_outages_do_not_count(declining, workspace, thread):
    send, answer = declining("", "UNHEARD_OF").send, post(thread, "answer")
    workspace.script(*[Outage()] * 4, when=["CreateActivity"])
    for expected in [TryAgain] * 4 + [Declined, Declined, GiveUp]:
        with pytest.raises(expected):
            await send(answer)


async def test_a_session_that_is_gone_is_given_up(linear, workspace, thread):
    del workspace.sessions[thread.id]
    with pytest.raises(GiveUp, match="Entity not found"):
        await linear.post(post(thread, "answer", pull_request=PULL_REQUEST))


async def test_after_a_rate_limit_no_thread_calls_until_it_has_passed(linear, workspace, thread):
    workspace.script(RateLimit(30), when=["graphql"])
    for session in (thread, workspace.new_session("SHOP")):
        with pytest.raises(TryAgain) as raised:
            await linear.post(post(session, "answer"))
        assert 0 < raised.value.after < 31
    assert sum(seen.path == "/graphql" for seen in workspace.seen) == 1


async def test_progress_leaves_the_last_of_the_allowance_to_questions_and_answers(linear, workspace, thread):
    workspace.remaining = 1010
    for number in range(2000):
        await linear.post(doing(thread, "action", f"step {number}"))
    await linear.post(post(thread, "answer"))
    assert thread.state == "complete"
    assert workspace.remaining > 990


async def test_progress_comes_back_with_the_allowance(linear, workspace, thread, monkeypatch):
    workspace.remaining = 10
    await linear.post(doing(thread, "action", "one"))
    workspace.remaining, later = 5000, time.time() + api.SPARING_SECONDS + 1
    monkeypatch.setattr(api.time, "time", lambda: later)
    for text in ("two", "three"):
        await linear.post(doing(thread, "action", text))
    assert len(thread.activities) == 3


async def test_a_token_is_kept_until_it_is_revoked_or_near_its_end(linear, workspace, thread, monkeypatch):
    async def grants_after_a_post():
        await linear.post(post(thread, "answer"))
        return workspace.grants

    assert [await grants_after_a_post(), await grants_after_a_post()] == [1, 1]
    workspace.expire_tokens()
    assert await grants_after_a_post() == 2
    later = time.time() + workspace.token_seconds - 60
    monkeypatch.setattr(api.time, "time", lambda: later)
    assert await grants_after_a_post() == 3
    assert len(thread.activities) == 4


async def test_a_rotated_client_secret_delays_a_reply_and_never_drops_it(thread):
    settings = LinearSettings(linear_client_secret="the one before")
    async with open_api(settings) as calls:
        with pytest.raises(TryAgain, match="OFFSHIFT_LINEAR_CLIENT_SECRET"):
            await Linear(calls, settings).post(post(thread, "answer"))
