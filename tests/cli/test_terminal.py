import hashlib
import json

import pytest

from offshift_cli.demo.script import Call, EndTurn, Run, Say
from tests.cli.terminals import Terminal

SECRET = "typed-secret-0123456789"
QUESTIONS = [
    {"name": "region", "kind": "choice", "text": "Where?\x1b[2J", "choices": ["us", "eu"]},
    {"name": "deploy", "kind": "confirm", "text": "Now?"},
    {"name": "note", "kind": "text", "text": "Anything else?"},
    {"name": "TOKEN", "kind": "secret", "text": "The token?"},
]


@pytest.fixture
def asking_prompt(model):
    ask = Call("ask", {"questions": QUESTIONS})
    return "Deploy. " + model.script(
        ask, Say("Asked."), EndTurn(), Run('printf %s "$TOKEN" | sha256sum > digest'), Say("Deployed.")
    )


def assert_answers_arrived(stack, repository, session):
    given = [answer for record in stack.events(session, "input_answered") for answer in record["data"]["answers"]]
    assert {answer["name"]: (answer["value"], answer["declined"]) for answer in given} == {
        "region": ("eu", False),
        "deploy": ("yes", False),
        "note": (None, True),
        "TOKEN": (None, False),
    }
    assert repository.read(stack.show(session)["branch"], "digest").startswith(
        hashlib.sha256(SECRET.encode()).hexdigest()
    )
    assert SECRET not in json.dumps([stack.events(session), stack.logs()])


def test_on_a_terminal_questions_are_asked_inline_and_secrets_stay_hidden(stack, asking_prompt, make_repository):
    repository = make_repository()
    with Terminal(stack, "run", repository, asking_prompt) as terminal:
        terminal.expect("region (a number")
        session = json.loads(stack.cli("list", "--json").stdout)["sessions"][0]["session"]
        stack.cli("answer", session, "region=eu", check=True)
        terminal.expect("no longer open")
        for label, keys in [
            ("deploy (yes or no", "perhaps\n"),
            ("deploy (yes or no", "Y\n"),
            ("note (Ctrl-D", "\x04"),
            ("TOKEN (hidden", f"{SECRET}\n"),
        ]:
            terminal.expect(label)
            terminal.type(keys)
        terminal.expect("Deployed.")
        assert terminal.finish() == 0 and terminal.echoes
    assert SECRET.encode() not in terminal.screen and b"\x1b[2J" not in terminal.screen
    assert_answers_arrived(stack, repository, session)


def test_elsewhere_run_says_how_to_answer_and_keeps_waiting(stack, asking_prompt, make_repository):
    repository = make_repository()
    with stack.popen("run", repository, asking_prompt, "--json") as running:
        advice = next(line for line in running.stderr if "TOKEN=-" in line).split()
        answer, session = advice[1:-1], advice[2]
        assert "2. eu" in stack.cli("show", session).stdout
        for wrong in (["region=mars"], ["nosuch=1"], [f"TOKEN={SECRET}"], []):
            assert stack.cli(*answer, *wrong).returncode == 2
        assert stack.cli("answer", session, "--pause", 7, "region=2").returncode == 1
        assert "TOKEN=-" in stack.cli(*answer, "region=2", "--decline", "note", "deploy=y", check=True).stdout
        stack.cli(*answer, "TOKEN=-", input=f"{SECRET}\r\n", check=True)
        assert json.loads(running.stdout.read())["outcome"] == "completed"
    assert_answers_arrived(stack, repository, session)


def test_repeating_an_answer_with_its_key_succeeds_after_the_pause_is_over(stack, asking_prompt, make_repository):
    repository = make_repository()
    session = stack.start(repository, asking_prompt, agent="claude")
    values = {"region": "eu", "deploy": "yes", "TOKEN": SECRET}
    answers = [{"name": "note", "declined": True}, *({"name": name, "value": values[name]} for name in values)]
    body = {"pause": stack.until(session, lambda view: view["pause"])["pause"]["pause"], "answers": answers}
    path = f"/api/v1/sessions/{session}/answers"
    statuses = [stack.api.post(path, json=body, headers={"Idempotency-Key": key}).status_code for key in "aab"]
    assert statuses == [200, 200, 409]
    stack.wait(session)
    assert_answers_arrived(stack, repository, session)


def test_a_terminal_gets_our_colours_and_none_of_the_agents_sequences(stack, make_repository):
    script = r"printf 'plain\033[2J\n' | tee file"
    with Terminal(stack, "run", make_repository(), script, "--agent", "shell") as running:
        assert running.finish() == 0
    session = json.loads(stack.cli("list", "--json").stdout)["sessions"][0]["session"]
    with Terminal(stack, "diff", session) as diff:
        assert diff.finish() == 0
    assert b"plain\r\n" in running.screen and b"\x1b[32mCompleted" in running.screen
    assert b"\x1b[32m+plain" in diff.screen and b"\x1b[2J" not in running.screen + diff.screen
