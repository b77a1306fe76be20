from contextlib import ExitStack
from subprocess import DEVNULL

import httpx
import psycopg
import pytest
from playwright.async_api import expect

from offshift_cli.stack.ports import reserve_port
from offshift_cli.stack.probes import is_healthy
from offshift_contracts.problems import Refusal
from offshift_gateway.web.site import Site, own_path
from tests.harness import wait_until
from tests.projects.team import Person, done
from tests.web.axe import assert_accessible
from tests.web.visiting import sign_in_link, signed_in_client


async def test_a_link_signs_in_once_and_only_when_its_button_is_pressed(stack, visit):
    link = stack.cli("open", check=True).stdout.strip()
    code = link.partition("#")[2]
    preview, page = await visit.signed_out(stack), await visit.signed_out(stack)
    await preview.goto(link)
    await assert_accessible(preview)

    await page.goto("/sessions/new")
    await expect(page.get_by_text("offshift open")).to_be_visible()
    await page.goto(link)
    await expect(page.get_by_role("button", name="Sign in")).to_be_focused()
    assert code not in page.url
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    [cookie] = await page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["domain"]) == (True, "Lax", "127.0.0.1")

    await preview.get_by_role("button", name="Sign in").click()
    await expect(preview.get_by_role("alert")).to_contain_text("has been used or has expired")

    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("status")).to_have_text("You are signed out.")
    kept = httpx.get(stack.url, cookies={cookie["name"]: cookie["value"]}, trust_env=False)
    assert kept.headers["location"] == "/sign-in"
    assert not any(code in text or cookie["value"] in text for text in stack.logs().values())


def test_a_link_expires(stack):
    person = Person(stack)
    code = sign_in_link(stack, person).partition("#")[2]
    with psycopg.connect(stack.database_url) as database:
        aged = "UPDATE projects.sign_ins SET ends_at = ends_at - interval '10 minutes' WHERE person = %s"
        database.execute(aged, [person.name])
    assert "has expired" in stack.api.post("/sign-in", data={"code": code}, headers={"Origin": stack.url}).text


@pytest.mark.parametrize("taken", ["/users/{0.name}", "/users/{0.name}/tokens/{0.token_id}"])
def test_a_sign_in_ends_with_its_person_or_token(stack, taken):
    person = Person(stack)
    with signed_in_client(stack, person) as client:
        assert client.get("/").status_code == 200
        done(stack.api.delete("/api/v1" + taken.format(person)))
        assert client.get("/").headers["location"] == "/sign-in"


def test_a_cookie_opens_only_our_own_pages_from_our_own_origin(stack):
    port = stack.url.rpartition(":")[2]
    with signed_in_client(stack) as client:
        assert client.get("/api/v1/sessions").status_code == 401
        assert stack.api.get("/").status_code == 303
        assert client.get("/", headers={"Host": f"other.example:{port}"}).status_code == 421
        for origin in (f"http://app.localhost:{port}", "http://127.0.0.1:1", "null", ""):
            assert client.post("/sign-out", headers={"Origin": origin}).status_code == 403
        for path, status in (("/", 200), ("/absent", 404), ("/sessions/NOT-AN-ID", 404)):
            response = client.get(path)
            policy = response.headers["content-security-policy"]
            assert (response.status_code, "default-src 'none'" in policy, "unsafe" in policy) == (status, True, False)


def test_behind_tls_the_cookie_is_secure_and_any_replica_takes_it(stack):
    public = "https://offshift.example"
    with ExitStack() as held:
        port = reserve_port("127.0.0.1", 0, held)
        own = {"NATS_URL": stack.nats_url, "DATABASE_URL": stack.database_url, "PORT": port, "PUBLIC_URL": f"{public}/"}
        environment = {f"OFFSHIFT_{name}": str(value) for name, value in own.items()}
        replica = held.enter_context(stack.popen("serve", "gateway", env=environment, stderr=DEVNULL))
        held.callback(replica.terminate)
        wait_until(lambda: is_healthy(f"http://127.0.0.1:{port}"))
        headers = {"Host": "offshift.example", "Origin": public}
        form = {"code": sign_in_link(stack).partition("#")[2], "next": "//other.example"}
        sent = httpx.post(f"http://127.0.0.1:{port}/sign-in", data=form, headers=headers, trust_env=False, timeout=60)
        link = stack.api.post(f"http://127.0.0.1:{port}/api/v1/sign-in-links").json()["url"]
    assert link.startswith(f"{public}/sign-in#")
    cookie, *attributes = sent.headers["set-cookie"].split("; ")
    assert (cookie.startswith("__Host-"), sent.headers["location"]) == (True, "/")
    assert {"Secure", "HttpOnly", "Path=/"} <= set(attributes)
    here = {f"offshift-sign-in-{stack.url.rpartition(':')[2]}": cookie.partition("=")[2]}
    assert httpx.get(stack.url, cookies=here, trust_env=False, timeout=60).status_code == 200


@pytest.mark.parametrize("host", ["", "a.localhost:7420", "offshift.example:444", "x.offshift.example", "[", "a:b"])
def test_other_hosts_are_refused(host):
    with pytest.raises(Refusal):
        Site.at(host, "https://offshift.example")


@pytest.mark.parametrize("host", ["localhost:7420", "127.0.0.1:7420", "[::1]:7420", "192.0.2.7"])
def test_an_address_is_its_own_origin(host):
    assert str(Site.at(host, "").origin) == f"http://{host}"


@pytest.mark.parametrize("path", ["//a.example", "/\\a.example", "/\t/a.example", "https://a.example", ""])
def test_signing_in_leads_to_no_other_site(path):
    assert own_path(path) == "/"


def test_up_prints_a_link(stack):
    code = stack.cli("up", "--detach", check=True).stdout.partition(f"{stack.url}/sign-in#")[2].strip()
    assert (
        httpx.post(
            f"{stack.url}/sign-in", data={"code": code}, headers={"Origin": stack.url}, trust_env=False
        ).status_code
        == 303
    )
