"""The checkouts of failed boots, kept by session until a repair takes one or it expires."""

import time
from pathlib import Path

from offshift_sandboxes.booting.layer import Layer
from offshift_sandboxes.files import remove_tree


class KeptCheckouts:
    def __init__(self, directory: Path, seconds: float) -> None:
        self._directory, self._seconds = directory, seconds
        directory.mkdir(exist_ok=True)

    @property
    def layers(self) -> list[Layer]:
        return [Layer(path) for path in self._directory.iterdir()]

    async def keep(self, session: str, layer: Layer) -> None:
        kept = Layer(self._directory / session)
        await kept.clear()
        await layer.unmount()
        kept.directory.mkdir(exist_ok=True)
        await layer.move_to(kept)

    async def take(self, session: str, layer: Layer) -> bool:
        """Move it into an empty layer, if this host still has it."""
        kept = Layer(self._directory / session)
        if not kept.path.exists() or self._has_expired(kept):
            return False
        await kept.move_to(layer)
        if layer.written == layer.path or await layer.mount():
            return True
        await layer.clear()
        return False

    async def reap(self) -> None:
        for kept in self.layers:
            if self._has_expired(kept) or not kept.path.exists():
                await remove_tree(kept.directory)

    def _has_expired(self, kept: Layer) -> bool:
        return time.time() - kept.directory.stat().st_mtime > self._seconds
