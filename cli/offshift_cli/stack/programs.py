"""Finding the programs that offshift runs."""

import os
import shutil
from pathlib import Path

from offshift_cli.main import CommandError


def missing(program: str, package: str) -> CommandError:
    return CommandError(f"{program} is not installed; on Debian or Ubuntu: sudo apt-get install {package}")


def find_program(name: str) -> Path:
    # Debian puts nats-server in /usr/sbin, which is not on an ordinary user's PATH.
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return Path(found).absolute()
    raise CommandError(f"{name} is not installed; `offshift install` installs it, and all else that is missing")


def find_postgres(version: str | None = None) -> Path:
    """The directory of PostgreSQL's programs: of this major version if it is installed, or else the newest."""
    installed = {path.parts[-3]: path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/initdb")}
    if version in installed:
        return installed[version]
    if installed and not (version and shutil.which("postgres")):
        newest = max(installed, key=float)
        if version:
            raise missing(f"PostgreSQL {version}, which wrote the database,", f"postgresql-{version}")
        return installed[newest]
    return Path(os.path.realpath(find_program("postgres"))).parent


def find_postgres_client(name: str, server_version: int) -> Path:
    """The nearest in version to the server, and not older: that could not read it."""
    installed = {float(path.parts[-3]): path for path in Path("/usr/lib/postgresql").glob(f"*/bin/{name}")}
    if fitting := [version for version in installed if version >= server_version]:
        return installed[min(fitting)]
    if not installed and (found := shutil.which(name)):
        return Path(found)
    raise missing(f"{name} for PostgreSQL {server_version}", f"postgresql-client-{server_version}")
