"""This Python's loader and shared libraries, for an image that has other ones or none."""

import hashlib
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path


def own_loader() -> Path | None:
    found = re.search(r"/\S*/ld-[^/\s]*\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.MULTILINE)
    return Path(found[0]) if found else None


def copy_libraries(directory: Path, loader: Path) -> Path:
    """Into a directory named by their versions, so that an upgrade changes nothing under a running sandbox."""
    python, modules = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"), "lib-dynload")
    versions = [(str(path), path.stat().st_mtime_ns) for path in (python, modules, loader.parent) if path.exists()]
    root = directory / hashlib.sha256(repr(versions).encode()).hexdigest()[:16]
    if root.exists():
        return root
    listed = subprocess.run(["ldd", python, *modules.glob("*.so")], capture_output=True, text=True).stdout
    libraries = dict(re.findall(r"(?m)^\s+([^/\s]+) => (/.*) \(0x", listed))
    # The C library opens the unwinder by name when a thread exits.
    libraries |= {path.name: path for path in (loader, loader.with_name("libgcc_s.so.1")) if path.exists()}
    draft = directory / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for name, path in libraries.items():
        shutil.copyfile(path, draft / name).chmod(0o755)
    draft.chmod(0o755)
    return draft.rename(root)
