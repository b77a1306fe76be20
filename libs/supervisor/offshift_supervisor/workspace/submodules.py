"""Work inside submodules. It belongs to other repositories, so it is saved apart and never published."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from offshift_supervisor.workspace.repository import Places, Repository, remove
from offshift_supervisor.workspace.staging import GITLINK, fingerprint

# Under the home, so that it travels with the conversation.
SAVED = ".offshift/submodule-work"
# Keeps a commit that the repository names, though none of the submodule's branches may hold it.
PINNED = "refs/offshift/pinned"
LIST_INDEX = ("ls-files", "-z", "--stage")
LIST_NEW = ("ls-files", "-z", "--others", "--exclude-standard", "-x__pycache__/", "-x*.egg-info/")


def git_in(directory: str, *arguments: str) -> str:
    """What the repository in that very directory answers, or nothing."""
    command = ["git", "-C", directory, "--git-dir=.git", "--no-optional-locks", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return "" if done.returncode else os.fsdecode(done.stdout)


def gitlinks(index: str) -> list[str]:
    return re.findall(rf"\x00{GITLINK} \w+ \d\t([^\0]+)", f"\0{index}")


def submodules_of(repository: Repository) -> list[str]:
    return gitlinks(os.fsdecode(repository.output(*LIST_INDEX)))


def pin(path: str) -> None:
    git_in(path, "update-ref", PINNED, "HEAD")


def changed_inside(submodules: list[str]) -> set[str]:
    """Paths that differ from what the submodules' own repositories have, in nested ones too."""
    changed: set[str] = set()
    for path in submodules:
        if not (known := _upstream_commit(path)):
            changed |= _files_under(path)
            continue
        listed = git_in(path, "diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=dirty", known, "--")
        for name in (listed + git_in(path, *LIST_NEW)).split("\0")[:-1]:
            changed |= _files_under(f"{path}/{name[:-1]}") if name.endswith("/") else {f"{path}/{name}"}
        changed |= changed_inside([f"{path}/{nested}" for nested in gitlinks(git_in(path, *LIST_INDEX))])
    return changed


def point_upstream(repository: Repository, submodules: list[str]) -> None:
    """A branch that named a commit made here could not be checked out anywhere else."""
    for path in submodules:
        if (known := _upstream_commit(path)) and known != git_in(path, "rev-parse", "HEAD").strip():
            repository.git("update-index", "--add", "--cacheinfo", GITLINK, known, path)


def save(repository: Repository, paths: set[str], *, is_final: bool) -> list[str]:
    """Keep a copy of these changes. At a prompt's end, returns those that no earlier prompt ended with."""
    places = repository.places
    if not paths and not saved_paths(places):
        return []
    now = {path: fingerprint(path, repository.object_format) for path in paths}
    remove(copies := places.home / SAVED / "files")
    for path in filter(now.get, paths):
        _copy(Path(path), copies / path)
    places.remember("submodule-work/paths", now)
    if not is_final:
        return []
    earlier = places.recall("submodule-work/reported") or {}
    places.remember("submodule-work/reported", now)
    return sorted(path for path, _ in now.items() - earlier.items())


def saved_paths(places: Places) -> dict[str, str | None]:
    """Each one's fingerprint, or None where there is no file."""
    return places.recall("submodule-work/paths") or {}


def restore(places: Places) -> None:
    for path, saved in saved_paths(places).items():
        if saved:
            _copy(places.home / SAVED / "files" / path, Path(path))
        elif os.path.isfile(path) or os.path.islink(path):
            os.unlink(path)


def _upstream_commit(path: str) -> str | None:
    """HEAD, or else the newest commit before it that was fetched. None if the submodule is not there."""
    if not os.path.lexists(f"{path}/.git"):
        return None
    own = git_in(path, "rev-list", "--boundary", "HEAD", "--not", "--remotes", f"--glob={PINNED}*").split()
    if not own:
        return git_in(path, "rev-parse", "--verify", "HEAD").strip() or None
    return next((commit[1:] for commit in own if commit.startswith("-")), None)


def _files_under(path: str) -> set[str]:
    found = set()
    for directory, children, files in () if os.path.islink(path) else os.walk(path):
        children[:] = (name for name in children if name not in (".git", "__pycache__"))
        links = (name for name in children if os.path.islink(f"{directory}/{name}"))
        found |= {f"{directory}/{name}" for name in (*files, *links) if name != ".git"}
    return found


def _copy(source: Path, target: Path) -> None:
    for parent in target.parents:
        if parent.is_file():
            parent.unlink()
    target.parent.mkdir(parents=True, exist_ok=True)
    remove(target)
    shutil.copy2(source, target, follow_symlinks=False)
