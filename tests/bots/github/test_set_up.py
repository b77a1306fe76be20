import json
from importlib.resources import files
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from pydantic import ValidationError

from offshift_chassis.bots.settings import Misconfigured
from offshift_chassis.github.settings import GitHubSettings
from offshift_github.checkup import check
from offshift_github.inbound import verify
from tests.bots.github.driver import Driver


@pytest.fixture(scope="module")
def alone():
    with Driver({}) as driver:
        yield driver
    assert not driver.stand_in.violations


@pytest.fixture
def configured(alone, monkeypatch):
    for name, value in alone.settings().items():
        monkeypatch.setenv(f"OFFSHIFT_{name.upper()}", str(value))
    return alone.stand_in


async def test_the_doctor_names_what_is_wrong(configured, monkeypatch):
    assert await check() == "@offshift-test, installations: 1"
    monkeypatch.setattr(configured, "deliveries", [{"status_code": 401}])
    with pytest.raises(Misconfigured, match="WEBHOOK_SECRET is not the App's"):
        await check()
    monkeypatch.setitem(configured.permissions, "contents", "read")
    monkeypatch.setattr(configured, "events", configured.events[1:])
    with pytest.raises(Misconfigured, match="lacks the permission contents: write, the event issues;"):
        await check()
    monkeypatch.setenv("OFFSHIFT_GITHUB_APP_ID", "1")
    with pytest.raises(Misconfigured, match=r"401.*check OFFSHIFT_GITHUB_APP_ID"):
        await check()


def test_the_key_is_read_as_people_save_it(alone, tmp_path):
    key, path = alone.settings()["github_private_key"], tmp_path / "app.pem"
    path.write_bytes(b"\xef\xbb\xbf\r\n" + key.replace("\n", " \r\n").encode())
    for given in (str(path), key.replace("\n", "\\n"), key.replace("\n", "\n   ")):
        assert GitHubSettings(github_app_id=1, github_private_key=given).github_private_key == key.strip()
    for given, fault in ((key[:200], "pem file"), ("/no/such/file", "cannot read"), ("", "set both")):
        with pytest.raises(ValidationError, match=fault):
            GitHubSettings(github_app_id=1, github_private_key=given)


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("https://github.com/acme/shop.js", "acme/shop.js"),
        ("https://me@GitHub.com/acme/shop.git/", "acme/shop"),
        ("git@github.com:acme/shop.git", "acme/shop"),
        ("ssh://git@ssh.github.com:443/acme/shop", "acme/shop"),
        ("http://github.com/acme/shop", None),
        ("https://github.com.example.com/acme/shop", None),
        ("https://github.com@example.com/acme/shop", None),
        ("https://example.com#@github.com/acme/shop", None),
        ("https://example.com\\@github.com/acme/shop", None),
        ("https://github.com/acme/..", None),
        ("https://github.com/acme/...git", None),
        ("/srv/github.com/acme/shop", None),
    ],
)
def test_only_githubs_own_addresses_get_its_tokens(address, name):
    assert GitHubSettings().github_name(address) == name


def test_the_apis_address_follows_from_githubs():
    webs = ("https://github.com", "https://acme.ghe.com/", "https://git.example.com")
    apis = ["https://api.github.com", "https://api.acme.ghe.com", "https://git.example.com/api/v3"]
    assert [GitHubSettings(github_url=web).github_api for web in webs] == apis


def test_the_signature_agrees_with_the_example_in_githubs_docs():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert verify("It's a Secret to Everybody", {"X-Hub-Signature-256": signature}, b"Hello, World!") is None


def test_the_guides_link_registers_what_the_manifest_has():
    manifest = json.loads(files("offshift_github").joinpath("manifest.json").read_text())
    query = parse_qs((Path(__file__).parents[3] / "docs/github.md").read_text().rpartition("apps/new?")[2].strip())
    assert query["events[]"] == manifest["default_events"]
    assert {name: query[name][0] for name in manifest["default_permissions"]} == manifest["default_permissions"]
