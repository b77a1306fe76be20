"""What the person's own git knows: the repository that a path means, where it stands, and who they are."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from offshift_cli.client.api import Api


class Target(NamedTuple):
    repository: str
    ref: str | None
    description: str | None = None


def shadows_project(api: Api, typed: str) -> bool:
    """Whether a directory here has the name of a project. The project is meant, and `./NAME` is the directory."""
    if not (re.fullmatch(r"[\w-]{1,40}", typed) and Path(typed).is_dir()):
        return False
    return any(project["project"] == typed for project in api.get("/projects")["projects"])


def resolve_target(typed: str, ref: str | None) -> Target:
    """A URL or a name goes as typed. The server reports a path that is no repository, and a ref that is not there."""
    looks_like_path = "/" in typed and ":" not in typed.partition("/")[0]
    if not (looks_like_path or (typed and os.path.isdir(typed))):  # noqa: PTH112 (a long name makes Path.is_dir raise)
        return Target(typed, ref)
    path = os.path.realpath(os.path.expanduser(typed))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if not (repository := _repository_of(path)):
        return Target(path, ref)

    revision = ref or "HEAD"
    commit = _git(path, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if not commit:
        return Target(repository, ref, None if ref else f"Starting from {repository}, which has no commits yet.")
    # The server knows branches and tags by name, but not `HEAD~2`, `origin/main` or this worktree's HEAD.
    full_name = _git(path, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision)
    name = full_name.split("/", 2)[2] if full_name.startswith(("refs/heads/", "refs/tags/")) else None
    start = f"{name} at {commit[:12]}" if name else commit[:12]
    description = f"Starting from {start} in {repository}. Uncommitted changes are not included."
    return Target(repository, name or commit, description)


def git_author(repository: str) -> dict[str, str] | None:
    """The identity that git would use in this repository if it is local, or else here."""
    directory = repository if os.path.isdir(repository) else "."  # noqa: PTH112
    author = {
        part: re.sub(r"[<>\x00-\x1f]", "", _git(directory, "config", f"user.{part}")).strip()
        for part in ("name", "email")
    }
    return author if all(author.values()) else None


def _repository_of(path: str) -> str | None:
    common = _git(path, "rev-parse", "--path-format=absolute", "--git-common-dir")
    if not common:
        return None
    # Before the top level, since a linked worktree may be removed while its session lives on.
    if Path(common).name == ".git":
        return str(Path(common).parent)
    return _git(path, "rev-parse", "--show-toplevel") or common


def _git(directory: str, *arguments: str) -> str:
    """Git's answer, or nothing if it has none."""
    # Inside a git hook, these would override the directory.
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        done = subprocess.run(
            ["git", "-C", directory, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=environment
        )
    except FileNotFoundError:
        return ""
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else ""
