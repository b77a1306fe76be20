"""Git on the host. It never prompts, ends with its caller, and reads no personal configuration."""

import os
import signal
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from offshift_chassis.network import NetworkSettings
from offshift_chassis.spawning import run_program
from offshift_contracts import limits
from offshift_contracts.values import Failure

LONGEST_SECONDS = 3600
TIMED_OUT = (124, -signal.SIGKILL)
INHERITED = ("PATH", "TMPDIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
ENVIRONMENT = {
    "LC_ALL": "C",
    "HOME": os.devnull,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
CONFIG = {
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "credential.helper": "",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "300",
}


class GitError(Exception):
    """Git failed. The text is git's own."""


class GitFailure(Exception):
    """Why a repository could not be read or written, ready to tell a person."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.failure = Failure(code=code, message=limits.keep_end(message, limits.FAILURE_CHARACTERS))


class Result(NamedTuple):
    status: int
    output: str
    errors: str


@cache
def company_variables() -> dict[str, str]:
    return NetworkSettings().host_environment()


async def git(
    directory: Path | None,
    *arguments: str,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
    config: Mapping[str, str] = {},
    environment: Mapping[str, str] = {},
    accept: Collection[int] = (0,),
    seconds: float = LONGEST_SECONDS,
    holding: Sequence[int] = (),
) -> Result:
    """Run git in a bare repository, or in none. `holding` are locks that must last as long as git does."""
    variables = {name: value for name, value in os.environ.items() if name in INHERITED or name.lower() in PROXIES}
    variables |= {**company_variables(), **ENVIRONMENT, **environment, "GIT_DIR": str(directory or os.devnull)}
    settings = {**CONFIG, **config}
    variables["GIT_CONFIG_COUNT"] = str(len(settings))
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    # The limit is kept by `timeout`, so that it still holds for a git whose service was killed.
    command = ("timeout", "--kill-after=2", str(seconds), "git", *arguments)
    ended = await run_program(command, stdin=stdin, stdout=stdout, env=variables, holding=holding)
    result = Result(ended.returncode, ended.stdout.decode(errors="replace"), ended.stderr.decode(errors="replace"))
    if result.status in TIMED_OUT:
        raise GitError(f"git {arguments[0]} was ended before it finished; its limit is {seconds:g} seconds")
    if result.status not in accept:
        raise GitError(result.errors.strip() or f"git {arguments[0]} ended with status {result.status}")
    return result


def make_bare(directory: Path, object_format: str) -> None:
    """What `git init --bare` makes, without a process. Its objects are readable by all, whatever the umask."""
    for name in ("refs", "objects", "objects/info", "objects/pack"):
        (directory / name).mkdir(parents=True)
        (directory / name).chmod(0o755)
    (directory / "HEAD").write_text("ref: refs/heads/unborn\n")
    (directory / "config").write_text(
        "[core]\nrepositoryFormatVersion = 1\nbare = true\nsharedRepository = 0644\n"
        f"[extensions]\nobjectFormat = {object_format}\n"
    )
