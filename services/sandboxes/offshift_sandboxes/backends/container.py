"""What the engine is asked to make for one sandbox."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offshift_sandboxes.backends.runtime import ENVIRONMENT, OWN_PROGRAMS, sandbox_owner
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_supervisor import layout

UNFIT = "the image has no"
# Runs as process 1, and becomes the supervisor.
ENTRY = f"""
import os, runpy, sys
def has(name): return any(os.access(os.path.join(path, name), os.X_OK) for path in os.get_exec_path())
if missing := [name for name in ("git", "bash") if not has(name)]:
    sys.exit("{UNFIT} " + " and no ".join(missing) + " on its PATH; install both git and bash in it")
runpy.run_module("offshift_supervisor", run_name="__main__")
"""


def describe_container(
    image: Mapping[str, Any],
    command: list[str],
    labels: Mapping[str, str],
    read_only: Mapping[str, Path],
    writable: Mapping[str, Path],
    settings: BackendSettings,
) -> dict[str, Any]:
    """`image` is the engine's description of it."""
    built = image.get("Config") or {}
    inherited = dict(variable.partition("=")[::2] for variable in built.get("Env") or ())
    environment = ENVIRONMENT | {name: inherited[name] for name in ("LANG", "SHELL") if name in inherited}
    if "PATH" in inherited:
        environment["PATH"] = f"{OWN_PROGRAMS}:{inherited['PATH']}"
    mounts = {**read_only, **writable}
    return {
        "Image": image["Id"],
        "Entrypoint": command,
        "Cmd": [],
        "Env": [f"{name}={value}" for name, value in environment.items()],
        "User": f"{sandbox_owner() or os.getuid()}:{sandbox_owner() or os.getgid()}",
        "Hostname": "sandbox",
        "WorkingDir": layout.WORKSPACE,
        "Labels": labels,
        "Healthcheck": {"Test": ["NONE"]},
        "NetworkDisabled": True,
        "HostConfig": {
            "NetworkMode": "none",
            "IpcMode": "private",
            "Init": False,
            "ReadonlyRootfs": True,
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "Memory": int(settings.sandbox_memory_bytes),
            "MemorySwap": int(settings.sandbox_memory_bytes),
            "ShmSize": int(settings.sandbox_memory_bytes),
            "PidsLimit": settings.sandbox_processes,
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
            # Only the supervisor's last words go there.
            "LogConfig": {"Type": "json-file", "Config": {"max-size": "64k", "max-file": "1"}},
            "Mounts": [
                {"Type": "bind", "Source": str(source.resolve()), "Target": target, "ReadOnly": target not in writable}
                for target, source in mounts.items()
            ],
            # A volume would be disk that no limit counts.
            "Tmpfs": {path: "mode=1777" for path in built.get("Volumes") or () if os.path.normpath(path) not in mounts},
        },
    }
