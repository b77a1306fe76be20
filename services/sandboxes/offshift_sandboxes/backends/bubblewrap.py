"""Sandboxes as bubblewrap processes. They are detached, and found again by a tag on their command line."""

import asyncio
import resource
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from offshift_chassis.spawning import process_ended
from offshift_contracts.limits import keep_end
from offshift_contracts.values import Cause, Failure
from offshift_sandboxes.backends.cgroups import SandboxCgroups
from offshift_sandboxes.backends.interface import StartFailed
from offshift_sandboxes.backends.libraries import own_loader
from offshift_sandboxes.backends.limits import LimitWatch, LimitWatches, Meter
from offshift_sandboxes.backends.processes import kill_tagged, tagged_processes
from offshift_sandboxes.backends.runtime import ENVIRONMENT, Runtime, python_command, sandbox_owner
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.backends.tally import Tally
from offshift_sandboxes.directory import SandboxDirectory
from offshift_supervisor import layout

SYSTEM_DIRECTORIES = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
# What programs under /usr need of /etc. None of these holds a credential.
SHARED_ETC = (
    *("alternatives", "ca-certificates", "crypto-policies", "fonts", "java-*", "ld.so.*", "localtime", "magic*"),
    *("mime.types", "os-release", "perl", "pki/ca-trust", "pki/tls/certs", "protocols", "python3*", "services"),
    *("ssl/certs", "ssl/openssl.cnf", "terminfo", "debian_version", "apt/keyrings", "apt/trusted.gpg*"),
)
ISOLATION = (
    *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--hostname", "sandbox", "--as-pid-1", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm"),
)
ERRORS_FILE = "errors"
DYING_CHECKS = 1000


