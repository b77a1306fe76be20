from tests.a2a.wire import Wire, artifacts, message
from tests.web.visiting import signed_in_client


def test_a_pull_request_is_a_tasks_artifact_and_a_link_on_its_page(bot_stack, host):
    hosted = host()
    task = Wire(bot_stack).send(message("echo a > a.txt", hosted.name))
    [pull] = hosted.pulls
    assert artifacts(task)["pull-request"] == pull.url
    with signed_in_client(bot_stack) as client:
        assert f'href="{pull.url}"' in client.get(f"/sessions/{task['contextId']}").text
