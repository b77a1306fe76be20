import asyncio
import socket
import ssl

import aiohttp
import pytest
from aiohttp import web
from pydantic import ValidationError

from offshift_chassis import addresses, git
from offshift_chassis.bots.calling import client
from offshift_contracts.access import ModelAccess
from offshift_sandboxes.agents.install import InstallFailed, install
from offshift_sandboxes.broker import Upstream
from offshift_sandboxes.company import CA_BUNDLE, CompanySettings
from tests.broker.company import ACCOUNT, PASSWORD, SERVER, SERVER_NAME, Authority, CompanyProxy
from tests.sandboxes.support import printed

KEY = "made-up-key-0123456789"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
async def proxy(resources):
    return await resources.enter_async_context(CompanyProxy())


@pytest.fixture
def seen():
    return []


@pytest.fixture
async def servers(resources, authority, seen):
    """The `host:port` of a server for each of http and https. They refuse a path that has `missing` in it."""

    async def handle(request):
        seen.append((request.method, request.path, request.headers, await request.content.read()))
        return web.Response(status=404 if "missing" in request.path else 200, text="")

    runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.01)
    await runner.setup()
    resources.push_async_callback(runner.cleanup)
    for context in (None, authority.server_context):
        await web.TCPSite(runner, SERVER, 0, ssl_context=context).start()
    return {scheme: f"{SERVER}:{port}" for scheme, (_, port) in zip(("http", "https"), runner.addresses, strict=True)}


@pytest.fixture
def changes():
    return {}


@pytest.fixture
async def upstream(resources, proxy, authority, changes, guest, servers, monkeypatch):
    async def no_name_server(host, port):
        raise addresses.HostNotFound(f"{host} could not be looked up")

    monkeypatch.setattr(addresses, "_look_up", no_name_server)
    guest.allowed |= set(servers.values())
    settings = {"proxy": proxy.url, "ca_file": authority.file} | changes
    if settings["proxy"] == "wrong password":
        settings["proxy"] = proxy.url.replace("builder", "stranger")
    return await resources.enter_async_context(Upstream([SERVER], CompanySettings(**settings)))


@pytest.fixture
def ask_model(inside, http, guest):
    async def ask(url):
        guest.model = ModelAccess(provider="anthropic", base_url=url, key=KEY)
        return await http.post(f"{inside.api}/model/v1/messages", json={})

    return ask


@pytest.fixture
def company_environment(monkeypatch, proxy, authority):
    monkeypatch.setenv("OFFSHIFT_PROXY", proxy.url)
    monkeypatch.setenv("OFFSHIFT_CA_FILE", str(authority.file))
    git.company_variables.cache_clear()
    yield
    git.company_variables.cache_clear()


async def test_a_sandboxs_tunnel_goes_through_the_proxy_and_trusts_the_bundle(inside, http, upstream, proxy, servers):
    trust = ssl.create_default_context(cafile=upstream.company.mounts()[CA_BUNDLE])
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT  # As curl and git: only Python 3.13 and later set it.
    reply = await http.get(f"https://{servers['https']}/", proxy=inside.proxy, ssl=trust)
    assert (reply.status, proxy.requests) == (200, [f"CONNECT {servers['https']}"])


async def test_a_plain_download_is_forwarded_and_an_upload_is_tunnelled(inside, http, proxy, servers, seen):
    url = f"http://{servers['http']}"
    assert (await http.get(f"{url}/a?b", proxy=inside.proxy)).status == 200
    assert (await http.get(f"{url}/missing", proxy=inside.proxy)).status == 404
    assert (await http.post(f"{url}/c", proxy=inside.proxy, data="body")).status == 200
    assert proxy.requests == [f"GET {url}/a?b", f"GET {url}/missing", f"CONNECT {servers['http']}"]
    assert seen[-1][3] == b"body"


async def test_nothing_but_one_clean_head_reaches_the_proxy_with_a_download(inside, servers, seen):
    head = f"PGET http://{servers['http']}/ HTTP/1.1\r\nRange: bytes=1-\r\nAccept: a\nX: b\r\nContent-Length: 4\r\n\r\n"
    reader, _ = await inside.open(f"{head}more".encode())
    assert (await reader.read()).startswith(b"HTTP/1.1 200")
    [(_, _, headers, body)] = seen
    assert (set(headers), body) == ({"Proxy-Authorization", "Host", "Connection", "Range"}, b"")