class Bubblewrap:
    def __init__(self, host: str, runtime: Runtime, directory: Path, settings: BackendSettings) -> None:
        self._tag, self._runtime, self._settings = f"offshift-sandbox:{host}", runtime, settings
        self._python = python_command(own_loader())
        self._cgroups = SandboxCgroups(host, directory / "cgroups", settings)
        self._cgroups.remove_unused()
        self._notes = directory / "renamed"
        self._notes.mkdir(exist_ok=True)
        self._first_names = {note.name: note.readlink().name for note in self._notes.iterdir()}
        """Of sandboxes that began as spares. Their processes and groups keep that name."""
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._watches = LimitWatches(settings, self._meter)

    def command(self, module: str, *arguments: str) -> list[str]:
        return [*self._python, "-m", module, *arguments]

    async def running(self) -> set[str]:
        renamed = {first: sandbox for sandbox, first in self._first_names.items()}
        return {renamed.get(name, name) for name in tagged_processes(self._tag)}

    def rename(self, spare: SandboxDirectory, directory: SandboxDirectory) -> None:
        """A running sandbox answers to another name from now on."""
        (self._notes / directory.sandbox).symlink_to(spare.sandbox)
        self._first_names[directory.sandbox] = spare.sandbox
        self._children[directory.sandbox] = self._children.pop(spare.sandbox)
        self._watches.pop(spare.sandbox, None)
        self._watches.of(directory, is_new=True)

    async def system_id(self, image: str | None) -> str:
        """The host's release. Updates within one keep what was built working."""
        return "".join(path.read_text() for path in Path("/etc").glob("os-release"))

    async def start(self, directory: SandboxDirectory, read_only: Mapping[str, Path], image: str | None) -> None:
        owner, read_only = sandbox_owner(), self._runtime.read_only(directory, read_only)
        cgroup = self._cgroups.create(directory.sandbox)
        self._watches.of(directory, is_new=True)
        arguments = [
            *(cgroup.entering(self._cgroups.processor_group()) if cgroup else ()),
            "bwrap",
            *ISOLATION,
            *_system_mounts(self._settings.home),
        ]
        for option, mounts in (("--ro-bind", _shared_etc() | read_only), ("--bind", directory.writable)):
            for inside, outside in mounts.items():
                # Left to itself, bubblewrap makes the directories above a mount for their owner alone.
                arguments += ["--dir", str(Path(inside).parent), option, str(outside), inside]
        arguments += ["--remount-ro", "/", "--chdir", layout.WORKSPACE]
        if owner is None:
            arguments += ["--unshare-user", "--", *(() if cgroup else self._fork_barrier())]
        else:
            arguments += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP", "--"]
            arguments += ["setpriv", f"--reuid={owner}", f"--regid={owner}", "--clear-groups"]
            arguments += ["--inh-caps=-all", "--bounding-set=-all", "--no-new-privs"]
        arguments += self.command("offshift_supervisor", f"{self._tag}:{directory.sandbox}")
        try:
            with (directory.path / ERRORS_FILE).open("wb") as errors:
                self._children[directory.sandbox] = subprocess.Popen(
                    arguments,
                    env=ENVIRONMENT,
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    start_new_session=True,
                )
        except OSError as error:
            raise StartFailed(f"bubblewrap did not start: {error}") from None

    async def broken_limit(self, directory: SandboxDirectory) -> Failure | None:
        return await self._watches.of(directory).broken()

    async def ended(self, directory: SandboxDirectory) -> Failure:
        watch = self._watches.of(directory)
        failure = await watch.until(self._death(directory, watch))
        if watch.is_out_of_disk:
            await kill_tagged(self._tag, self._first_name(directory.sandbox))
        return failure

    async def kill(self, sandbox: str) -> None:
        if sandbox in self._first_names.values():
            return
        name = self._first_name(sandbox)
        self._watches.pop(sandbox, None)
        if child := self._children.pop(sandbox, None):
            child.kill()
            await process_ended(child.pid)
            child.wait()
        await kill_tagged(self._tag, name)
        # A process that is dying has lost its tag, and is still in its group.
        for _ in range(DYING_CHECKS):
            if self._cgroups.remove(name):
                break
            await asyncio.sleep(0.01)
        if self._first_names.pop(sandbox, None):
            (self._notes / sandbox).unlink()

    def _first_name(self, sandbox: str) -> str:
        return self._first_names.get(sandbox, sandbox)

    async def _death(self, directory: SandboxDirectory, watch: LimitWatch) -> Failure:
        child, name = self._children.get(directory.sandbox), self._first_name(directory.sandbox)
        if pid := child.pid if child else min(tagged_processes(self._tag)[name], default=None):
            await process_ended(pid)
        said = ""
        with suppress(OSError), (directory.path / ERRORS_FILE).open("rb") as errors:
            said = errors.read(16_000).decode(errors="replace").strip()
        if said.startswith(("bwrap:", "setpriv:", "cgroup:", "prlimit:")):
            message = f"the sandbox did not start: {keep_end(said, 1000)}"
            return Failure(code=Cause.SANDBOX_START_FAILED, message=message)
        return watch.failure_from(said)

    def _meter(self, sandbox: str) -> Meter | None:
        if cgroup := self._cgroups.find(name := self._first_name(sandbox)):
            return cgroup
        for pid in tagged_processes(self._tag)[name]:
            with suppress(OSError):
                # Until it has become the supervisor, a process may still see the host's `/proc`.
                if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(f"{self._python[0]}\0".encode()):
                    return Tally(pid, self._settings)
        return None

    def _fork_barrier(self) -> list[str]:
        """Holds between two tallies. The kernel counts for each user namespace."""
        most, (_, hard) = 2 * self._settings.sandbox_processes, resource.getrlimit(resource.RLIMIT_NPROC)
        return ["prlimit", f"--nproc={most}"] if hard == resource.RLIM_INFINITY or most < hard else []


def _system_mounts(hidden: Path) -> Iterator[str]:
    """`hidden` stays out of sight even if it lies in a system directory."""
    for path in (Path("/", name) for name in SYSTEM_DIRECTORIES):
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), str(path))
        elif path.is_dir():
            yield from ("--ro-bind", str(path), str(path))
            for private in {hidden.resolve(), Path.home().resolve()}:
                if private.is_relative_to(path) and len(private.parts) > 3:
                    yield from ("--tmpfs", str(private))


def _shared_etc() -> dict[str, Path]:
    paths = (Path(layout.DPKG_STATUS), *(path for pattern in SHARED_ETC for path in Path("/etc").glob(pattern)))
    return {str(path): path for path in paths if path.exists()}
