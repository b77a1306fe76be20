"""Telling what the boot made from the agent's work."""

import os
import re
from pathlib import Path

from offshift_supervisor.workspace.repository import Job, Places, Repository, read, write
from offshift_supervisor.workspace.staging import changed_paths, fingerprint

TOOL_DIRECTORY_NAMES = re.compile(r"node_modules|__pycache__|.*\.egg-info")
TOOL_DIRECTORY_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")


def after_setup(places: Places, job: Job) -> Job:
    repository = Repository(places)
    before = places.recall("checkout")
    if before["head"]:
        # What the script staged or committed is not the agent's work either.
        keeping = ["--intent-to-add"] if before["uncommitted"] else []
        repository.git("reset", "--quiet", "--no-refresh", *keeping, before["head"], "--", ".")
        repository.adopt(before["head"])
    _ignore_tool_directories(repository, before["uncommitted"])
    made = changed_paths(repository, before["head"]).difference(before["uncommitted"])
    places.remember("setup", _describe(repository, made))
    places.settled.touch()
    return {}


def after_start(places: Places) -> None:
    """What the app has written since its launch is not the agent's work, and its new files will go on changing."""
    repository, before = Repository(places), places.recall("checkout")
    launched = (places.private / "start.json").stat().st_ctime_ns
    _ignore_tool_directories(repository, before["uncommitted"])
    changed = changed_paths(repository, before["head"]).difference(before["uncommitted"])
    written = {path for path in changed if os.path.lexists(path) and os.lstat(path).st_ctime_ns >= launched}
    if written:
        untracked = os.fsdecode(repository.output("ls-files", "-z", "--others", "--exclude-standard")).split("\0")
        made = places.recall("setup") or {}
        # One that setup wrote in the same tick of the clock is still setup's.
        new = {path for path in written.intersection(untracked) if made.get(path, [None])[0] != _stamp(path)}
        ignore(places, sorted(new))
        places.remember("setup", made | _describe(repository, written - new))


def left_by_setup(repository: Repository, paths: set[str]) -> set[str]:
    """Those of `paths` that are as setup left them. One that the agent has changed stays the agent's from then on."""
    made = repository.places.recall("setup") or {}
    left = {
        path: made[path]
        for path in paths.intersection(made)
        if made[path][0] == _stamp(path) or made[path][1] == fingerprint(path, repository.object_format)
    }
    if len(left) < len(made):
        repository.places.remember("setup", left)
    return set(left)


def _describe(repository: Repository, paths: set[str]) -> dict[str, list[str | None]]:
    return {path: [_stamp(path), fingerprint(path, repository.object_format)] for path in paths}


def _stamp(path: str) -> str | None:
    if not os.path.lexists(path):
        return None
    status = os.lstat(path)
    return f"{status.st_mode} {status.st_size} {status.st_mtime_ns}"


def _ignore_tool_directories(repository: Repository, uncommitted: list[str]) -> None:
    """Environments and caches change whenever they are used, so they are ignored whole."""
    listed = repository.output("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    found = []
    for top in (path for path in os.fsdecode(listed).split("\0") if path.endswith("/")):
        for directory, children, files in os.walk(top.rstrip("/")):
            is_marked = any(mark in files or mark in children for mark in TOOL_DIRECTORY_MARKS)
            if is_marked or TOOL_DIRECTORY_NAMES.fullmatch(Path(directory).name):
                children.clear()
                if not any(path.startswith(f"{directory}/") for path in uncommitted):
                    found.append(f"{directory}/")
    ignore(repository.places, found)


def ignore(places: Places, paths: list[str]) -> None:
    patterns = ("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
    places.remember("ignored", [*dict.fromkeys((*(places.recall("ignored") or ()), *patterns))])
    keep_ignoring(places)


def keep_ignoring(places: Places) -> None:
    """The rules are in `.git`, so that the agent's own `git add` obeys them; it may have deleted them."""
    exclude = places.dot_git / "info/exclude"
    rules = read(exclude).splitlines()
    if missing := sorted(set(places.recall("ignored") or ()).difference(rules)):
        write(exclude, "".join(f"{rule}\n" for rule in (*rules, *missing)))
