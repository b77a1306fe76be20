import json
import signal
import subprocess
import sys

import psycopg
import pytest
from standardwebhooks import Webhook

from offshift_cli.demo.script import Run, Say
from offshift_contracts.events import PromptSettled
from offshift_gateway.a2a.progress import Progress
from offshift_gateway.a2a.tasks import Tasks
from tests.a2a import wire as w
from tests.a2a.wire import Wire, artifacts, message, state, words
from tests.harness import wait_until
from tests.harness.stories import asking
from tests.projects.team import Person, add_project, done

SECRET = "s3cret-a2a-77d01c5e"
FORGERY = r"a\n\nid: 9\ndata: {}\n\n\rb\342\200\250id: 9\302\205data: {}"


@pytest.fixture
def wire(stack):
    return Wire(stack)


def test_the_card_is_open_and_the_rest_is_guarded(stack):
    stranger = {"Authorization": ""}
    response = done(stack.api.get("/.well-known/agent-card.json", headers=stranger))
    card = response.json()
    assert [each["protocolVersion"] for each in card["supportedInterfaces"]] == ["1.0", "0.3"]
    assert card["url"] == f"{stack.url}/a2a"
    assert stack.api.get(response.url, headers={"If-None-Match": response.headers["etag"]}).status_code == 304
    assert stack.api.post("/a2a", json={}, headers=stranger).status_code == 401
    assert stack.api.post("/a2a", json="x" * 8 * 1024**2).status_code == 413
    broken = stack.api.post("/a2a", content="{", headers={"Content-Type": "application/json"})
    assert broken.json()["error"]["code"] == -32700


def test_the_gateway_starts_without_the_sdk():
    check = "import sys, offshift_gateway.service; sys.exit('a2a' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_resubscribing_from_any_frame_gives_exactly_the_rest(stack, wire, make_repository):
    sent = message(f"echo new > file; printf '{FORGERY}'", make_repository())
    frames = list(wire.frames("SendStreamingMessage", message=sent))
    task, numbers = frames[0][1]["task"], [int(number) for number, _ in frames]
    assert numbers == sorted(set(numbers))
    assert state(frames[-1][1]["statusUpdate"]) == w.COMPLETED
    assert any("b\u2028id: 9\x85data: {}" in json.dumps(frame, ensure_ascii=False) for _, frame in frames)

    assert "+++ b/file" in artifacts(wire.get(task))["diff"]
    streamed = [frame["artifactUpdate"]["artifact"] for _, frame in frames if "artifactUpdate" in frame]
    assert streamed == wire.get(task)["artifacts"]

    for index, (number, _) in enumerate(frames):
        (opening_number, opening), *rest = wire.frames("SubscribeToTask", number, id=task["id"])
        assert (opening_number, rest) == (number, frames[index + 1 :])
        assert (state(opening["task"]) == w.COMPLETED) == (not rest)
    assert wire.error("SubscribeToTask", id=task["id"]) == w.UNSUPPORTED
    assert Wire(stack, {"Last-Event-ID": "99999999"}).error("SubscribeToTask", id=task["id"]) == w.INVALID
    assert wire.error("CancelTask", id=task["id"]) == w.NOT_CANCELABLE

    assert wire.send(sent)["id"] == task["id"]
    later = wire.send(message("grep new file", contextId=task["contextId"]))
    assert state(later) == w.COMPLETED
    prompts = stack.show(task["contextId"])["prompts"]
    assert [f"{task['contextId']}-{each['prompt']}" for each in prompts] == [task["id"], later["id"]]


