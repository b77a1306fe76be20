"""The files whose change makes setup run again."""

import fnmatch
import os
import re
from collections.abc import Iterator

from offshift_supervisor.boot.commit import Commit

MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "uv.toml", "poetry.lock", "pdm.lock", "pylock.toml"),
    *("Pipfile", "Pipfile.lock", "environment.yml", ".python-version", ".tool-versions", "mise.toml"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "pnpm-workspace.yaml"),
    *("yarn.lock", ".yarnrc", ".yarnrc.yml", ".npmrc", ".nvmrc", "bun.lock", "bun.lockb", "deno.lock"),
    *("Gemfile", "Gemfile.lock", "go.mod", "go.sum", "Cargo.toml", "Cargo.lock", "composer.json", "composer.lock"),
    *("pom.xml", "build.gradle", "build.gradle.kts", "gradle.lockfile", "mix.exs", "mix.lock", "packages.lock.json"),
)
# Each search begins with fixed bytes, which keeps it quick on a long listing.
SEARCHES = (
    *(re.compile(lead + b"(?:%s)\0" % "|".join(map(re.escape, MANIFESTS)).encode()) for lead in (b"\t", b"/")),
    *(re.compile(word + rb"[^\0]*\.(?:txt|in)\0") for word in (b"requirements", b"constraints")),
    re.compile(rb"\t\.offshift/(?!start\.sh\0|offshift\.toml\0)"),
    # A submodule has manifests of its own.
    re.compile(rb" commit \w+\t"),
)
MOST_NAMED = 200


def setup_inputs(commit: Commit, script: str, listed: list[str]) -> list[bytes]:
    """Rows of the listing: manifests and lock files anywhere, scripts that `script` names, and what is listed."""
    listing = commit.listing
    rows = {_row(listing, found.start()) for search in SEARCHES for found in search.finditer(listing)}
    rows.update(_named_scripts(listing, script))
    if listed:
        patterns = [os.path.normpath(path).lstrip("/").replace("**/", "*") for path in listed]
        globs = (glob for pattern in patterns for glob in ("*" if pattern in ("", ".") else pattern, f"{pattern}/*"))
        matches = re.compile(os.fsencode("|".join((*map(fnmatch.translate, globs), r"(?!)")))).match
        exact = tuple(os.fsencode(f"{pattern}/") for pattern in patterns)
        for row in listing.split(b"\0"):
            path = row.partition(b"\t")[2]
            if matches(path) or (path + b"/").startswith(exact):
                rows.add(row)
    return sorted(rows)


def _named_scripts(listing: bytes, script: str) -> Iterator[bytes]:
    words = (os.path.normpath(word) for word in re.findall(r"[\w./-]+", script) if "." in word or "/" in word)
    names = [*dict.fromkeys(words)][:MOST_NAMED] + ["Makefile"] * bool(re.search(r"\bmake\b", script))
    for name in names:
        if (position := listing.find(os.fsencode(f"\t{name}\0"))) > 0:
            row = _row(listing, position)
            if row.startswith(b"100755") or name.endswith((".sh", ".bash", "Makefile")):
                yield row


def _row(listing: bytes, position: int) -> bytes:
    return listing[listing.rfind(b"\0", 0, position) + 1 : listing.find(b"\0", position)]
