"""The variables that every step and the agent get."""

import os
import re

from offshift_supervisor import layout
from offshift_supervisor.boot.recipe import Recipe

# Under the home. Debian packages are unpacked here as if it were the root.
PREFIX = ".offshift/packages"
# Companions that need only their name: the usual port, and the Debian package.
KNOWN_COMPANIONS = {"postgres": (5432, "postgresql"), "redis": (6379, "redis-server")}
# These would change how the sandbox itself runs.
RESERVED = re.compile(r"HOME|USER|LD_PRELOAD|(GIT|OFFSHIFT)_.*|(?i:(https?|all|no)_proxy)")


def environment(recipe: Recipe, packages: list[str]) -> dict[str, str]:
    env = _package_variables(packages) if packages else {"PATH": layout.PATH}
    if "setup" in recipe or "start" in recipe:
        env["PATH"] = f"{layout.WORKSPACE}/.venv/bin:{layout.WORKSPACE}/node_modules/.bin:{env['PATH']}"
    own = {name: value for name, value in recipe.get("env", {}).items() if not RESERVED.fullmatch(name)}
    if path := own.pop("PATH", None):
        before, _, after = path.replace("${PATH}", "$PATH").partition("$PATH")
        env["PATH"] = ":".join(dict.fromkeys(filter(None, f"{before}:{env['PATH']}:{after}".split(":"))))
    env |= own
    for companion in recipe.get("companions", ()):
        if "command" not in companion:
            env |= _addresses(companion["name"], port_of(companion))
    return env


def port_of(companion: Recipe) -> int | None:
    port: int | None = companion.get("port")
    return port if port or "command" in companion else KNOWN_COMPANIONS[companion["name"]][0]


def _addresses(name: str, port: int | None) -> dict[str, str]:
    if name == "redis":
        return {"REDIS_URL": f"redis://127.0.0.1:{port}/0"}
    url = f"postgresql://postgres@127.0.0.1:{port}/app"
    return {"DATABASE_URL": url, "PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "postgres", "PGDATABASE": "app"}


def _package_variables(packages: list[str]) -> dict[str, str]:
    def under(*directories: str) -> str:
        return ":".join(f"{layout.HOME}/{PREFIX}/{directory}" for directory in directories)

    triplet = f"{os.uname().machine}-linux-gnu"
    libraries = under(f"usr/lib/{triplet}", f"lib/{triplet}", "usr/lib")
    env = {
        "PATH": f"{layout.PATH}:{under('usr/bin', 'usr/sbin', 'bin', 'sbin', 'usr/games')}",
        "LD_LIBRARY_PATH": libraries,
        "LIBRARY_PATH": libraries,
        "CPATH": under("usr/include", f"usr/include/{triplet}"),
        "PKG_CONFIG_PATH": under(f"usr/lib/{triplet}/pkgconfig", "usr/share/pkgconfig"),
        "PERL5LIB": under("usr/share/perl5"),
        "XDG_DATA_DIRS": f"/usr/local/share:/usr/share:{under('usr/share')}",
    }
    # Only when asked for, since it comes before a virtual environment's own packages.
    if any(name.startswith("python3-") for name in packages):
        env["PYTHONPATH"] = under("usr/lib/python3/dist-packages")
    return env