def test_questions_are_answered_in_turn_and_a_secret_is_never_echoed(stack, wire, make_repository, model, receiver):
    questions = [
        {"name": "TOKEN", "kind": "secret", "text": "The token?"},
        {"name": "note", "kind": "text", "text": "Any note?"},
        {"name": "colour", "kind": "choice", "text": "Which colour?", "choices": ["red", "blue"]},
    ]
    marker = model.script(*asking(*questions), Run('printf %s "$TOKEN" | wc -c; echo "$TOKEN"'), Say("Used."))
    task = wire.send(message(marker, make_repository(), "claude"), taskPushNotificationConfig={"url": receiver.url})
    assert state(task) == w.ASKING
    assert words(task).startswith("The token?") and "Which colour? (one of: red, blue)" in words(task)
    assert state(receiver.wait()[0].json["task"]) == w.ASKING

    assert wire.error("SendMessage", message=message(SECRET, contextId=task["contextId"])) == w.INVALID
    assert wire.error("SendMessage", message={"parts": [SECRET]}) == w.INVALID
    assert wire.error("message/send", message={"parts": [SECRET]}) == w.INVALID
    secret = message(SECRET, taskId=task["id"])
    for _ in ("once", "and again, which must not answer the next question"):
        assert words(wire.send(secret)).startswith("Any note?")
    assert wire.error("SendMessage", message=message({"answers": {"colour": "green"}}, taskId=task["id"])) == w.INVALID
    ended = wire.send(message({"answers": {"colour": "blue", "note": None}}, taskId=task["id"]))
    assert (state(ended), artifacts(ended)) == (w.COMPLETED, {"answer": "Used."})
    assert stack.events(task["contextId"], "tool_result")[-1]["data"]["text"].startswith(str(len(SECRET)))
    assert state(wire.send(secret)) == w.COMPLETED
    assert wire.error("SendMessage", message=message("more", taskId=task["id"])) == w.UNSUPPORTED

    replayed = [frame for _, frame in wire.frames("tasks/resubscribe", "0", id=task["id"]) if "final" in frame]
    assert [state(frame) for frame in replayed].count("input-required") == 2
    assert [frame["final"] for frame in replayed] == [False] * (len(replayed) - 1) + [True]
    assert state(receiver.wait(2)[1].json["task"]) == w.COMPLETED
    assert SECRET not in repr([wire.heard, stack.events(task["contextId"]), stack.logs(), receiver.calls])

    told = wire.result("GetTask", id=task["id"], historyLength=100)["history"]
    texts = [each["parts"][0]["text"].partition("\n")[0] for each in told]
    assert texts[0] == marker and texts[2:] == ["TOKEN: (a secret)", "Any note?", "colour: blue"]
    assert [each["role"] for each in told] == ["ROLE_USER", "ROLE_AGENT"] * 2 + ["ROLE_USER"]
    assert wire.result("GetTask", id=task["id"], historyLength=2)["history"] == told[-2:]
    assert "history" not in wire.get(task) and SECRET not in wire.heard

    done(stack.api.post(f"/api/v1/sessions/{task['contextId']}/erase", json={}))
    later = Wire(stack)
    assert state(later.result("GetTask", id=task["id"], historyLength=100)) == w.COMPLETED
    assert state(list(later.frames("SubscribeToTask", "0", id=task["id"]))[-1][1]["statusUpdate"]) == w.COMPLETED
    later.result("ListTasks", contextId=task["contextId"], includeArtifacts=True)
    assert [words for words in (marker, "Used.", "The token?", "blue", "wc -c") if words in later.heard] == []


def test_a_fatal_error_is_failed_with_its_reason(wire, make_repository):
    repository = make_repository({".offshift/setup.sh": "echo the compiler is missing; exit 3\n"})
    task = wire.send(message("true", repository))
    assert (state(task), task["status"]["message"]["metadata"]["code"]) == (w.FAILED, "setup_failed")
    assert "the compiler is missing" in words(task)


def test_a_follow_ups_id_is_refused_with_other_text(wire, make_repository):
    follow_up = message("true", contextId=wire.send(message("true", make_repository()))["contextId"])
    assert wire.send(follow_up)["id"] == wire.send(follow_up)["id"]
    assert wire.error("SendMessage", message=follow_up | {"parts": [{"text": "false"}]}) == w.INVALID


async def test_a_pull_request_is_an_artifact():
    address = "https://github.example/o/r/pull/1"
    event = PromptSettled(prompt="p", outcome="completed", pull_request=address, branch="b", caller="gateway")
    [artifact] = await Tasks(None, "someone", "").artifacts(Progress("s", "p").after(event))
    assert (artifact.name, artifact.parts[0].text, artifact.metadata["branch"]) == ("pull-request", address, "b")


