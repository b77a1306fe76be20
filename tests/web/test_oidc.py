import re

import httpx
import pytest
from playwright.async_api import expect

from offshift_gateway.web.oidc import accounts_of
from tests.harness import Stack
from tests.projects.team import Person, done
from tests.web.axe import assert_accessible
from tests.web.provider import CLIENT, SECRET, Provider, new_key


@pytest.fixture(scope="module")
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def stack(tmp_path_factory, provider):
    settings = {"oidc_issuer": provider.issuer, "oidc_client_id": CLIENT, "oidc_client_secret": SECRET}
    with Stack(tmp_path_factory.mktemp("stack"), **settings) as stack:
        provider.redirect_uri = f"{stack.url}/sign-in/oidc/callback"
        yield stack


@pytest.fixture
def person(stack, provider):
    """Linked by the email that the provider vouches for."""
    person = Person(stack)
    email = f"{person.name}@team.example"
    done(stack.api.put(f"/api/v1/users/{person.name}/identities/oidc/{email}"))
    provider.claims = {"sub": person.name, "email": email.upper(), "email_verified": True}
    provider.signing = (provider.key, "RS256")
    return person


@pytest.fixture
def client(stack):
    with httpx.Client(base_url=stack.url, follow_redirects=True, trust_env=False, timeout=60) as client:
        yield client


async def test_a_linked_person_signs_in_and_lands_where_they_were_going(stack, person, visit):
    page = await visit.signed_out(stack)
    await page.goto("/sessions/new?project=a%26b")
    await assert_accessible(page)
    await page.get_by_role("link", name="Sign in with your organization").click()
    await expect(page.get_by_text("No project to work in")).to_be_visible()
    await expect(page.get_by_role("banner")).to_contain_text(person.name)
    assert page.url == f"{stack.url}/sessions/new?project=a%26b"

    done(stack.api.delete(f"/api/v1/users/{person.name}/identities/oidc/{person.name}@team.example"))
    await page.reload()
    await expect(page.get_by_role("heading", name="Sign in to offshift")).to_be_visible()


def test_an_email_that_is_not_verified_is_nobodys_but_its_subject_can_be_linked(stack, provider, person, client):
    provider.claims["email_verified"] = False
    refused = client.get("/sign-in/oidc")
    assert refused.status_code == 403
    [account] = re.findall(r"offshift user link NAME oidc (sub-\w+)", refused.text)
    stack.cli("user", "link", person.name, "oidc", account, check=True)
    assert person.name in client.get("/sign-in/oidc").text


def test_an_id_token_that_is_not_for_this_attempt_signs_nobody_in(provider, person, client):
    claims, signing = provider.claims, provider.signing
    wrong = [{"iss": "https://other.example"}, {"aud": "other"}, {"aud": [CLIENT, "other"], "azp": "other"}]
    wrong += [{"nonce": "other"}, {"nonce": None}, {"exp": 1}, {"exp": None}, {"sub": None}]
    cases = [(change, signing) for change in wrong]
    cases += [({}, other) for other in ((new_key(), "RS256"), (None, "none"), (SECRET * 2, "HS256"))]
    for change, provider.signing in cases:
        provider.claims = claims | change
        refused = client.get("/sign-in/oidc")
        assert (refused.status_code, "ID token is not valid" in refused.text) == (403, True), (change, provider.signing)
        assert client.get("/").url.path == "/sign-in"


def test_only_the_browser_that_began_a_sign_in_can_finish_it(stack, person, client):
    there = client.get("/sign-in/oidc", follow_redirects=False).headers["location"]
    back = client.get(there, follow_redirects=False).headers["location"]
    with httpx.Client(base_url=stack.url, trust_env=False) as other:
        assert other.get(back).status_code == 403
        other.get("/sign-in/oidc")
        assert other.get(back).status_code == 403
    assert person.name in client.get(back).text


def test_subjects_that_differ_by_case_or_issuer_are_different_accounts():
    claims = [{"iss": issuer, "sub": subject} for issuer in ("one", "two") for subject in ("ab", "aB")]
    assert len({accounts_of(each) for each in claims}) == 4


@pytest.mark.parametrize("email", ["sub-1234", "\N{KELVIN SIGN}@team.example", "a b@team.example", ""])
def test_only_a_plain_address_counts_as_an_email(email):
    assert len(accounts_of({"iss": "one", "sub": "a", "email": email, "email_verified": True})) == 1
