"""What a host does for the sessions that mend a boot."""

import asyncio
import os

from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_contracts.commands import StartSession
from offshift_contracts.events import Errand
from offshift_contracts.ids import new_id
from tests.harness import wait_until
from tests.repair.project import Project
from tests.sandboxes.support import ask_proxy, directories, printed


def run_errand(stack, target, script, **errand):
    request = StartSession(
        person="admin",
        session=new_id(),
        prompt=new_id(),
        text=script,
        target=str(target),
        agent="shell",
        publish=False,
        errand=Errand(name="test", **errand),
    )

    async def send():
        async with connected("projects", Settings(nats_url=stack.nats_url)) as service:
            await service.bus.ask(request)

    asyncio.run(send())
    assert stack.wait(request.session)["outcome"] == "completed"
    return printed(stack, request.session)


def test_steps_that_an_agent_wrote_have_its_host_rules_until_they_are_accepted(make_stack, make_repository, receiver):
    host = receiver.url.split("/")[2]
    stack = make_stack(private_hosts=host, idle_seconds=0.1)
    repository = make_repository({"steps": ask_proxy(host)})
    author = stack.start(repository, "mkdir .offshift; cp steps .offshift/setup.sh", publish=False)
    stack.wait(author)
    wait_until(lambda: not directories(stack))
    stack.send(author, "true")
    stack.wait(author)

    assert printed(stack, author) == "403\n"
    assert run_errand(stack, repository, "true", seed=author) == "403\n"
    assert run_errand(stack, repository, "true", seed=author, accepted=True) == "200\n"


def test_a_failed_boots_checkout_is_kept_for_one_repair_and_else_reaped(make_stack, make_repository):
    stack = make_stack(sweep_seconds=0.2)
    repository = make_repository({".offshift/setup.sh": "echo 'half done' > ~/progress; exit 1"})
    Project(stack, repository, "app")
    mended, forgotten = (stack.start("app", "true") for _ in range(2))
    assert stack.wait(mended)["error_code"] == stack.wait(forgotten)["error_code"] == "setup_failed"

    look = "cat ~/progress || echo fresh"
    assert run_errand(stack, "app", look, steps=False, checkout_of=mended) == "half done\n"
    assert run_errand(stack, "app", look, steps=False, checkout_of=mended).endswith("fresh\n")

    kept = stack.home / "sandboxes/kept" / forgotten
    assert (kept / "layer/home/progress").exists()
    os.utime(kept, (0, 0))
    wait_until(lambda: not kept.exists())
