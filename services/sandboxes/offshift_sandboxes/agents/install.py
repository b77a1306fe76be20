"""Installs the agents' programs from their makers' packages."""

import asyncio
import fcntl
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import uv
from pydantic import Field

from offshift_chassis.settings import Settings
from offshift_contracts.limits import keep_end
from offshift_sandboxes.company import CompanySettings
from offshift_supervisor import layout

DOWNLOAD_SECONDS = 1800


class InstallFailed(Exception):
    pass


@dataclass(frozen=True)
class Installed:
    root: Path
    """To be mounted at `layout.AGENT`."""

    program: tuple[str, ...]
    """The command inside the sandbox."""


def _from_pypi(name: str, version: str, target: Path) -> list[str]:
    options = ["--no-deps", "--only-binary=:all:", "--no-cache", f"--python={sys.executable}", f"--target={target}"]
    return [uv.find_uv_bin(), "pip", "install", *options, f"{name}=={version}"]


def _from_npm(name: str, version: str, target: Path) -> list[str]:
    options = ["--ignore-scripts", "--no-audit", "--no-fund", f"--cache={target}/cache", f"--prefix={target}"]
    return ["npm", "install", *options, f"{name}@{version}"]


@dataclass(frozen=True)
class Package:
    client: Callable[[str, str, Path], list[str]]
    name: str
    version: str
    kept: str
    """The directory in the package that holds what runs."""

    program: str

    def root(self, directory: Path) -> Path:
        return directory / f"{self.name}-{self.version}"


# The baseline build also runs on processors without AVX2.
_OPENCODE = "opencode-linux-arm64" if platform.machine() == "aarch64" else "opencode-linux-x64-baseline"

PACKAGES = {
    "claude": Package(_from_pypi, "claude-agent-sdk", "0.2.205", "claude_agent_sdk/_bundled", "claude"),
    "codex": Package(_from_pypi, "openai-codex-cli-bin", "0.173.0", "codex_cli_bin", "bin/codex"),
    "opencode": Package(_from_npm, _OPENCODE, "1.19.5", f"node_modules/{_OPENCODE}/bin", "opencode"),
}


def default_directory() -> Path:
    return platformdirs.user_cache_path("offshift") / "agents"


def is_installed(name: str, directory: Path) -> bool:
    """Whether `install` has nothing to fetch."""
    return name not in PACKAGES or PACKAGES[name].root(directory).exists()


async def install(name: str, directory: Path) -> Installed | None:
    """The agent's program, fetched if need be. None for an agent that has no package."""
    if not (package := PACKAGES.get(name)):
        return None
    if not is_installed(name, directory):
        try:
            await asyncio.to_thread(_fetch, package, directory.absolute())
        except (OSError, subprocess.TimeoutExpired, InstallFailed) as error:
            raise InstallFailed(f"Could not install {name} ({package.name} {package.version}): {error}") from None
    return Installed(package.root(directory), (f"{layout.AGENT}/{package.program}",))


def _fetch(package: Package, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / f".{package.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if package.root(directory).exists():
            return
        # One name, so that the next attempt clears what a killed one left.
        draft = directory / f".{package.name}.draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            _run(package.client(package.name, package.version, draft), draft)
            kept = draft / package.kept
            if not (kept / package.program).is_file():
                raise InstallFailed(f"the package has no program for {platform.machine()}")
            for path in (kept, *kept.rglob("*")):
                path.chmod(0o755 if path.is_dir() or path.stat().st_mode & 0o100 else 0o644)
            kept.rename(package.root(directory))
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _run(command: list[str], directory: Path) -> None:
    if not shutil.which(command[0]):
        raise InstallFailed(f"that needs {command[0]}, which is missing: run `offshift install opencode`")
    company = CompanySettings()
    env = company.host_environment() | company.mirror_environment()
    # npm reads its variables in any case.
    replaced = {name.lower() for name in env}
    env |= {name: value for name, value in os.environ.items() if name.lower() not in replaced}
    done = subprocess.run(
        command,
        cwd=directory,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=DOWNLOAD_SECONDS,
        check=False,
    )
    if done.returncode:
        raise InstallFailed(keep_end(done.stderr.decode(errors="replace").strip(), 2000))


class InstallSettings(Settings):
    agent_directory: Path = Field(
        default_factory=default_directory,
        description="Where agents' programs are kept; by default, `~/.cache/offshift/agents`.",
    )
