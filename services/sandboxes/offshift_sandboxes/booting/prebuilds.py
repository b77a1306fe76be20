"""What setup made, kept for the next sandboxes with the same inputs."""

import asyncio
import json
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from offshift_chassis.tasks import Tasks
from offshift_contracts.ids import new_id
from offshift_sandboxes.booting.layer import Layer
from offshift_sandboxes.files import attempt, copy_tree, remove_tree
from offshift_sandboxes.record import BOOT_ID

UNFINISHED = "unfinished-"
SYNC_AFTER_SECONDS = 60


class Prebuilds:
    """A key is `<family>-<inputs>`. Of a family, such as one project's branch, only the last one used is kept."""

    def __init__(self, directory: Path, tasks: Tasks, most: int, seconds: float) -> None:
        self._directory, self._tasks, self._most, self._seconds = directory, tasks, most, seconds
        self._building: dict[str, asyncio.Event] = {}
        self._unfinished: set[Path] = set()
        directory.mkdir(exist_ok=True)

    def hosts(self, key: str) -> list[str] | None:
        """The hosts that its setup reached, or None if there is no such prebuild to use."""
        path = self._directory / key
        with suppress(OSError, ValueError):
            made = json.loads((path / "made.json").read_bytes())
            # After a power cut, only what was synced is known to be whole.
            is_whole = made["boot"] == BOOT_ID or (path / "synced").exists()
            if is_whole and time.time() - made["time"] < self._seconds:
                return list(made["hosts"])
        return None

    def is_building(self, key: str) -> bool:
        return key in self._building

    async def built(self, key: str) -> None:
        """Wait until the sandbox that is building it has succeeded or failed."""
        if building := self._building.get(key):
            await building.wait()

    @contextmanager
    def building(self, key: str) -> Iterator[None]:
        ended = self._building[key] = asyncio.Event()
        try:
            yield
        finally:
            ended.set()
            if self._building.get(key) is ended:
                del self._building[key]

    def has_room_for(self, key: str) -> bool:
        """An outdated one of this key stays until the sandboxes that stand on it have ended."""
        return not (self._directory / key).exists()

    def adopt(self, key: str, layer: Layer, hosts: Collection[str]) -> bool:
        """Take a plain layer that nothing runs in any more, unless another sandbox was first."""
        if not self.has_room_for(key):
            return False
        (path := self._directory / key).mkdir()
        layer.path.rename(path / "layer")
        (path / "made.json").write_text(json.dumps({"hosts": list(hosts), "time": time.time(), "boot": BOOT_ID}))
        (path / "used").touch()
        # Another builder of this key goes on to its turns, and nobody must wait for those.
        if building := self._building.pop(key, None):
            building.set()
        return True

    async def lay_under(self, key: str, layer: Layer) -> None:
        """Give an empty layer this prebuild's files: as an overlay, or else as a copy that was made ahead of time."""
        path = self._directory / key
        (path / "used").touch()
        layer.stand_on(path / "layer")
        if await layer.mount():
            return
        with suppress(FileNotFoundError):
            (layer.directory / "upper").rmdir()
        try:
            (path / "spare").rename(layer.path)
        except FileNotFoundError:
            await copy_tree(path / "layer", layer.path)
        self._tasks.spawn(self._make_spare(path))

    async def prune(self, layers: Collection[Layer]) -> None:
        """Remove the old ones that none of `layers` stands on."""
        in_use = {layer.lower.parent for layer in layers if layer.lower} | self._unfinished
        families, doomed, unsynced = set[str](), [], []
        for path in sorted(self._directory.iterdir(), key=_last_used, reverse=True):
            family = path.name.partition("-")[0]
            if self.hosts(path.name) is not None and family not in families and len(families) < self._most:
                families.add(family)
                if not (path / "synced").exists() and time.time() - _last_used(path, "made.json") > SYNC_AFTER_SECONDS:
                    unsynced.append(path)
            elif path not in in_use:
                # Out of sight at once, so that no sandbox takes one that is half removed.
                doomed.append(path.rename(self._directory / f"{UNFINISHED}{new_id()}"))
        for path in doomed:
            await remove_tree(path)
        if unsynced and not await attempt("sync", "--file-system", self._directory):
            for path in unsynced:
                (path / "synced").touch()

    async def _make_spare(self, path: Path) -> None:
        draft = self._directory / f"{UNFINISHED}{path.name}"
        if draft in self._unfinished:
            return
        self._unfinished.add(draft)
        try:
            await remove_tree(draft)
            with suppress(OSError):
                await copy_tree(path / "layer", draft)
                draft.rename(path / "spare")
        finally:
            self._unfinished.discard(draft)


def _last_used(path: Path, mark: str = "used") -> float:
    try:
        return (path / mark).stat().st_mtime
    except OSError:
        return 0
