"""JetStream loses everything, and PostgreSQL nothing."""

import asyncio
import shutil

import nats
import pytest

from tests.backup.work import HeldPushes, answers, running
from tests.harness import wait_until
from tests.harness.stories import outcomes


def wipe_while_down(stack):
    stack.down()
    shutil.rmtree(stack.home / "nats")
    stack.up()


def wipe_while_running(stack):
    (stack.home / "nats").rename(stack.home / "nats-lost")
    shutil.rmtree(stack.home / "nats-lost")


def delete_the_streams(stack):
    async def delete():
        async with await nats.connect(stack.nats_url) as connection:
            for stream in await connection.jetstream().streams_info():
                await connection.jetstream().delete_stream(stream.config.name)

    asyncio.run(delete())


@pytest.mark.parametrize("lose", [wipe_while_down, wipe_while_running, delete_the_streams])
def test_every_accepted_prompt_is_answered_once(make_stack, make_repository, receiver, lose):
    stack, repository, slow = make_stack(max_sandboxes=1), make_repository(), make_repository()
    pushes, told = HeldPushes(slow), {"callback_url": receiver.url}
    delivered = stack.start(repository, "echo delivered", **told)
    receiver.wait()
    receiver.statuses += [503] * 2
    publishing = stack.start(slow, "echo pushed > late.txt", **told)
    pushes.wait_for_one()
    refused = stack.start(repository, "echo refused", **told)
    receiver.wait(2)
    busy = running(stack, repository, **told)
    stack.send(busy, "echo queued", **told)
    waiting_for_room = stack.start(repository, "echo waited", **told)

    lose(stack)
    late = stack.start(repository, "echo late", **told)
    pushes.let_go()
    stack.api.post(f"/api/v1/sessions/{busy}/prompts/{stack.show(busy)['prompts'][0]['prompt']}/stop")

    for session in (delivered, publishing, refused, waiting_for_room, late):
        assert outcomes(stack.wait(session)) == ["completed"]
    # `down` ends the sandbox, and with it the prompt that is queued there.
    assert outcomes(stack.wait(busy))[1] == ("failed" if lose is wipe_while_down else "completed")
    expected = {delivered: 1, publishing: 1, refused: 1, waiting_for_room: 1, late: 1, busy: 2}
    wait_until(lambda: {session: len(answers(receiver, session)) for session in expected} == expected)
    wait_until(lambda: len(receiver.calls) >= sum(expected.values()) + 2)
    assert [call.json["data"]["session"] for call in receiver.calls].count(delivered) == 1
    assert slow.read(stack.show(publishing)["branch"], "late.txt") == "pushed\n"
