"""Environments, caches and compiled files. They change whenever they are used, so they are ignored whole."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path

from offshift_supervisor.workspace.repository import Places, Repository, read, write

ALWAYS_IGNORED = ("__pycache__/",)
TOOL_DIRECTORY_NAMES = re.compile(r"node_modules|.*\.egg-info")
TOOL_DIRECTORY_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")
# Only what a tool writes counts here: the agent may mean a `node_modules` of its own as a test's fixture.
MARKED_BY_A_TOOL = re.compile(
    r"(.+)/(?:pyvenv\.cfg|CACHEDIR\.TAG|conda-meta/history)|(.+\.egg-info)/SOURCES\.txt"
    r"|((?:.+/)?node_modules)/\.(?:package-lock\.json|modules\.yaml|yarn-integrity|yarn-state\.yml)"
)
# As much as git looks at to call a file binary.
SNIFFED_BYTES = 8000
NAMED_PATHS = 10


def ignore_what_the_boot_installed(repository: Repository, uncommitted: list[str]) -> None:
    found = []
    for top in (path for path in untracked(repository, "--directory") if path.endswith("/")):
        for directory, children, files in os.walk(top.rstrip("/")):
            is_marked = any(mark in files or mark in children for mark in TOOL_DIRECTORY_MARKS)
            if is_marked or TOOL_DIRECTORY_NAMES.fullmatch(Path(directory).name):
                children.clear()
                if not any(path.startswith(f"{directory}/") for path in uncommitted):
                    found.append(f"{directory}/")
    ignore(repository.places, found)


def ignore_what_the_boot_compiled(repository: Repository, made: set[str]) -> None:
    """Otherwise the agent's next build would publish them."""
    if binary := set(filter(_is_binary, made)):
        ignore(repository.places, sorted(binary.intersection(untracked(repository))))


def ignore_what_the_agent_installed(repository: Repository, changed: Collection[str]) -> bool:
    """Whether there was any. A directory of which git tracks a file is the repository's own."""
    marked = {f"{found[found.lastindex or 0]}/" for found in map(MARKED_BY_A_TOOL.fullmatch, changed) if found}
    if marked:
        new = tuple(path for path in untracked(repository, "--directory") if path.endswith("/"))
        marked = {directory for directory in marked if directory.startswith(new)}
    if marked:
        ignore(repository.places, sorted(marked))
        # The agent may have meant one, or put files of its own there.
        print(
            f"left out of the work, as an environment or a cache: {named(sorted(marked))}. "
            "To keep a file there, ask the agent to `git add -f` it.",
            file=sys.stderr,
        )
    return bool(marked)


def named(paths: list[str]) -> str:
    return ", ".join(map(repr, paths[:NAMED_PATHS])) + (" and more" if paths[NAMED_PATHS:] else "")


def untracked(repository: Repository, *options: str) -> list[str]:
    return os.fsdecode(repository.output("ls-files", "-z", "--others", "--exclude-standard", *options)).split("\0")[:-1]


def ignore(places: Places, paths: list[str]) -> None:
    patterns = ("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
    places.remember("ignored", [*dict.fromkeys((*(places.recall("ignored") or ()), *patterns))])
    keep_ignoring(places)


def keep_ignoring(places: Places) -> None:
    """The rules are in `.git`, so that the agent's own `git add` obeys them; it may have deleted them."""
    exclude = places.dot_git / "info/exclude"
    rules = read(exclude).splitlines()
    if missing := sorted({*ALWAYS_IGNORED, *(places.recall("ignored") or ())}.difference(rules)):
        write(exclude, "".join(f"{rule}\n" for rule in (*rules, *missing)))


def _is_binary(path: str) -> bool:
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return b"\0" in file.read(SNIFFED_BYTES)
