"""A sandbox's workspace and home together: a plain directory, or an overlay on a prebuild."""

import os
from dataclasses import dataclass
from pathlib import Path

from offshift_sandboxes.files import attempt, remove_tree

# Without `redirect_dir`, renaming a directory fails, which breaks `git mv`. `volatile` spares a sync at unmounting.
OVERLAY_OPTIONS = "lowerdir=lower,upperdir=upper,workdir=scratch,redirect_dir=on,volatile,nosuid,nodev"
PARTS = ("layer", "upper", "lower")


@dataclass(frozen=True)
class Layer:
    directory: Path

    @property
    def path(self) -> Path:
        return self.directory / "layer"

    @property
    def written(self) -> Path:
        return upper if (upper := self.directory / "upper").exists() else self.path

    @property
    def lower(self) -> Path | None:
        """The prebuild that it stands on."""
        link = self.directory / "lower"
        return link.readlink() if link.is_symlink() else None

    def stand_on(self, lower: Path) -> None:
        (self.directory / "lower").symlink_to(lower)

    async def mount(self) -> bool:
        """Whether the system allowed it, which takes root."""
        if os.geteuid():
            return False
        if (scratch := self.directory / "scratch").exists():
            await remove_tree(scratch)
        for name in ("layer", "upper", "scratch"):
            (self.directory / name).mkdir(exist_ok=True)
        # By relative paths, since the options cannot hold a comma or a colon.
        refused = await attempt("mount", "-t", "overlay", "-o", OVERLAY_OPTIONS, "overlay", "layer", cwd=self.directory)
        return refused is None

    async def open_again(self) -> bool:
        """Whether its files are at `path`, where an overlay may have been unmounted since."""
        return self.path.exists() if self.written == self.path else self.path.is_mount() or await self.mount()

    async def unmount(self) -> None:
        if self.path.is_mount():
            await attempt("umount", "--lazy", self.path)

    async def clear(self) -> None:
        await self.unmount()
        for part in (self.directory / name for name in PARTS):
            if part.is_symlink():
                part.unlink()
            elif part.exists():
                await remove_tree(part)

    async def move_to(self, other: "Layer") -> None:
        """It arrives unmounted."""
        await self.unmount()
        for name in PARTS:
            if os.path.lexists(part := self.directory / name):
                part.rename(other.directory / name)
