"""Previews of real sandboxes, through the gateway, and through two replicas with a team's domain."""

import asyncio
import json
import socket
from types import SimpleNamespace

import aiohttp
import pytest
import uvicorn
from playwright.async_api import async_playwright
from starlette.responses import PlainTextResponse
from yarl import URL

from offshift_browser.settings import BrowserSettings
from offshift_contracts.access import Authenticate
from offshift_gateway.preview import passes
from offshift_gateway.preview.forwarding import MESSAGE_BYTES
from offshift_gateway.preview.serving import Previews
from offshift_gateway.settings import GatewaySettings
from tests.projects.team import Person, add_project, done
from tests.reach.support import PORT, completed
from tests.web.visiting import signed_in_client

ECHO = """() => new Promise(done => {
  const socket = new WebSocket(`ws://${location.host}/socket`, "reload")
  socket.onopen = () => socket.send("grün")
  socket.onmessage = message => done([socket.protocol, message.data])
  socket.onclose = () => done("closed")
})"""


@pytest.fixture
def make_replica(stack, join, resources):
    async def make(domain):
        bus = await join(stack, "gateway")

        async def identify(token):
            return (await bus.ask(Authenticate(token=token))).id

        previews, listener = Previews(bus, "a key", domain, identify), socket.create_server(("127.0.0.1", 0))
        resources.push_async_callback(previews.close)
        config = uvicorn.Config(previews.around(PlainTextResponse("offshift")), lifespan="off", log_config=None)
        config.load()
        server = uvicorn.Server(config)
        server.lifespan = config.lifespan_class(config)
        await server.startup([listener])
        resources.push_async_callback(server.shutdown)
        return SimpleNamespace(previews=previews, url=f"http://127.0.0.1:{listener.getsockname()[1]}")

    return make


@pytest.mark.parametrize(
    ("own", "shared", "apart"),
    [
        ("offshift.team.example", "previews.team.example", "team-previews.example"),
        ("team.example", "TEAM.example", "localhost"),
        ("offshift.team.co.uk", "team.co.uk", "previews.co.uk"),
    ],
)
def test_previews_may_not_share_offshifts_registered_domain(own, shared, apart):
    assert GatewaySettings(public_url=f"https://{own}", preview_domain=apart).preview_domain == apart
    with pytest.raises(ValueError, match="register another domain"):
        GatewaySettings(public_url=f"https://{own}", preview_domain=shared)


async def test_a_member_uses_the_app_until_their_right_is_taken(
    stack, repository, make_replica, resources, monkeypatch
):
    project = add_project(stack, repository)
    session = await completed(stack, stack.start(project, "true", publish=False))
    member, stranger = Person(stack, **{project: "viewer"}), Person(stack)
    first, second = await make_replica("apps.example"), await make_replica("apps.example")
    http = await resources.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))
    host = f"preview-{session}.apps.example"
    assert (await make_replica("localhost")).previews.entry_url(
        member.token, session, "https://offshift.example"
    ) is None

    def call(path, method="GET", data=None, **headers):
        url = URL(second.url + path, encoded=True)
        return http.request(method, url, data=data, headers={"Host": host} | headers, allow_redirects=False)

    def enter(person, session=session):
        return call(URL(first.previews.entry_url(person.token, session, "https://offshift.example")).raw_path_qs)

    entered = await enter(member)
    cookie, *attributes = entered.headers["Set-Cookie"].split("; ")
    assert (entered.status, sorted(attributes)) == (303, ["HttpOnly", "Path=/", "SameSite=lax", "Secure"])
    seen = await call("//a%2Fb/../c?d=%20", Cookie=f"a=1; {cookie}; b=2", Origin=f"https://{host}")
    seen = json.loads(await seen.read())
    assert (seen["path"], seen["cookie"]) == ("/a%2Fb/../c?d=%20", "a=1; b=2")
    assert (seen["host"], seen["origin"]) == (f"localhost:{PORT}", f"http://localhost:{PORT}")
    upload = bytes(range(256)) * 4000
    assert await (await call("/", "POST", upload, Cookie=cookie)).read() == upload
    away = await call("/away", Cookie=cookie)
    assert (away.headers["Location"], away.headers.getall("Set-Cookie")) == (
        f"https://{host}/there",
        ["mine=1; Path=/"],
    )

    assert (await call("/")).status == (await enter(member, "another")).status == 401
    assert (await call("/", Cookie=cookie, Host="preview-another.apps.example")).status == 401
    assert (await call("/", "POST", b"1", Cookie=cookie, Origin="https://preview-another.apps.example")).status == 403
    assert (await call("/", Cookie=(await enter(stranger)).headers["Set-Cookie"].split(";")[0])).status == 404
    monkeypatch.setitem(passes.SECONDS, "link", 0)
    assert (await enter(member)).status == 401

    stream = await call("/stream", Cookie=cookie)
    assert await stream.content.readexactly(5) == b"first"
    sent = {"Host": host, "Cookie": cookie}
    talk = await http.ws_connect(f"{second.url}/socket", headers=sent, protocols=["reload"])
    await talk.send_bytes(b"\xff")
    assert await talk.receive_bytes() == b"\xff"
    large = await http.ws_connect(f"{second.url}/socket", headers=sent, protocols=["reload"], max_msg_size=0)
    await large.send_str(str(MESSAGE_BYTES))
    assert len(await large.receive_bytes()) == MESSAGE_BYTES
    await large.send_str(str(MESSAGE_BYTES + 1))
    assert ([message async for message in large], large.close_code) == ([], aiohttp.WSCloseCode.MESSAGE_TOO_BIG)
    done(stack.api.delete(f"/api/v1/projects/{project}/members/{member.name}"))
    with pytest.raises(aiohttp.ClientPayloadError):
        await stream.read()
    assert [message async for message in talk] == []
    assert (await call("/", Cookie=cookie)).status == 404


async def test_in_chromium_two_apps_and_offshift_share_nothing(stack, repository, resources):
    sessions = [stack.start(repository, "true", publish=False) for _ in range(2)]
    playwright = await resources.enter_async_context(async_playwright())
    browser = await playwright.chromium.launch(
        executable_path=BrowserSettings().find_chromium(), args=["--no-proxy-server"]
    )
    resources.push_async_callback(browser.close)
    await asyncio.gather(*(completed(stack, session) for session in sessions))
    page, own = await browser.new_page(), stack.url.replace("127.0.0.1", "localhost")
    with signed_in_client(stack) as client:
        await page.context.add_cookies(
            [{"name": n, "value": v, "url": own, "httpOnly": True} for n, v in client.cookies.items()]
        )

    async def open_from_offshift(session):
        await page.goto(own)
        assert await page.evaluate("document.cookie") == ""
        await page.evaluate("url => { location = url }", f"/sessions/{session}/preview")
        await page.wait_for_selector("h1:text-is('hello')")
        assert await page.evaluate("[document.cookie, localStorage.length]") == ["", 0]

    await open_from_offshift(sessions[0])
    first = page.url
    assert await page.evaluate(ECHO) == ["reload", "grün"]
    await page.evaluate("localStorage.a = 1; document.cookie = 'wide=1; domain=localhost'; fetch('/away')")
    assert await page.evaluate("document.cookie") == "mine=1"
    await open_from_offshift(sessions[1])
    assert await page.evaluate(ECHO.replace("${location.host}", URL(first).authority)) == "closed"
