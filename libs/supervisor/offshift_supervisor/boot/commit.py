"""The files of one commit, read from git's objects. Nothing of the repository's is run."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

FILE_BYTES = 1_000_000
ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_REPLACE_OBJECTS": "1"}


class PlanError(Exception):
    pass


class Commit:
    """With no `reader`, it has no files."""

    def __init__(self, git_dir: str, commit: str, reader: "subprocess.Popen[bytes] | None") -> None:
        self._git_dir, self._id, self._reader = git_dir, commit, reader

    def has(self, path: str) -> bool:
        return self._ask("info", path)[0] == b"blob"

    def text(self, path: str) -> str | None:
        kind, size = self._ask("info", path)
        if kind != b"blob":
            return None
        if size > FILE_BYTES:
            raise PlanError(f"{path}: it has {size:,} bytes, and the limit is {FILE_BYTES:,}")
        self._ask("contents", path)
        if b"\0" in (content := self._read(size)):
            raise PlanError(f"{path}: it has zero bytes in it; save it as UTF-8")
        return clean(content.decode(errors="replace"))

    @cached_property
    def listing(self) -> bytes:
        """A row `MODE TYPE ID<tab>PATH` for every file, between zero bytes."""
        if not self._reader:
            return b"\0"
        with _git(self._git_dir, "ls-tree", "-r", "-z", "--full-tree", self._id) as git:
            rows = git.communicate()[0]
        if git.returncode:
            raise PlanError(f"git could not list the files of {self._id}")
        return b"\0" + rows

    def _ask(self, command: str, path: str) -> tuple[bytes, int]:
        if not self._reader:
            return b"missing", 0
        assert self._reader.stdin and self._reader.stdout
        try:
            os.write(self._reader.stdin.fileno(), f"{command} {self._id}:{path}\n".encode())
            *_, kind, size = self._reader.stdout.readline().split()
        except (OSError, ValueError):
            raise PlanError(f"git could not read {self._id}") from None
        if size == b"missing":
            if not path:
                raise PlanError(f"the repository has no commit {self._id}")
            return size, 0
        if kind in (b"symlink", b"dangling", b"loop", b"notdir"):
            self._read(int(size))
        return kind, int(size)

    def _read(self, size: int) -> bytes:
        assert self._reader and self._reader.stdout
        return self._reader.stdout.read(size + 1)[:-1]


@contextmanager
def open_commit(git_dir: str, commit: str | None) -> Iterator[Commit]:
    if commit is None:
        yield Commit(git_dir, "", None)
        return
    if not commit.isalnum():
        raise PlanError(f"{commit!r} is not a commit id")
    with _git(git_dir, "cat-file", "--batch-command", "--follow-symlinks") as reader:
        files = Commit(git_dir, commit, reader)
        files.has("")
        yield files


def clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _git(git_dir: str, *arguments: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        ["git", f"--git-dir={git_dir}", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath), **ENVIRONMENT},
    )
