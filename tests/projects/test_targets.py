import pytest

from offshift_contracts.problems import Refusal
from offshift_projects.targets import remote_of


@pytest.mark.parametrize(
    ("target", "remote"),
    [
        ("/srv/my repo: a@b", None),
        ("file:///srv/repo.git", None),
        ("https://GitHub.com/a/b.git", ("https", "github.com", 443)),
        ("https://ada@bitbucket.org/team/b.git", ("https", "bitbucket.org", 443)),
        ("https://a-very-long-organization@dev.azure.com/a-very-long-organization/p", ("https", "dev.azure.com", 443)),
        ("http://[::1]:3000/b", ("http", "::1", 3000)),
        ("ssh://git@git.corp:2222/b", ("ssh", "git.corp", 2222)),
        ("git@github.com:a/b.git", ("ssh", "github.com", 22)),
        ("build:/srv/b@2.git", ("ssh", "build", 22)),
    ],
)
def test_paths_and_git_urls_are_targets(target, remote):
    assert remote_of(target) == remote


@pytest.mark.parametrize(
    "target",
    [
        "repo",
        "./a:b",
        "~/repo",
        "ext::sh -c id",
        "ext::sh ://x",
        "--upload-pack=x:y",
        "ssh://-oProxyCommand=x/repo",
        "ssh://-oProxyCommand=x@host/repo",
        "ftp://host/repo",
        "https:///repo",
        "https://host:port/repo",
    ],
)
def test_anything_else_is_refused(target):
    with pytest.raises(Refusal) as raised:
        remote_of(target)
    assert raised.value.code == "invalid_target"


@pytest.mark.parametrize(
    "target",
    [
        "https://ada:hunter2@git.example/repo",
        "https://ghp_hunter2hunter2hunter2@git.example/repo",
        "https://git.example/repo?private_token=hunter2",
        "ssh://ada:hunter2@git.example/repo",
    ],
)
def test_a_secret_in_a_url_is_refused_without_being_repeated(target):
    with pytest.raises(Refusal, match=r"offshift key set git-token --host git\.example`") as raised:
        remote_of(target)
    assert "hunter2" not in raised.value.detail