@pytest.mark.parametrize("changes", [{}, {"proxy": "wrong password"}])
@pytest.mark.parametrize("request_line", ["GET http://{}/", "CONNECT {}"])
async def test_the_proxys_refusal_is_named_without_its_page(inside, guest, changes, request_line):
    with socket.socket() as closed:
        closed.bind((SERVER, 0))
        guest.allowed.add(host := f"{SERVER}:{closed.getsockname()[1]}")
        reader, _ = await inside.open(f"P{request_line.format(host)} HTTP/1.1\r\n\r\n".encode())
        reply = (await reader.read()).decode()
    assert f"the company's proxy answered {407 if changes else 503}" in reply
    assert "Basic" not in reply


@pytest.mark.parametrize(
    ("name", "status"), [(SERVER_NAME, 200), ("wiki", 403), ("db.internal", 403), ("127.0.0.3", 403)]
)
async def test_address_rules_hold_behind_a_proxy_but_public_names_need_no_look_up(inside, guest, servers, name, status):
    guest.allowed.add(host := servers["http"].replace(SERVER, name))
    reader, _ = await inside.open(f"PCONNECT {host} HTTP/1.1\r\n\r\n".encode())
    assert (await reader.readline()).startswith(f"HTTP/1.1 {status}".encode())


@pytest.mark.parametrize("changes", [{"no_proxy": "127.0.0.0/30"}])
async def test_a_host_in_no_proxy_is_reached_directly(inside, http, proxy, servers, ask_model):
    assert (await http.get(f"http://{servers['http']}/", proxy=inside.proxy)).status == 200
    assert (await ask_model(f"https://{servers['https']}")).status == 200
    assert proxy.requests == []


def test_no_proxy_takes_domains_ports_and_networks():
    settings = CompanySettings(
        proxy="http://proxy.example:3128", no_proxy=".Corp.example, git.example:8443, 10.0.0.0/8"
    )
    direct = [("corp.example", 443), ("a.b.corp.example", 80), ("git.example", 8443), ("10.1.2.3", 1), ("::1", 1)]
    proxied = [("notcorp.example", 443), ("git.example", 443), ("11.1.2.3", 1)]
    assert [each for each in direct + proxied if settings.proxy_for(*each)] == proxied


async def test_a_mirror_is_reachable_at_a_private_address(servers):
    company = CompanySettings(python_mirror=f"http://{servers['http']}/simple", npm_mirror="https://NPM.example:443/")
    assert company.hosts() == (servers["http"], "npm.example")
    _, writer = await Upstream([], company).connect(SERVER, int(servers["http"].partition(":")[2]))
    writer.close()
    with pytest.raises(addresses.AddressRefused):
        await Upstream([], company).connect(SERVER, int(servers["https"].partition(":")[2]))


@pytest.mark.parametrize("changes", [{"anthropic_headers": {"Authorization": "Bearer {key}", "X-Team": "search"}}])
async def test_a_model_gateway_gets_its_headers_through_the_proxy(ask_model, proxy, servers, seen):
    assert (await ask_model(f"https://{servers['https']}")).status == 200
    [(_, _, headers, _)] = seen
    assert (headers["authorization"], headers["x-team"]) == (f"Bearer {KEY}", "search")
    assert not {"x-api-key", "proxy-authorization"} & set(map(str.lower, headers))
    assert proxy.requests == [f"CONNECT {servers['https']}"]


def test_one_providers_headers_never_go_to_the_other():
    company = CompanySettings(anthropic_headers={"x-gateway-token": "made-up"})
    access = ModelAccess(provider="openai", base_url="https://model.example", key=KEY)
    assert company.model_headers(access) == {"authorization": f"Bearer {KEY}"}


@pytest.mark.parametrize(
    ("changes", "scheme", "cause"),
    [
        ({"ca_file": None}, "https", "CERTIFICATE_VERIFY"),
        ({"proxy": "wrong password"}, "https", "407"),
        ({"proxy": "wrong password"}, "http", "407"),
    ],
)
async def test_a_model_out_of_reach_is_explained_without_the_proxys_password(ask_model, servers, scheme, cause):
    reply = await ask_model(f"{scheme}://{servers[scheme]}")
    words = await reply.text()
    assert reply.status == 502
    assert cause in words
    assert not any(part in words for part in ("stranger", "Basic"))


