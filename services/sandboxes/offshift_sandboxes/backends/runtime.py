"""What offshift brings into every sandbox: this Python, the supervisor, and a generated `/etc`."""

import compileall
import hashlib
import os
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

import offshift_supervisor
from offshift_sandboxes.backends.apt_sources import apt_sources
from offshift_sandboxes.directory import SandboxDirectory
from offshift_supervisor import layout

# No account on the host has this id.
UID_UNDER_ROOT = 61_471
USER = "agent"
OWN_PROGRAMS = f"{layout.HOME}/.local/bin"

_PYTHON = f"{layout.PYTHON}/bin/python"
_PROXY = f"http://127.0.0.1:{layout.PROXY_PORT}"

ENVIRONMENT = {
    "PATH": layout.PATH,
    "HOME": layout.HOME,
    "USER": USER,
    "SHELL": "/bin/bash",
    "LANG": "C.UTF-8",
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), _PROXY),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1"),
}


def sandbox_owner() -> int | None:
    """The user to become: None unless the host runs as root."""
    return UID_UNDER_ROOT if os.geteuid() == 0 else None


class Runtime:
    """Its files are a copy, named by their content, so that an upgrade changes nothing under a running sandbox."""

    def __init__(self, directory: Path) -> None:
        stdlib = Path(sysconfig.get_path("stdlib"))
        files = _supervisor_files() | _generated_files(stdlib.name)
        root = directory / hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:16]
        if not root.exists():
            _write(root, files)
        self._mounts = {
            layout.PACKAGES: root / "lib",
            _PYTHON: Path(sys.executable).resolve(),
            f"{_PYTHON}._pth": root / "python._pth",
            f"{layout.PYTHON}/lib": stdlib.parent,
            **{f"/etc/{path.name}": path for path in (root / "etc").iterdir()},
        }

    def read_only(self, directory: SandboxDirectory, more: Mapping[str, Path]) -> dict[str, Path]:
        """By their paths inside."""
        return {**self._mounts, **more, str(Path(layout.BROKER_SOCKET).parent): directory.broker_socket.parent}


def python_command(loader: Path | None, *libraries: str) -> list[str]:
    """Its own libraries are not where its build expects them. A variable would leak to every program it starts."""
    path = ":".join([*libraries, f"{layout.PYTHON}/lib"])
    return [str(loader), "--library-path", path, _PYTHON] if loader else [_PYTHON]


def _supervisor_files() -> dict[str, str]:
    package = Path(offshift_supervisor.__file__).parent
    return {f"lib/{path.relative_to(package.parent)}": path.read_text() for path in package.rglob("*.py")}


def _generated_files(stdlib_name: str) -> dict[str, str]:
    uid, gid = sandbox_owner() or os.getuid(), sandbox_owner() or os.getgid()
    stdlib = f"{layout.PYTHON}/lib/{stdlib_name}"
    return {
        # With this file beside it, Python takes its path from nowhere else, and skips `site`.
        "python._pth": f"{stdlib}\n{stdlib}/lib-dynload\n{layout.PACKAGES}\n",
        "etc/passwd": f"root:x:0:0::/root:/bin/false\n{USER}:x:{uid}:{gid}::{layout.HOME}:/bin/bash\n",
        "etc/group": f"root:x:0:\n{USER}:x:{gid}:\n",
        "etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        # No name server is there, but resolvers that read this file themselves raise without it.
        "etc/resolv.conf": "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n",
        **{f"lib/apt/{name}": text for name, text in apt_sources().items()},
    }


def _write(root: Path, files: dict[str, str]) -> None:
    draft = root.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)
    for name, text in files.items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_text(text)
    compileall.compile_dir(draft / "lib", ddir=layout.PACKAGES, quiet=2)
    for path in draft.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    draft.rename(root)
