import base64
import json
from concurrent.futures import ThreadPoolExecutor

import psycopg

from offshift_cli.demo.script import Run, Say
from tests.harness import wait_until
from tests.harness.stories import asking
from tests.sandboxes.support import directories

SECRET = "s3cret-4c1f9e07b2d6"


def answer(stack, session, pause, **values):
    body = {"pause": pause, "answers": [{"name": name, "value": value} for name, value in values.items()]}
    return stack.api.post(f"/api/v1/sessions/{session}/answers", json=body)


def test_racing_answers_resume_the_prompt_once(stack, make_repository, model):
    questions = [{"name": name, "kind": "text", "text": f"{name}?"} for name in ("a", "b")]
    marker = model.script(*asking(*questions), Say("Thanks."))
    session = stack.start(make_repository(), marker, agent="claude")
    stack.until(session, lambda view: view["status"] == "waiting")
    with ThreadPoolExecutor(8) as pool:
        tries = pool.map(lambda n: answer(stack, session, 1, **{"ab"[n % 2]: f"try {n}"}).status_code, range(8))
    assert sorted(tries) == [200] * 2 + [409] * 6
    assert stack.wait(session)["prompts"][0]["answer"] == "Thanks."
    assert len(stack.events(session, "turn_started")) == 2


def test_an_unanswered_request_expires_across_a_restart(make_stack, make_repository, model, receiver):
    stack = make_stack(**model.settings, input_expiry_seconds=2)
    marker = model.script(*asking({"name": "sure", "kind": "confirm", "text": "Go on?"}))
    session = stack.start(make_repository(), marker, agent="claude", callback_url=receiver.url)
    wait_until(lambda: stack.events(session, "input_requested"))
    stack.kill("services")
    assert receiver.wait()[0].json["data"]["error_code"] == "input_expired"
    assert answer(stack, session, 1, sure="yes").json()["code"] == "pause_closed"


def test_a_secret_reaches_commands_in_a_later_sandbox_and_nothing_else(make_stack, make_repository, model):
    stack, repository = make_stack(**model.settings, idle_seconds=0.1), make_repository()
    use = 'echo "token is $TOKEN"; printf %s "$TOKEN" | base64; git status --short; printf %s "$TOKEN" | wc -c > length'
    secret_question = {"name": "TOKEN", "kind": "secret", "text": "The token?"}
    marker = model.script(Run("touch draft"), *asking(secret_question), Run(use), Say("Used."))
    session = stack.start(repository, marker, agent="claude")
    stack.until(session, lambda view: view["status"] == "waiting")
    wait_until(lambda: not directories(stack))
    assert answer(stack, session, 1, TOKEN=SECRET).is_success

    view = stack.wait(session)
    assert repository.read(view["branch"], "length") == f"{len(SECRET)}\n"
    result = stack.events(session, "tool_result")[-1]["data"]["text"]
    assert "token is" in result and " draft" in result

    wait_until(lambda: not directories(stack))
    later = model.script(Run('echo "now [$TOKEN]"'), Say("Gone."))
    stack.send(session, later)
    assert stack.wait(session)["outcome"] == "completed"
    assert stack.events(session, "tool_result")[-1]["data"]["text"].strip() == "now []"
    assert "token is" in json.dumps(model.requests_for(later)[-1].body)

    wait_until(lambda: not directories(stack))
    with psycopg.connect(stack.database_url) as connection:
        connection.execute("CHECKPOINT")
    places = {str(path): path.read_bytes() for path in stack.home.rglob("*") if path.is_file()}
    places["the model"] = json.dumps([r.body for m in (marker, later) for r in model.requests_for(m)]).encode()
    places["the log"] = json.dumps(stack.events(session)).encode()
    spellings = SECRET.encode(), base64.b64encode(SECRET.encode())[:24]
    assert [name for name, data in places.items() if any(spelling in data for spelling in spellings)] == []


def test_a_change_that_holds_a_secret_answer_is_not_published(stack, make_repository, model):
    question = {"name": "TOKEN", "kind": "secret", "text": "The token?"}
    marker = model.script(*asking(question), Run('echo "$TOKEN" > config'), Say("Saved."))
    session = stack.start(repository := make_repository(), marker, agent="claude")
    stack.until(session, lambda view: view["status"] == "waiting")
    answer(stack, session, 1, TOKEN=SECRET).raise_for_status()
    assert (stack.wait(session)["error_code"], repository.branches()) == ("secret_in_change", ["main"])
    assert SECRET not in stack.api.get(f"/api/v1/sessions/{session}/diff").text