@pytest.mark.parametrize("changes", [{"proxy": "wrong password"}])
async def test_a_bot_hears_of_the_proxys_refusal_without_its_password(upstream, servers):
    async with client(upstream.company, url := f"https://{servers['https']}") as api:
        with pytest.raises(aiohttp.ClientError, match=r"^the company's proxy answered 407$"):
            await api.get(url)


@pytest.mark.usefixtures("company_environment")
async def test_git_on_the_host_uses_the_proxy_and_the_authority(proxy, servers, seen):
    await git.git(None, "ls-remote", f"https://{servers['https']}/app.git")
    assert seen[0][1] == "/app.git/info/refs"
    assert set(proxy.requests) == {f"CONNECT {servers['https']}"}


@pytest.mark.usefixtures("company_environment")
@pytest.mark.parametrize(("agent", "package"), [("claude", "claude-agent-sdk"), ("opencode", "opencode-linux")])
async def test_the_installer_asks_the_mirror_through_the_proxy(
    proxy, servers, seen, monkeypatch, tmp_path, agent, package
):
    mirror = servers["https"].replace(SERVER, SERVER_NAME)
    for name in ("OFFSHIFT_PYTHON_MIRROR", "OFFSHIFT_NPM_MIRROR"):
        monkeypatch.setenv(name, f"https://{mirror}/missing/")
    with pytest.raises(InstallFailed):
        await install(agent, tmp_path / "agents")
    assert any(path.startswith(f"/missing/{package}") for _, path, _, _ in seen)
    assert set(proxy.requests) == {f"CONNECT {mirror}"}


async def test_the_bundle_has_the_systems_authorities_and_no_key_or_password(authority, proxy):
    saved = b"\xef\xbb\xbf" + (authority.file.read_bytes() + authority.key).replace(b"\n", b"\r\n")
    authority.file.write_bytes(saved)
    plain, company = CompanySettings(), CompanySettings(ca_file=authority.file, proxy=proxy.url)
    system, both = (len(each.tls_context().get_ca_certs()) for each in (plain, company))
    assert 10 < system == both - 1
    assert plain.environment()["NODE_EXTRA_CA_CERTS"] in plain.mounts()
    shown = company.mounts()[CA_BUNDLE].read_text() + repr(company.environment()) + repr(company)
    assert not any(secret in shown for secret in ("PRIVATE KEY", "builder", PASSWORD, ACCOUNT))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("python_mirror", "https://me:hidden@mirror.example/simple", "no credential"),
        ("npm_mirror", "mirror.example", "https://"),
        ("proxy", "socks5://me:hidden@proxy.example", "http://host:port"),
        ("proxy", "http://me:hidden/word@proxy.example", "http://host:port"),
        ("ca_file", __file__, "no certificate"),
        ("ca_file", "/no/such/file", "No such file"),
        ("openai_headers", {"a": "hidden\r\nc: d"}, "pattern"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(name, value, cause):
    with pytest.raises(ValidationError, match=cause) as refusal:
        CompanySettings(**{name: value})
    assert "hidden" not in str(refusal.value)


async def test_programs_in_a_real_sandbox_reach_the_mirror_through_the_proxy(
    make_stack, make_repository, proxy, authority, servers, seen
):
    mirror = f"https://{servers['https']}/missing"
    settings = {"proxy": proxy.url, "ca_file": authority.file, "python_mirror": mirror}
    setup = f"#!/bin/sh\ngit ls-remote https://{servers['https']}/setup.git\n"
    prompt = "python3 -m venv /tmp/env; /tmp/env/bin/pip download --retries 0 sample; env"

    def run():
        stack = make_stack(**settings)
        session = stack.start(make_repository({".offshift/setup.sh": setup}), prompt)
        assert stack.wait(session)["outcome"] == "completed"
        return printed(stack, session)

    output = await asyncio.to_thread(run)
    assert {"/setup.git/info/refs", "/missing/sample/"} <= {path for _, path, _, _ in seen}
    assert set(proxy.requests) == {f"CONNECT {servers['https']}"}
    assert mirror in output
    assert "builder" not in output
