"""Sandboxes as bubblewrap processes. They are detached, and found again by a tag on their command line."""

import asyncio
import os
import signal
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from offshift_contracts.limits import keep_end
from offshift_contracts.values import Cause, Failure
from offshift_sandboxes.backends.interface import StartFailed
from offshift_sandboxes.backends.runtime import ENVIRONMENT, Runtime, sandbox_owner
from offshift_sandboxes.directory import SandboxDirectory
from offshift_supervisor import layout

SYSTEM_DIRECTORIES = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
# What programs under /usr need of /etc. None of these holds a credential.
SHARED_ETC = (
    *("alternatives", "ca-certificates", "crypto-policies", "fonts", "java-*", "ld.so.*", "localtime", "magic*"),
    *("mime.types", "os-release", "perl", "pki/ca-trust", "pki/tls/certs", "protocols", "python3*", "services"),
    *("ssl/certs", "ssl/openssl.cnf", "terminfo", "debian_version"),
)
ISOLATION = (
    *("--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--hostname", "sandbox", "--as-pid-1", "--new-session", "--cap-drop", "ALL"),
    *("--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm"),
)
ERRORS_FILE = "errors"


def _tagged_processes(host: str) -> dict[str, list[int]]:
    """The processes of each of this host's sandboxes: bubblewrap's, and the supervisor."""
    found, tag = defaultdict(list), f"\0offshift-sandbox:{host}:".encode()
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (five times faster)
        with suppress(OSError), open(f"/proc/{name}/cmdline", "rb") as file:  # noqa: PTH123
            _, is_tagged, sandbox = file.read().rpartition(tag)
            if is_tagged:
                found[sandbox.rstrip(b"\0").decode(errors="replace")].append(int(name))
    return found


async def _ended(pid: int, send: signal.Signals | None = None) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    with suppress(ProcessLookupError):
        pidfd = os.pidfd_open(pid)
        try:
            loop.add_reader(pidfd, ended.set)
            if send:
                signal.pidfd_send_signal(pidfd, send)
            await ended.wait()
        finally:
            loop.remove_reader(pidfd)
            os.close(pidfd)


class Bubblewrap:
    def __init__(self, host: str, runtime: Runtime, hidden: Path) -> None:
        """`hidden` stays out of sight even if it lies in a system directory."""
        self._host, self._runtime, self._hidden = host, runtime, hidden
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def command(self, module: str, *arguments: str) -> list[str]:
        return self._runtime.command(module, *arguments)

    async def running(self) -> set[str]:
        return set(_tagged_processes(self._host))

    async def start(self, directory: SandboxDirectory, read_only: Mapping[str, Path], image: str | None) -> None:
        owner, runtime = sandbox_owner(), self._runtime
        read_only = {
            **runtime.mounts,
            **read_only,
            str(Path(layout.BROKER_SOCKET).parent): directory.broker_socket.parent,
        }
        arguments = ["bwrap", *ISOLATION, *_system_mounts(self._hidden)]
        for option, mounts in (("--ro-bind", _shared_etc() | read_only), ("--bind", directory.writable)):
            for inside, outside in mounts.items():
                # Left to itself, bubblewrap makes the directories above a mount for their owner alone.
                arguments += ["--dir", str(Path(inside).parent), option, str(outside), inside]
        arguments += ["--remount-ro", "/", "--chdir", layout.WORKSPACE]
        if owner is None:
            arguments += ["--unshare-user", "--"]
        else:
            arguments += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP", "--"]
            arguments += ["setpriv", f"--reuid={owner}", f"--regid={owner}", "--clear-groups"]
            arguments += ["--inh-caps=-all", "--bounding-set=-all", "--no-new-privs"]
        arguments += runtime.command("offshift_supervisor", f"offshift-sandbox:{self._host}:{directory.sandbox}")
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

    async def ended(self, directory: SandboxDirectory) -> Failure:
        child = self._children.get(directory.sandbox)
        if pid := child.pid if child else min(_tagged_processes(self._host)[directory.sandbox], default=None):
            await _ended(pid)
        said = ""
        with suppress(OSError), (directory.path / ERRORS_FILE).open("rb") as errors:
            said = keep_end(errors.read(16_000).decode(errors="replace").strip(), 1000)
        if said.startswith(("bwrap:", "setpriv:")):
            return Failure(code=Cause.SANDBOX_START_FAILED, message=f"the sandbox did not start: {said}")
        return Failure(
            code=Cause.SANDBOX_LOST, message=f"the sandbox died: {said}" if said else "the sandbox was killed"
        )

    async def kill(self, sandbox: str) -> None:
        """When its supervisor has ended, the kernel has ended all else in it."""
        if child := self._children.pop(sandbox, None):
            child.kill()
            await _ended(child.pid)
            child.wait()
        while pids := _tagged_processes(self._host)[sandbox]:
            await asyncio.gather(*(_ended(pid, signal.SIGKILL) for pid in pids))


def _system_mounts(hidden: Path) -> Iterator[str]:
    for path in (Path("/", name) for name in SYSTEM_DIRECTORIES):
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), str(path))
        elif path.is_dir():
            yield from ("--ro-bind", str(path), str(path))
            for private in {hidden.resolve(), Path.home().resolve()}:
                if private.is_relative_to(path) and len(private.parts) > 3:
                    yield from ("--tmpfs", str(private))


def _shared_etc() -> dict[str, Path]:
    return {str(path): path for pattern in SHARED_ETC for path in Path("/etc").glob(pattern) if path.exists()}
