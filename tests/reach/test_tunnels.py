"""Reaching into real sandboxes."""

import asyncio
import socket

import pytest

from offshift_chassis.tunnel import open_tunnel
from offshift_contracts.commands import StartSession
from offshift_contracts.events import Errand
from offshift_contracts.ids import new_id
from offshift_contracts.places import FindSandbox
from offshift_contracts.problems import Refusal
from offshift_supervisor import layout
from tests.harness import eventually
from tests.projects.team import add_project, done
from tests.reach.support import PORT, completed
from tests.sandboxes.support import kill_sandbox

HOME_PAGE = b"GET / HTTP/1.0\r\n\r\n"


async def exchange(bus, place, kind, request, most=-1):
    reader, writer = await asyncio.open_unix_connection(sock=await open_tunnel(bus, place, kind))
    try:
        writer.write(request)
        writer.write_eof()
        return await reader.read(most)
    finally:
        writer.close()


async def refusal_of(bus, place, kind):
    with pytest.raises(Refusal) as raised:
        await open_tunnel(bus, place, kind)
    return raised.value.code


async def test_the_app_is_reached_and_an_errand_on_saved_work_runs_the_changed_one(stack, join, repository):
    build = {".offshift/setup.sh": "cp app.py ~/built.py", ".offshift/start.sh": f"exec python3 ~/built.py {PORT}"}
    repository.commit(build)
    bus, project = await join(stack, "evaluations"), add_project(stack, repository)
    author = await completed(stack, stack.start(project, "sed -i s/hello/mended/ app.py", publish=False))
    place = await bus.ask(FindSandbox(session=author))
    pages = await asyncio.gather(*(exchange(bus, place, "app", HOME_PAGE) for _ in range(5)))
    assert all(page.endswith(b"<h1>hello</h1>") for page in pages)
    assert await exchange(bus, place, "app", b"GET /count HTTP/1.0\r\n\r\n" + bytes(3_000_000)) == b"3000000"
    assert await refusal_of(bus, place, "proxy") == "forbidden"

    asked = {"person": "admin", "session": new_id(), "prompt": new_id(), "text": "true", "target": project}
    await bus.ask(StartSession(**asked, agent="shell", publish=False, errand=Errand(name="verify", seed=author)))
    changed = await bus.ask(FindSandbox(session=await completed(stack, asked["session"])))
    assert (await exchange(bus, changed, "app", HOME_PAGE)).endswith(b"<h1>mended</h1>")

    reader, writer = await asyncio.open_unix_connection(sock=await open_tunnel(bus, place, "app"))
    kill_sandbox(place.sandbox)
    assert await reader.read() == b""
    writer.close()
    await eventually(lambda: stack.events(author, "sandbox_released"))
    assert await refusal_of(bus, place, "app") == "sandbox_not_ready"


async def test_the_browsers_proxy_and_a_host_that_restarts_or_is_full(make_stack, join, repository, resources):
    listeners = [resources.enter_context(socket.create_server((f"127.0.0.{last}", 0))) for last in (1, 2)]
    hosts_own, named = ("{}:{}".format(*listener.getsockname()) for listener in listeners)
    stack = make_stack(private_hosts=f"{hosts_own},{named}", allowed_hosts=hosts_own, max_sandboxes=2)
    bus, project = await join(stack, "browser"), add_project(stack, repository)
    by_hand = "setsid python3 app.py 8200 >/dev/null 2>&1 & until (: </dev/tcp/127.0.0.1/8200); do sleep 0.05; done"
    session = await completed(stack, stack.start(project, by_hand, publish=False))
    place = await bus.ask(FindSandbox(session=session))

    async def status(host):
        return (await exchange(bus, place, "proxy", f"CONNECT {host} HTTP/1.1\r\n\r\n".encode(), 12))[9:]

    for host in (f"localhost:{PORT}", "127.0.0.1:8200", f"[::1]:{PORT}"):
        assert b"hello" in await exchange(bus, place, "proxy", f"GET http://{host}/ HTTP/1.1\r\n\r\n".encode())
    assert b"hello" in await exchange(bus, place, "proxy", b"CONNECT localhost:8200 HTTP/1.1\r\n\r\n" + HOME_PAGE)
    assert await status(f"localhost:{layout.API_PORT}") == await status(named) == b"403"
    assert await status(hosts_own) == b"502"
    [refused] = await eventually(lambda: stack.events(session, "host_refused"))
    assert refused["data"]["host"] == named

    done(stack.api.patch(f"/api/v1/projects/{project}", json={"settings": {"boot": {"allowed_hosts": [named]}}}))
    assert await status(named) == b"200"

    stack.kill("services")
    stack.wait_healthy()
    assert b"hello" in await exchange(bus, place, "app", HOME_PAGE)

    unused = await completed(stack, stack.start(project, "true", publish=False))
    await completed(stack, stack.start(project, "true", publish=False))
    assert stack.events(unused, "sandbox_closed")
    assert not stack.events(session, "sandbox_closed")
