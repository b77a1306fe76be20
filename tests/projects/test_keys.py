import json
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric import ec

from offshift_chassis.home import secret_path
from offshift_contracts import access
from offshift_projects import pasted
from offshift_projects.vault import MASTER_KEY_FILE, WrongMasterKey
from tests.harness import running
from tests.projects.asking import refusal_of, rows

FORMATS = [formats.PrivateFormat.OpenSSH, formats.PrivateFormat.PKCS8, formats.PrivateFormat.TraditionalOpenSSL]


def ssh_key(form=formats.PrivateFormat.OpenSSH):
    encryption = formats.NoEncryption()
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(formats.Encoding.PEM, form, encryption).decode()


def set_key(name, value, host=None):
    return access.SetKey(person="admin", name=name, host=host, value=value)


async def model_key(buses):
    return (await buses.sandboxes.ask(access.GetSessionKeys(session="s", provider="anthropic"))).model.key


async def credential(buses, repository):
    return await buses.publisher.ask(access.GetGitCredential(session="s", repository=repository))


async def test_a_stored_key_comes_before_the_setting_and_every_replica_sees_each_change(
    buses, run_service, monkeypatch
):
    monkeypatch.setenv("OFFSHIFT_ANTHROPIC_API_KEY", "from-setting\n")
    await run_service("projects")
    await run_service("projects")
    [listed] = (await buses.gateway.ask(access.ListKeys(person="admin"))).keys
    assert (listed.name, listed.set_at) == ("anthropic", None)
    for number in range(6):
        await buses.gateway.ask(set_key("anthropic", f"\ufeffstored-{number}\r\n"))
        assert {await model_key(buses) for _ in range(4)} == {f"stored-{number}"}
    await buses.gateway.ask(access.RemoveKey(person="admin", name="anthropic"))
    assert {await model_key(buses) for _ in range(4)} == {"from-setting"}


async def test_the_log_says_who_changed_which_key_and_old_values_are_erased(projects, settings):
    await projects.gateway.ask(set_key("git-token", "first-token", "git.example"))
    await projects.gateway.ask(set_key("git-token", "second-token", "git.example"))
    [(sealed,)] = rows(settings, "SELECT sealed FROM stored_values")
    assert b"second-token" not in sealed
    for _ in range(2):
        await projects.gateway.ask(access.RemoveKey(person="admin", name="git-token", host="GIT.example"))
    records = [json.loads(state) for (state,) in rows(settings, "SELECT state FROM events ORDER BY originator_version")]
    assert [record["type"].split(".")[2] for record in records] == ["key_set", "key_set", "key_removed"]
    assert {(record["actor"], record["data"]["host"]) for record in records} == {("admin", "git.example")}
    assert rows(settings, "SELECT * FROM stored_values") == []


async def test_a_token_goes_only_to_its_own_host_and_not_in_the_clear_unless_meant(projects):
    await projects.gateway.ask(set_key("git-token", "main", "https://Git.Example/"))
    await projects.gateway.ask(set_key("git-token", "other-port", "git.example:3000"))
    for repository, token in {
        "https://git.example/a.git": "main",
        "http://git.example:3000/a.git": "other-port",
        "http://git.example/a.git": None,
        "https://git.example.org/a.git": None,
        "https://git.example@other.example/a.git": None,
        "git@git.example:a.git": None,
        "/srv/git.example": None,
    }.items():
        assert (await credential(projects, repository)).token == token, repository


async def test_an_ssh_key_without_a_host_serves_those_that_have_none_of_their_own(projects):
    general, own = ssh_key(), ssh_key()
    await projects.gateway.ask(set_key("ssh-key", general))
    await projects.gateway.ask(set_key("ssh-key", own, "git.example"))
    assert (await credential(projects, "git@git.example:a.git")).ssh_key == own
    assert (await credential(projects, "ssh://other.example/a.git")).ssh_key == general
    assert (await credential(projects, "https://git.example/a.git")).ssh_key is None


@pytest.mark.parametrize("form", FORMATS)
def test_an_ssh_key_reads_the_same_however_it_was_saved(form):
    key = ssh_key(form)
    for saved in (key, key.strip(), "\ufeff" + key.replace("\n", "\r\n"), "\n" + key.replace("\n", " \n\n  ")):
        assert pasted.ssh_key(saved) == key


@pytest.mark.parametrize("form", ["RFC4716", "PKCS8", "PEM"])
def test_an_ssh_key_with_a_passphrase_is_refused(form, tmp_path):
    subprocess.run(
        ["ssh-keygen", "-qa1", "-t", "ecdsa", "-m", form, "-N", "locked", "-f", tmp_path / "key"], check=True
    )
    with pytest.raises(ValueError, match="passphrase"):
        pasted.ssh_key((tmp_path / "key").read_text())


async def test_what_cannot_be_a_key_is_refused_with_the_cause(projects):
    for request, words in [
        (set_key("openai", "two words"), "one word"),
        (set_key("openai", "\n"), "one word"),
        (set_key("openai", "key", "git.example"), "takes no host"),
        (set_key("git-token", "token"), "--host"),
        (set_key("git-token", "token", "a b"), "must be a name"),
        (set_key("ssh-key", "ssh-ed25519 AAAA ada"), ".pub"),
    ]:
        assert words in (await refusal_of(projects.gateway, request)).detail
    assert (await projects.gateway.ask(access.ListKeys(person="admin"))).keys == ()


async def test_each_session_has_its_own_seal_which_outlasts_a_restart_and_needs_the_master_key(buses):
    async def seals():
        async with running("projects"):
            return [(await buses.sandboxes.ask(access.GetSessionKeys(session=name))).seal for name in "ab"]

    first = await seals()
    assert len(set(first)) == 2
    assert await seals() == first
    secret_path(MASTER_KEY_FILE).unlink()
    with pytest.raises(WrongMasterKey):
        await seals()
