"""A sandbox's files on its host. The directory is made first and removed last, so it lists what a host has."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from offshift_sandboxes.booting.layer import Layer
from offshift_sandboxes.files import remove_tree
from offshift_supervisor import layout


@dataclass(frozen=True)
class SandboxDirectory:
    path: Path
    excused_bytes: int = 0
    """What an earlier run wrote here, if that is not to count against this one's limit."""

    @property
    def session(self) -> str:
        return self.path.name.partition("-")[0]

    @property
    def sandbox(self) -> str:
        return self.path.name.partition("-")[2]

    @property
    def is_well_named(self) -> bool:
        return bool(re.fullmatch(r"[a-z0-9]{1,64}-[a-z0-9]{1,64}", self.path.name))

    @property
    def broker_socket(self) -> Path:
        return self.path / "broker" / Path(layout.BROKER_SOCKET).name

    @property
    def writable(self) -> dict[str, Path]:
        """By their paths inside. The host never follows a link there, and never runs git there."""
        return {
            layout.WORKSPACE: self.layer.path / "workspace",
            layout.HOME: self.layer.path / "home",
            layout.EXCHANGE: self.path / "exchange",
            "/tmp": self.path / "tmp",
        }

    @property
    def layer(self) -> Layer:
        return Layer(self.path)

    @property
    def written(self) -> list[Path]:
        """The directories that hold what the sandbox has written."""
        return [self.layer.written, self.path / "exchange", self.path / "tmp"]

    def create(self, owner: int | None) -> None:
        for path in (self.broker_socket.parent, *self.writable.values()):
            path.mkdir(parents=True, exist_ok=True)
            path.chmod(0o755)
        if owner is not None:
            for path in self.writable.values():
                os.chown(path, owner, owner)

    def replace_with(self, other: "SandboxDirectory") -> None:
        """Only while this one holds nothing. What is mounted or listening in the other moves with it."""
        self.broker_socket.parent.rmdir()
        other.path.rename(self.path)

    async def forget_run(self) -> None:
        """Before the sandbox starts again: what it left outside its layer goes."""
        for path in self.written[1:]:
            await remove_tree(path)

    def hand_in(self, name: str) -> IO[bytes]:
        """Only before the sandbox has run any of the repository's code."""
        file = (self.writable[layout.EXCHANGE] / name).open("wb")
        os.fchmod(file.fileno(), 0o644)
        return file

    @contextmanager
    def take_out(self, name: str) -> Iterator[IO[bytes] | None]:
        try:
            fd = os.open(self.writable[layout.EXCHANGE] / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            yield None
            return
        try:
            if not stat.S_ISREG(os.fstat(fd).st_mode):
                raise OSError(f"{name} is not a regular file")
            with os.fdopen(fd, "rb", closefd=False) as file:
                yield file
        finally:
            os.close(fd)

    async def remove(self) -> bool:
        """Whether it is gone."""
        await self.layer.unmount()
        return await remove_tree(self.path)
