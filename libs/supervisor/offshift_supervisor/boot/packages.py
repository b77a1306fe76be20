"""The step `packages`: Debian packages without root, unpacked under the home. Their install scripts do not run."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from offshift_supervisor import layout
from offshift_supervisor.boot.companions import find_server
from offshift_supervisor.boot.environment import KNOWN_COMPANIONS, PREFIX
from offshift_supervisor.workspace.repository import Job, JobFailed, Places, read

# Programs that look under /usr unless a variable says otherwise.
RELOCATED = {"bison": 'M4=m4 BISON_PKGDATADIR="{prefix}/usr/share/bison"', "flex": "M4=m4"}


def packages(places: Places, job: Job) -> None:
    unpacked = places.recall("packages") or []
    servers = [package for _, package in KNOWN_COMPANIONS.values() if find_server(places, package)]
    present = {*_installed(), *unpacked, *servers}
    if not (missing := [name for name in job["packages"] if name not in present]):
        print(f"already installed: {' '.join(job['packages'])}")
        return
    if not shutil.which("apt-get"):
        raise JobFailed(f"{', '.join(missing)} cannot be installed: system packages need Debian or Ubuntu")
    prefix = places.home / PREFIX
    prefix.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for archive in _download(Path(scratch), missing):
            _run("dpkg-deb", "--extract", str(archive), str(prefix))
    _mend_links(prefix)
    _relocate(prefix)
    places.remember("packages", [*unpacked, *missing])
    print(f"unpacked under {prefix}: {' '.join(missing)}")


def _installed() -> list[str]:
    pattern = r"^Package: (\S+)\n(?:\w.*\n)*?Status: \w+ ok installed$"
    return re.findall(pattern, read(Path(layout.DPKG_STATUS)), re.MULTILINE)


def _download(scratch: Path, names: list[str]) -> list[Path]:
    for directory in ("lists/partial", "archives/partial", "none"):
        (scratch / directory).mkdir(parents=True)
    # An image has sources of its own. A sandbox on the host's system is given a copy of the host's.
    sources = Path(layout.APT_SOURCES if not os.path.isdir("/etc/apt/sources.list.d") else "/etc/apt")
    settings = {
        "Dir::State": scratch,
        "Dir::State::status": layout.DPKG_STATUS,
        "Dir::Cache": scratch,
        "Dir::Log": scratch,
        "Dir::Etc::Main": sources / "apt.conf",
        "Dir::Etc::Parts": scratch / "none",
        "Dir::Etc::PreferencesParts": scratch / "none",
        "Dir::Etc::SourceList": sources / "sources.list",
        "Dir::Etc::SourceParts": sources / "sources.list.d",
        "Debug::NoLocking": "true",
        "Acquire::Languages": "none",
        "Acquire::Retries": "3",
        "APT::Install-Recommends": "false",
        # A name is no pattern.
        "APT::Cmd::Pattern-Only": "true",
    }
    config = scratch / "apt.conf"
    config.write_text("".join(f'{name} "{value}";\n' for name, value in settings.items()))
    os.environ["APT_CONFIG"] = str(config)
    _run("apt-get", "--quiet", "update")
    _run("apt-get", "--quiet", "--yes", "--download-only", "install", *names)
    return sorted(scratch.glob("archives/*.deb"))


def _run(*command: str) -> None:
    if status := subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise JobFailed(f"`{' '.join(command)}` exited with status {status}")


def _relocate(prefix: Path) -> None:
    for name, variables in RELOCATED.items():
        program, moved = prefix / "usr/bin" / name, prefix / "usr/libexec" / name
        if program.is_file() and not program.read_bytes().startswith(b"#!"):
            moved.parent.mkdir(exist_ok=True)
            program.replace(moved)
            program.write_text(f'#!/bin/sh\nexec env {variables.format(prefix=prefix)} "{moved}" "$@"\n')
            program.chmod(0o755)


def _mend_links(prefix: Path) -> None:
    """A package's link may mean a file of another that was unpacked here, or one that is on the system."""
    for link in filter(Path.is_symlink, prefix.rglob("*")):
        meant = os.path.normpath(Path("/", link.parent.relative_to(prefix), link.readlink()))
        link.unlink()
        link.symlink_to(f"{prefix}{meant}" if os.path.lexists(f"{prefix}{meant}") else meant)
