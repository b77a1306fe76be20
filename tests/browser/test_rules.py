"""What needs no browser."""

import hashlib
import os
import socket

import pytest
from pydantic import ValidationError

from offshift_browser import catalog
from offshift_browser.masks import Masks
from offshift_browser.running.proxy import owner_of_peer
from offshift_browser.running.site import Site
from offshift_contracts.accounts import BrowserAccess
from offshift_contracts.steps import Step


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ({"do": "click"}, "needs an element"),
        ({"do": "click", "text": "a", "css": "b"}, "in one way"),
        ({"do": "click", "name": "Send"}, "goes with `role`"),
        ({"do": "expect_text", "text": "Total"}, "needs a value"),
        ({"do": "expect_text", "value": " "}, "needs a value"),
        ({"do": "expect_text", "value": "Total", "lable": "Cart"}, "lable"),
        ({"do": "wait", "value": 31}, "0 to 30"),
        ({"do": "wait", "value": "nan"}, "0 to 30"),
        ({"do": "wait", "value": "soon"}, "0 to 30"),
    ],
)
def test_a_step_that_could_mean_something_else_is_refused(step, why):
    with pytest.raises(ValidationError, match=why):
        Step(**step)


@pytest.mark.parametrize(
    "url",
    ["http://localhost:80001/", "http://localhost:8000@a.example/", "http://localhost:8000.example/", "about:blank"],
)
def test_an_address_that_only_looks_like_the_apps_is_not_its_own(url):
    assert not Site(8000).owns(url)


@pytest.mark.parametrize(
    ("expected", "holds"),
    [("/a b", True), ("/a b?c=1", True), ("/a%20b?c=1#d", True), ("/a b?c=2", False), ("/a", False), ("/", False)],
)
def test_a_path_alone_matches_any_query(expected, holds):
    assert Site(8000).matches("http://localhost:8000/a%20b?c=1#d", expected) == holds


def test_ordinary_values_are_not_masked():
    masks = Masks()
    stored = [{"name": "user", "value": '{"id": "0b9f6c1e-7d52-4e0a-9a37-5d1c2f8e4b60", "token": "' + "t" * 40 + '"}'}]
    cookies = [{"name": "n", "value": value, "domain": "localhost"} for value in ("dark", "c" * 16)]
    state = {"cookies": cookies, "origins": [{"origin": "http://localhost:8000", "localStorage": stored}]}
    masks.learn(BrowserAccess(password="admin", state=state, masks=["two  words"]))
    plain = "/admin/ dark /users/0b9f6c1e-7d52-4e0a-9a37-5d1c2f8e4b60"
    assert masks.scrub(f"{plain} {'t' * 40} {'c' * 16} two words") == f"{plain} [redacted] [redacted] [redacted]"


def test_each_tool_has_a_flat_schema_and_a_description():
    tools = catalog.tools_of(["core", "testing", "vision", "pdf"])
    assert [tool.name for tool in tools] == list(catalog.CALLS)
    assert all(
        tool.description and all("type" in each for each in tool.input_schema["properties"].values()) for tool in tools
    )


def test_the_proxy_knows_which_user_connects():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()):
            accepted, _ = listener.accept()
            assert owner_of_peer(accepted) == os.geteuid()
        with accepted:
            assert owner_of_peer(accepted) is None


def test_a_cookie_that_is_renewed_with_each_answer_is_masked_and_not_remembered_for_ever():
    masks, cookies = Masks(), [hashlib.sha512(bytes([number])).hexdigest() for number in range(256)]
    for cookie in cookies:
        masks.learn_cookies([cookie, "the-same-all-along"])
        assert masks.are_in(cookie)
    assert [masks.are_in(each) for each in (cookies[0], cookies[-100], "the-same-all-along")] == [False, True, True]
