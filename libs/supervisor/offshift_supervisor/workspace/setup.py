"""Telling what the boot made from the agent's work."""

import os

from offshift_supervisor.workspace import submodules
from offshift_supervisor.workspace.products import (
    ignore,
    ignore_what_the_boot_compiled,
    ignore_what_the_boot_installed,
    untracked,
)
from offshift_supervisor.workspace.repository import Job, Places, Repository
from offshift_supervisor.workspace.staging import changed_paths, fingerprint


def after_setup(places: Places, job: Job) -> Job:
    repository = Repository(places)
    before = places.recall("checkout")
    if before["head"]:
        # What the script staged or committed is not the agent's work either.
        keeping = ["--intent-to-add"] if before["uncommitted"] else []
        repository.git("reset", "--quiet", "--no-refresh", *keeping, before["head"], "--", ".")
        repository.adopt(before["head"])
    made = _changed_by_the_boot(repository, before)
    ignore_what_the_boot_compiled(repository, made)
    places.remember("setup", _describe(repository, made))
    places.settled.touch()
    return {}


def after_start(places: Places) -> None:
    """What the app has written since its launch is not the agent's work, and its new files will go on changing."""
    repository, before = Repository(places), places.recall("checkout")
    launched = (places.private / "start.json").stat().st_ctime_ns
    changed = _changed_by_the_boot(repository, before)
    written = {path for path in changed if os.path.lexists(path) and os.lstat(path).st_ctime_ns >= launched}
    if written:
        made = places.recall("setup") or {}
        # One that setup wrote in the same tick of the clock is still setup's.
        new = {
            path for path in written.intersection(untracked(repository)) if made.get(path, [None])[0] != _stamp(path)
        }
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


def _changed_by_the_boot(repository: Repository, checkout: Job) -> set[str]:
    ignore_what_the_boot_installed(repository, checkout["uncommitted"])
    changed, modules = changed_paths(repository, checkout["head"]), submodules.submodules_of(repository)
    for path in modules:
        submodules.pin(path)
    changed |= submodules.changed_inside(modules)
    return changed.difference(checkout["uncommitted"], submodules.saved_paths(repository.places))


def _describe(repository: Repository, paths: set[str]) -> dict[str, list[str | None]]:
    return {path: [_stamp(path), fingerprint(path, repository.object_format)] for path in paths}


def _stamp(path: str) -> str | None:
    if not os.path.lexists(path):
        return None
    status = os.lstat(path)
    return f"{status.st_mode} {status.st_size} {status.st_mtime_ns}"
