"""What a session may be pointed at. A refusal never repeats the target, which may hold a password."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from offshift_chassis.addresses import host_and_port, is_listed, plain_host
from offshift_chassis.remote import local_path
from offshift_contracts.problems import Refusal

_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
_SCP_STYLE = re.compile(r"(?:\w[^@/:\s]*@)?(?P<host>\[[0-9A-Fa-f:]+\]|\w[\w.-]*):(?P<path>[^:].*)")
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")
# GitHub takes a token in place of the user's name. No git host's tokens are shorter than this.
_TOKEN_LENGTH = 20


class Remote(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def key_hosts(self) -> list[str]:
        """The hosts whose keys serve this remote, best first. Plain HTTP shows a token, so it must be meant."""
        exact = host_and_port(self.host, self.port)
        is_exposed = self.scheme == "http" and not is_listed(self.host, self.port, _LOOPBACK)
        return [exact] if is_exposed else [exact, host_and_port(self.host, None)]


def is_project_name(target: str) -> bool:
    return not re.search(r"[/:]", target)


def same_repository(one: str, other: str) -> bool:
    return _identity(one) == _identity(other)


def _identity(repository: str) -> tuple[str, int | None, str]:
    """A host's repository is the same over HTTPS and SSH, with or without `.git`, and in any case."""
    remote = remote_of(repository)
    if remote is None:
        return "", None, str(local_path(repository))
    scp = None if "://" in repository else _SCP_STYLE.fullmatch(repository)
    path = (scp["path"] if scp else urlsplit(repository).path).strip("/").lower().removesuffix(".git")
    return remote.host, None if remote.port == _PORTS[remote.scheme] else remote.port, path


def remote_of(target: str) -> Remote | None:
    """Where git connects for this target, or None for one on this machine. Refuses anything else."""
    if target.startswith(("/", "file:///")):
        return None
    if "://" in target:
        return _remote_of_url(target)
    if scp := _SCP_STYLE.fullmatch(target):
        if re.match(r"[^/]*@[^/]*:", scp["path"]):
            raise _holds_secret("HOST")
        return Remote("ssh", plain_host(scp["host"]), _PORTS["ssh"])
    raise _invalid()


def _remote_of_url(url: str) -> Remote:
    try:
        parts = urlsplit(url)
        scheme, host, port = parts.scheme.removeprefix("git+"), plain_host(parts.hostname or ""), parts.port
    except ValueError:
        raise _invalid() from None
    if scheme not in _PORTS or not re.fullmatch(r"[\w:][\w.:-]*", host) or url != url.lstrip():
        raise _invalid()
    user = unquote(parts.username or "")
    # Azure DevOps and Bitbucket put the owner's name there, and it is in the path too.
    user_is_token = scheme != "ssh" and len(user) >= _TOKEN_LENGTH and user not in unquote(parts.path).split("/")
    if user.startswith("-"):
        raise _invalid()
    remote = Remote(scheme, host, port or _PORTS[scheme])
    if parts.password is not None or user_is_token or parts.query:
        raise _holds_secret(remote.key_hosts[-1])
    return remote


def _invalid() -> Refusal:
    return Refusal(
        "invalid_target",
        "the target must be an absolute path, or a git URL such as https://host/repo.git or git@host:repo.git",
    )


def _holds_secret(host: str) -> Refusal:
    return Refusal(
        "secret_in_target",
        "the URL seems to hold a password or a token, which would be written to the session's log;"
        f" leave it out, and store it with `offshift key set git-token --host {host}`",
    )
