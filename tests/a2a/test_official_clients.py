"""Each client completes a task, answers a question, resubscribes and cancels."""

import json
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from google.protobuf.json_format import ParseDict
from platformdirs import user_cache_path

from offshift_cli.demo.script import Say
from tests.a2a import wire as w
from tests.harness import clean_environment
from tests.harness.stories import asking

JAVASCRIPT_SDK = "1.3.0"
EXPECTED = {
    "asked": [w.ASKING, "Go on? (yes or no)"],
    "ended": [w.COMPLETED, "Done."],
    "cancelled": w.CANCELED,
    "resubscribed": w.CANCELED,
}


@pytest.fixture
def script(model):
    return model.script(*asking({"name": "sure", "kind": "confirm", "text": "Go on?"}), Say("Done."))


def request(*content, configuration=None, **fields):
    sent = {"message": w.message(*content, **fields), "configuration": configuration}
    return ParseDict(sent, types.SendMessageRequest())


def state(task):
    return types.TaskState.Name(task.status.state)


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_the_python_client(stack, make_repository, script, version):
    target, seen, methods = make_repository(), {}, set()

    async def note(sent):
        methods.update([json.loads(sent.content)["method"]] if sent.content else [])

    headers = {"Authorization": f"Bearer {stack.token}"}
    async with httpx.AsyncClient(headers=headers, timeout=60, trust_env=False, event_hooks={"request": [note]}) as http:
        card = await A2ACardResolver(http, stack.url).get_agent_card()
        [interface] = [each for each in card.supported_interfaces if each.protocol_version == version]
        card.ClearField("supported_interfaces")
        card.supported_interfaces.append(interface)
        client, plain = (
            ClientFactory(ClientConfig(httpx_client=http, streaming=s)).create(card) for s in (True, False)
        )

        asked = [event async for event in client.send_message(request(script, target, "claude"))][-1].status_update
        seen["asked"] = [state(asked), asked.status.message.parts[0].text]
        [ended] = [event.task async for event in plain.send_message(request("yes", taskId=asked.task_id))]
        seen["ended"] = [state(ended), ended.artifacts[0].parts[0].text]
        assert await client.get_task(types.GetTaskRequest(id=ended.id)) == ended

        long = request("sleep 600", target, configuration={"returnImmediately": True})
        [task] = [event.task async for event in plain.send_message(long)]
        async for event in client.subscribe(types.SubscribeToTaskRequest(id=task.id)):
            if event.HasField("task"):
                seen["cancelled"] = state(await client.cancel_task(types.CancelTaskRequest(id=task.id)))
            seen["resubscribed"] = state(event.status_update)
    assert seen == EXPECTED
    assert ("tasks/resubscribe" in methods) == (version == "0.3")


def javascript_sdk():
    cache = user_cache_path("offshift", ensure_exists=True)
    if not (directory := cache / f"a2a-js-{JAVASCRIPT_SDK}").exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            options = ["--prefix", draft := Path(scratch, "draft"), "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *options, f"@a2a-js/sdk@{JAVASCRIPT_SDK}"], check=True)
            # Another run may have been first.
            with suppress(OSError):
                draft.rename(directory)
    return directory


def test_the_javascript_client(stack, make_repository, script):
    story = {"url": stack.url, "token": stack.token, "target": str(make_repository()), "script": script}
    run = subprocess.run(
        ["node", "--input-type=module"],
        input=Path(__file__).with_name("client.mjs").read_text(),
        cwd=javascript_sdk(),
        env=clean_environment() | {"STORY": json.dumps(story)},
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == EXPECTED
