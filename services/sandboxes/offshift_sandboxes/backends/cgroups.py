"""Control groups, versions 1 and 2: making a sandbox's beneath the service's own, and reading what they refused."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from offshift_sandboxes.backends.settings import BackendSettings

UNIFIED = ""
# In version 2, a group that shares out its controllers may hold no process of its own.
SERVICES_GROUP = "offshift-services"


def own_cgroups(process: int | str) -> dict[str, Path]:
    """A process's groups by controller. That of version 2 is under `UNIFIED`."""
    return find_cgroups(Path(f"/proc/{process}/cgroup").read_text(), Path("/proc/self/mountinfo").read_text())


def find_cgroups(membership: str, mountinfo: str) -> dict[str, Path]:
    mounts: dict[str, tuple[str, str]] = {}
    found = {}
    for root, point, version, options in re.findall(
        r"(?m)^(?:\S+ ){3}(\S+) (\S+) .* - cgroup(2?) \S+ (\S+)", mountinfo
    ):
        mounts |= dict.fromkeys([UNIFIED] if version else options.split(","), (root, point))
    for controllers, path in re.findall(r"(?m)^\d+:([^:]*):(.*)", membership):
        for controller in mounts.keys() & controllers.split(","):
            root, point = mounts[controller]
            if Path(path).is_relative_to(root) and ".." not in Path(path).parts:
                found[controller] = point / Path(path).relative_to(root)
    return found


@dataclass(frozen=True)
class Cgroup:
    """In version 2 the two directories are one."""

    memory: Path
    pids: Path

    @classmethod
    def among(cls, groups: Mapping[str, Path]) -> "Cgroup | None":
        memory, pids = (groups.get(controller) or groups.get(UNIFIED) for controller in ("memory", "pids"))
        return cls(memory, pids) if memory and pids else None

    @property
    def is_unified(self) -> bool:
        return self.memory == self.pids

    def out_of_memory(self) -> bool:
        return _has_counted(self.memory / ("memory.events" if self.is_unified else "memory.oom_control"), "oom_kill")

    def out_of_processes(self) -> bool:
        return _has_counted(self.pids / "pids.events", "max")

    def create(self, settings: BackendSettings) -> None:
        for directory in {self.memory, self.pids}:
            directory.mkdir()
        memory = str(int(settings.sandbox_memory_bytes))
        (self.pids / "pids.max").write_text(str(settings.sandbox_processes))
        (self.memory / ("memory.max" if self.is_unified else "memory.limit_in_bytes")).write_text(memory)
        name, no_swap = ("memory.swap.max", "0") if self.is_unified else ("memory.memsw.limit_in_bytes", memory)
        if (self.memory / name).exists():
            (self.memory / name).write_text(no_swap)

    def entering(self, processor: Path | None = None) -> list[str]:
        """Goes before a command. A thread that moves itself through `tasks` is spared a wait for a global lock."""
        name = "cgroup.procs" if self.is_unified else "tasks"
        # Only the limits are a condition of starting.
        script = 'echo 0 2> /dev/null > "$3"; echo 0 > "$1" && echo 0 > "$2" && shift 3 && exec "$@"'
        lists = (self.memory / name, self.pids / name, processor / name if processor else os.devnull)
        return ["/bin/sh", "-c", script, "cgroup", *map(str, lists)]

    def remove(self) -> bool:
        """Whether it is gone. The kernel keeps one that has a process."""
        for directory in {self.memory, self.pids}:
            with suppress(OSError):
                directory.rmdir()
        return not (self.memory.exists() or self.pids.exists())


class SandboxCgroups:
    """Each is noted in `directory` before it is made, since a restarted service may be in another group."""

    def __init__(self, host: str, directory: Path, settings: BackendSettings) -> None:
        self._host, self._directory, self._settings = host, directory, settings
        directory.mkdir(parents=True, exist_ok=True)
        own = own_cgroups("self").get("cpu")
        self._processor = own and own / f"offshift-{host}"

    def processor_group(self) -> Path | None:
        """In version 1, one for all sandboxes, so that together they weigh as much as one process of the services."""
        with suppress(OSError):
            if self._processor:
                self._processor.mkdir(exist_ok=True)
            return self._processor
        return None

    def create(self, sandbox: str) -> Cgroup | None:
        """None where this process may make none."""
        try:
            if not (own := Cgroup.among(own_cgroups("self"))):
                return None
            parents = [_share_out(own.memory)] * 2 if own.is_unified else [own.memory, own.pids]
            paths = [parent / f"offshift-{self._host}-{sandbox}" for parent in parents]
            (self._directory / sandbox).write_text(json.dumps(list(map(str, paths))))
            (cgroup := Cgroup(*paths)).create(self._settings)
        except OSError:
            self.remove(sandbox)
            return None
        return cgroup

    def find(self, sandbox: str) -> Cgroup | None:
        try:
            return Cgroup(*map(Path, json.loads((self._directory / sandbox).read_text())))
        except (FileNotFoundError, ValueError):
            return None

    def remove(self, sandbox: str) -> bool:
        if (cgroup := self.find(sandbox)) and not cgroup.remove():
            return False
        (self._directory / sandbox).unlink(missing_ok=True)
        if self._processor and not any(self._directory.iterdir()):
            with suppress(OSError):
                self._processor.rmdir()
        return True

    def remove_unused(self) -> None:
        for note in self._directory.iterdir():
            self.remove(note.name)


def _share_out(own: Path) -> Path:
    """The group of version 2 whose children get controllers. One that systemd has not delegated is left alone."""
    if own.name == SERVICES_GROUP:
        own = own.parent
    if not {"memory", "pids"} <= set((own / "cgroup.subtree_control").read_text().split()):
        if not (own.is_mount() or {"user.delegate", "trusted.delegate"} & set(os.listxattr(own))):
            raise PermissionError(f"{own} is not delegated")
        (own / SERVICES_GROUP).mkdir(exist_ok=True)
        # The machine's root group, which alone has no type, may keep its processes.
        for pid in (own / "cgroup.procs").read_text().split() if (own / "cgroup.type").exists() else ():
            with suppress(ProcessLookupError):
                (own / SERVICES_GROUP / "cgroup.procs").write_text(pid)
        (own / "cgroup.subtree_control").write_text("+memory +pids")
    return own


def _has_counted(file: Path, event: str) -> bool:
    try:
        return bool(re.search(rf"(?m)^{event} [1-9]", file.read_text()))
    except OSError:
        return False
