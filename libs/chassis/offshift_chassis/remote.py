"""Reaching someone's repository, by path or by URL, with a credential that stays out of sight."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from offshift_chassis.git import LONGEST_SECONDS, GitError, Result, git
from offshift_contracts.access import GitCredential

HTTP_URL = re.compile(r"(?P<scheme>https?://)(?:(?P<user>[^/]*)@)?(?P<authority>[^/]*)")
HOST = re.compile(r"(?:[a-z+]+://)?(?:[^/]*@)?(\[[^]]*\]|[^:/]*)")
NOT_LET_IN = re.compile(
    r"Authentication failed|could not read (Username|Password)|returned error: 40[13]|Permission denied \("
    r"|repository .*not found|Load key ",
    re.IGNORECASE,
)
TOKEN_USER = "x-access-token"
TOKEN_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$OFFSHIFT_GIT_USER" "$OFFSHIFT_GIT_TOKEN"; }; f"""
SYSTEM_SSH_CONFIG = Path("/etc/ssh/ssh_config")
SSH_OPTIONS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=accept-new",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "ConnectTimeout=30",
    "ServerAliveInterval=30",
    "LogLevel=ERROR",
)


def local_path(repository: str) -> Path | None:
    """Git's own rule: it is a path unless a colon comes before the first slash."""
    if repository.startswith("file://"):
        return Path("/", unquote(repository.removeprefix("file://")).partition("/")[2])
    return None if ":" in repository.partition("/")[0] else Path(repository)


class Remote:
    def __init__(self, repository: str, credential: GitCredential, known_hosts: Path) -> None:
        self.url, self.path = repository, local_path(repository)
        self._known_hosts, self._ssh_key = known_hosts, credential.ssh_key
        self._origin = self._user = self._token = ""
        if http := HTTP_URL.match(repository):
            self._origin = http["scheme"] + http["authority"]
            user, _, self._token = (credential.token or "").strip().partition(":")
            if not self._token:
                user, self._token = unquote(http["user"] or TOKEN_USER), user
            self._user = user

    async def git(
        self,
        directory: Path | None,
        command: str,
        options: Sequence[str],
        refspecs: Sequence[str] = (),
        *,
        stdin: bytes = b"",
        config: Mapping[str, str] = {},
        environment: Mapping[str, str] = {},
        accept: Collection[int] = (0,),
        seconds: float = LONGEST_SECONDS,
        holding: Sequence[int] = (),
    ) -> Result:
        if self.path and command != "push":
            # Serving a fetch runs nothing from a repository's configuration, so it is safe whoever owns it.
            options = [*options, "--upload-pack=git -c 'safe.directory=*' upload-pack"]
        if self._token:
            # A helper for this origin alone: unlike a header, it does not follow a redirect to another host.
            config = {**config, f"credential.{self._origin}.helper": TOKEN_HELPER}
            environment = {**environment, "OFFSHIFT_GIT_USER": self._user, "OFFSHIFT_GIT_TOKEN": self._token}
        with self._ssh_command() as ssh:
            return await git(
                directory,
                *(command, *options, "--", self.url, *refspecs),
                stdin=stdin,
                config=config,
                environment={**environment, "GIT_SSH_COMMAND": ssh, "GIT_SSH_VARIANT": "ssh"},
                accept=accept,
                seconds=seconds,
                holding=holding,
            )

    def explain(self, error: GitError) -> str:
        """Git's words without the token, and how to mend what looks like a matter of access."""
        words = str(error).replace(self._token, "***") if self._token else str(error)
        if self.path or not NOT_LET_IN.search(words) or not (host := HOST.match(self.url)):
            return words
        key = "git-token" if self._origin else "ssh-key"
        return f"{words}\nIf the repository is private, give offshift access: `offshift key set {key} --host {host[1]}`"

    @contextmanager
    def _ssh_command(self) -> Iterator[str]:
        # The key is a file in memory only, so no crash can leave it on a disk.
        with os.fdopen(os.memfd_create("ssh-key"), "w") as key:
            os.fchmod(key.fileno(), 0o600)
            identity = "none"
            if self._ssh_key:
                lines = self._ssh_key.removeprefix("\ufeff").strip().splitlines()
                print(*map(str.strip, lines), sep="\n", file=key, flush=True)
                identity = f"/proc/{os.getpid()}/fd/{key.fileno()}"
            known_hosts = re.sub(r'["\\]', r"\\\g<0>", str(self._known_hosts)).replace("%", "%%")
            options = (*SSH_OPTIONS, f"IdentityFile={identity}", f'UserKnownHostsFile="{known_hosts}"')
            config = str(SYSTEM_SSH_CONFIG) if SYSTEM_SSH_CONFIG.exists() else "none"
            yield shlex.join(["ssh", "-F", config, *(f"-o{option}" for option in options)])
