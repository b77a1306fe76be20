import pytest

from offshift_chassis.git import GitFailure
from offshift_chassis.mirror import Mirror
from offshift_contracts.access import GitCredential
from tests.git.hosts import SSHD, http_host, ssh_host

TOKEN = "made-up-t0ken-$'\\n"


def stored_in(directory):
    return b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("in_url", "stored", "login"),
    [
        ("", TOKEN, f"x-access-token:{TOKEN}"),
        ("me@", TOKEN + "\r\n", f"me:{TOKEN}"),
        ("", f"me:{TOKEN}", f"me:{TOKEN}"),
    ],
)
async def test_a_token_is_sent_and_never_stored(tmp_path, make_repository, in_url, stored, login):
    repository = make_repository()
    with http_host(repository.path.parent, TOKEN) as host:
        mirror = Mirror(tmp_path / "mirrors", host.url.replace("//", f"//{in_url}") + "/remote.git")
        assert (await mirror.resolve(None, GitCredential(token=stored))).commit == repository.head()
    assert login in host.logins
    assert b"t0ken" not in stored_in(tmp_path / "mirrors")


async def test_a_token_does_not_follow_a_redirect_to_another_host(tmp_path, make_repository):
    root = make_repository().path.parent
    with http_host(root, TOKEN) as host, http_host(root, TOKEN, "127.0.0.2") as other:
        host.moved_to = other.url
        with pytest.raises(GitFailure):
            await Mirror(tmp_path / "mirrors", f"{host.url}/remote.git").resolve(None, GitCredential(token=TOKEN))
    assert other.logins == {""}


@pytest.mark.skipif(not SSHD.exists(), reason="needs OpenSSH's server")
async def test_an_ssh_key_works_however_it_was_saved_and_the_host_is_remembered(tmp_path, make_repository):
    repository, mirrors = make_repository(), tmp_path / 'odd "100%" mirrors'
    with ssh_host(tmp_path / "ssh") as (url, key):
        saved = "\ufeff" + key.strip().replace("\n", "\r\n")
        start = await Mirror(mirrors, url + repository.url).resolve(None, GitCredential(ssh_key=saved))
    assert start.commit == repository.head()
    assert (tmp_path / "ssh/host.pub").read_text().split()[1] in (mirrors / "known_hosts").read_text()
    assert key.split("\n")[2].encode() not in stored_in(mirrors)
