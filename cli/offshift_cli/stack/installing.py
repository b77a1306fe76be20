"""`offshift install`: what offshift runs but pip does not bring."""

import asyncio
import subprocess
from pathlib import Path

from offshift_cli.client.arguments import parser_for
from offshift_cli.main import CommandError
from offshift_cli.stack.serving import check_settings
from offshift_sandboxes.agents import install as agents

SCRIPT = Path(__file__).with_name("install-packages")
# What each part needs of Debian, beside the script's group `run`.
PARTS = {"browser": ["browser"], "claude": [], "codex": [], "opencode": ["npm"]}


def install(argv: list[str]) -> int:
    parser = parser_for("install")
    parser.epilog = "It uses sudo for the packages, and neither starts nor enables their system daemons."
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"also install these: {', '.join(PARTS)}")
    parts = parser.parse_args(argv).parts
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    check_settings()
    if subprocess.call(["/bin/sh", SCRIPT, "run", *(name for part in parts for name in PARTS[part])]):
        return 1
    directory = agents.InstallSettings().agent_directory
    for name in parts:
        if not agents.is_installed(name, directory):
            package = agents.PACKAGES[name]
            print(f"Installing {name} ({package.name} {package.version}) in {directory}", flush=True)
            try:
                asyncio.run(agents.install(name, directory))
            except agents.InstallFailed as error:
                raise CommandError(str(error)) from None
    print(f"Installed: {', '.join(['what offshift needs to run', *parts])}")
    return 0