def test_a_caller_sees_only_the_tasks_of_its_own_projects(stack, make_repository, receiver):
    ours, theirs = (add_project(stack, make_repository()) for _ in range(2))
    member, stranger, viewer = (
        Wire(stack, Person(stack, **roles).headers)
        for roles in ({ours: "developer"}, {theirs: "developer"}, {ours: "viewer"})
    )
    first = member.send(message("true"))
    context = first["contextId"]
    tasks = [first, member.send(message("false", contextId=context)), member.send(message("true"))]
    assert stack.show(context)["project"] == ours

    page = viewer.result("ListTasks", pageSize=2)
    last = viewer.result("ListTasks", pageSize=2, pageToken=page["nextPageToken"])
    assert [task["id"] for task in page["tasks"] + last["tasks"]] == [task["id"] for task in reversed(tasks)]
    assert (last["nextPageToken"], last["totalSize"]) == ("", 3)
    [failed] = member.result("ListTasks", contextId=context, status=w.FAILED)["tasks"]
    assert failed["id"] == tasks[1]["id"]

    assert stranger.result("ListTasks")["tasks"] == stranger.result("ListTasks", contextId=context)["tasks"] == []
    for method in ("GetTask", "CancelTask", "SubscribeToTask", "tasks/get", "tasks/resubscribe"):
        assert stranger.error(method, id=first["id"]) == w.NOT_FOUND
    for place in ({"contextId": context}, {"taskId": first["id"]}):
        assert stranger.error("SendMessage", message=message("true", **place)) == w.NOT_FOUND
    assert stranger.error("CreateTaskPushNotificationConfig", taskId=first["id"], url=receiver.url) == w.NOT_FOUND
    assert viewer.error("SendMessage", message=message("true", contextId=context)) == w.INVALID

    config = member.result("CreateTaskPushNotificationConfig", taskId=first["id"], url=receiver.url)
    assert receiver.wait()[0].json["task"]["id"] == first["id"]
    named = {"taskId": first["id"], "id": config["id"]}
    assert member.result("ListTaskPushNotificationConfigs", taskId=first["id"])["configs"] == [config]
    assert viewer.error("GetTaskPushNotificationConfig", **named) == w.NOT_FOUND
    assert member.result("GetTaskPushNotificationConfig", **named) == config
    member.ask("DeleteTaskPushNotificationConfig", **named)
    assert member.error("GetTaskPushNotificationConfig", **named) == w.NOT_FOUND

    for task in tasks[:2]:
        member.result("CreateTaskPushNotificationConfig", taskId=task["id"], url=receiver.url)
    with psycopg.connect(stack.database_url, autocommit=True) as database:
        aged = "UPDATE gateway.push_configs SET ended_at = ended_at - interval '8 days' WHERE prompt = %s"
        database.execute(aged, [first["id"].partition("-")[2]])
    member.result("CreateTaskPushNotificationConfig", taskId=tasks[2]["id"], url=receiver.url)
    kept = [member.result("ListTaskPushNotificationConfigs", taskId=task["id"]).get("configs") for task in tasks]
    assert list(map(bool, kept)) == [False, True, True]


def test_a_receiver_that_answers_410_is_not_kept(wire, make_repository, receiver):
    receiver.statuses = [410]
    task = wire.send(message("true", make_repository()), taskPushNotificationConfig={"url": receiver.url})
    receiver.wait()
    wait_until(lambda: wire.result("tasks/pushNotificationConfig/list", id=task["id"]) == [])


def test_a_push_address_is_checked_before_anything_starts(stack, wire, make_repository, receiver):
    before = stack.api.get("/api/v1/sessions").json()["sessions"][:1]
    # Only 127.0.0.1 is listed.
    unlisted = {"url": receiver.url.replace("127.0.0.1", "127.0.0.2")}
    for config, reason in (
        (unlisted, "OFFSHIFT_CALLBACK_HOSTS"),
        ({"url": "file:///etc"}, "http://"),
        ({"url": receiver.url, "token": "a\r\nX-Forged: b"}, "token"),
    ):
        sent = {"message": message("true", make_repository()), "configuration": {"taskPushNotificationConfig": config}}
        assert reason in wire.ask("SendMessage", **sent)["error"]["message"]
    after = stack.api.get("/api/v1/sessions").json()["sessions"][:1]
    assert [each["session"] for each in after] == [each["session"] for each in before]


def test_a_task_outlives_its_connection_its_lease_and_the_gateway(make_stack, make_repository, receiver):
    stack = make_stack(separate=True, lease_seconds=1)
    wire = Wire(stack)
    frames = wire.frames("SendStreamingMessage", message=message("echo begun; sleep 600", make_repository()))
    task = next(frames)[1]["task"]
    next(frame for _, frame in frames if "begun" in json.dumps(frame))
    frames.close()
    config = {"url": receiver.url, "token": "ours", "authentication": {"schemes": ["Bearer"], "credentials": SECRET}}
    wire.result("tasks/pushNotificationConfig/set", taskId=task["id"], pushNotificationConfig=config)
    assert state(wire.send(message("true", contextId=task["contextId"]), returnImmediately=True)) == w.SUBMITTED

    stack.kill("sandboxes", signal.SIGSTOP)
    try:
        with psycopg.connect(stack.database_url, autocommit=True) as database:
            wait_until(lambda: database.execute("SELECT 1 FROM sessions.sessions WHERE missed_probes > 0").fetchone())
        assert state(wire.get(task)) == w.WORKING
    finally:
        stack.kill("sandboxes", signal.SIGCONT)

    receiver.statuses = [500] * 100
    assert state(wire.result("CancelTask", id=task["id"])) == w.CANCELED
    receiver.wait()
    stack.kill("gateway")
    receiver.statuses, tries = [], len(receiver.calls)
    first, *_, taken = receiver.wait(tries + 1)
    assert (taken.json["kind"], state(taken.json)) == ("task", "canceled")
    assert taken.headers["webhook-id"] == first.headers["webhook-id"]
    assert (taken.headers["x-a2a-notification-token"], taken.headers["authorization"]) == ("ours", f"Bearer {SECRET}")
    stack.wait_healthy()
    Webhook(stack.api.get("/api/v1/callback-secret").json()["secret"]).verify(taken.body, taken.headers)
    assert SECRET not in wire.heard
