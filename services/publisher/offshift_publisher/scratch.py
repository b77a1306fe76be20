"""A short-lived repository that holds a sandbox's bundle over the mirror's objects."""

import asyncio
import fcntl
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from offshift_chassis.git import GitError, git, make_bare
from offshift_chassis.locks import take_lock
from offshift_chassis.mirror import Mirror
from offshift_contracts.values import Author

# Faults of form that old tools left in many histories, and that harm nobody.
TOLERATED = ("zeroPaddedFilemode", "badTimezone", "missingSpaceBeforeDate", "missingSpaceBeforeEmail")
LONGEST_HEADER_LINE = 65_536
NO_SYNC = {"core.fsync": "none"}


class Scratch:
    def __init__(self, path: Path, mirror: Mirror) -> None:
        self.path, self._mirror = path, mirror

    def follow_mirror(self) -> None:
        """Learn where the mirror's history ends, which a fetch may change."""
        if shallow := self._mirror.shallow:
            (self.path / "shallow").write_text("".join(f"{commit}\n" for commit in shallow))

    def new_file(self) -> IO[bytes]:
        return tempfile.TemporaryFile(dir=self.path)

    async def unbundle(self, bundle: IO[bytes]) -> None:
        """Take the bundle's pack. `git bundle unbundle` would not check the objects, which come from a sandbox."""
        bundle.seek(0)
        while bundle.readline(LONGEST_HEADER_LINE).strip():
            pass
        os.lseek(bundle.fileno(), bundle.tell(), os.SEEK_SET)
        strict = "--strict=" + ",".join(f"{fault}=ignore" for fault in TOLERATED)
        try:
            await git(self.path, "index-pack", "--stdin", "--fix-thin", strict, stdin=bundle, config=NO_SYNC)
        except GitError as error:
            raise GitError(f"git does not accept the saved work: {error}") from None

    async def ask(self, *arguments: str) -> str:
        return (await git(self.path, *arguments)).output.strip()

    async def tree_of(self, commit: str | None) -> str:
        """With no commit, the empty tree."""
        return f"{commit}^{{tree}}" if commit else await self.ask("hash-object", "-t", "tree", os.devnull)

    async def commit(self, tree: str, parents: Sequence[str], message: str, author: Author, time: str = "") -> str:
        identity = {"user.name": author.name, "user.email": author.email}
        dates = {"GIT_AUTHOR_DATE": time, "GIT_COMMITTER_DATE": time} if time else {}
        options = [word for parent in parents for word in ("-p", parent)]
        made = await git(self.path, "commit-tree", tree, *options, "-m", message, config=identity, environment=dates)
        return made.output.strip()

    async def is_ancestor(self, older: str, newer: str) -> bool:
        """False too if either commit is not here."""
        return not (await git(self.path, "merge-base", "--is-ancestor", older, newer, accept=(0, 1, 128))).status


class ScratchSpace:
    """Every user shares one lock, so whoever has it alone knows that all here was left by a killed process."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._lock = directory, directory.with_suffix(".lock")
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    @asynccontextmanager
    async def over(self, mirror: Mirror, object_format: str) -> AsyncIterator[Scratch]:
        with self._lock.open("w") as lock:
            await take_lock(lock, fcntl.LOCK_SH)
            with tempfile.TemporaryDirectory(dir=self._directory, ignore_cleanup_errors=True) as name:
                scratch = Scratch(Path(name), mirror)
                make_bare(scratch.path, object_format)
                (scratch.path / "objects/info/alternates").write_text(f"{mirror.objects}\n")
                scratch.follow_mirror()
                yield scratch

    async def sweep(self) -> None:
        with self._lock.open("w") as lock, suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for leftover in self._directory.iterdir():
                await asyncio.to_thread(shutil.rmtree, leftover, ignore_errors=True)
