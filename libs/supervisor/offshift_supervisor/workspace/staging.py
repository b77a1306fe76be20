"""Finding what differs between the index and the files, and staging it."""

import os
import re
import stat
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from offshift_supervisor.workspace.copies import replaced_files
from offshift_supervisor.workspace.repository import EXACT_STAT, JobFailed, Repository

# Every entry of `git ls-files -v --stage` but the plain, unchanged ones, which are nearly all.
NOTABLE = re.compile(rb"\0(?:\? |(?!H 1[02])(\w) (\d+) (\w+) \d\t)([^\0]+)")
GITLINK = "160000"
MANY_FILES = 100
LIST_FILES = ("ls-files", "-z", "-v", "--stage", "--modified", "--others", "--exclude-standard")


class Entry(NamedTuple):
    """`tag` is git's: C changed, M unmerged, S skipped, lower case if assumed unchanged; empty if untracked."""

    tag: str
    mode: str
    blob: str
    path: str


def fingerprint(path: str, object_format: str) -> str | None:
    """The mode and blob id of a file's very bytes, or None if git could track nothing there."""
    import hashlib

    file = Path(path)
    if not _is_trackable(path):
        return None
    status = file.lstat()
    digest = hashlib.new(object_format, b"blob %d\0" % status.st_size)
    if stat.S_ISLNK(status.st_mode):
        digest.update(os.fsencode(file.readlink()))
        return f"120000 {digest.hexdigest()}"
    with file.open("rb") as content:
        hashlib.file_digest(content, lambda: digest)
    return f"{'100755' if status.st_mode & stat.S_IXUSR else '100644'} {digest.hexdigest()}"


def changed_paths(repository: Repository, head: str | None) -> set[str]:
    """Files that are new, changed or gone, those of nested repositories too."""
    if not repository.has_index:
        repository.reset_index(head)
    try:
        listed = repository.output(*LIST_FILES)
    except JobFailed:
        repository.reset_index(head)
        listed = repository.output(*LIST_FILES)
    while _reveal(repository, entries := [Entry(*map(os.fsdecode, row)) for row in NOTABLE.findall(b"\0" + listed)]):
        listed = repository.output(*LIST_FILES)
    changed = {entry.path for entry in entries if entry.tag in ("", "C", "M")}
    if b".gitattributes\0" in listed:
        # A file committed against its own line-end rule looks changed to git, though nobody has touched it.
        unmerged = {entry.path for entry in entries if entry.tag == "M"}
        changed -= {entry.path for entry in entries if _is_untouched(entry, repository.object_format)} - unmerged
    return changed | replaced_files(repository)


def stage(repository: Repository, paths: set[str]) -> None:
    present = {path for path in paths if _is_trackable(path) or os.path.lexists(f"{path}/.git")}
    _update_index(repository, paths - present, "--force-remove")
    # Git streams a "big" file straight into a pack, which for many files is far quicker than an object file each.
    packing = ("-c", "core.bigFileThreshold=1") if len(present) > MANY_FILES else ()
    _update_index(repository, present, "--add", "--remove", "--replace", config=(*EXACT_STAT, *packing))


def _reveal(repository: Repository, entries: list[Entry]) -> bool:
    """Change the index so that git looks where it would not. False if there is no such place left."""
    assumed = [entry.path for entry in entries if entry.tag.islower()]
    skipped = [entry.path for entry in entries if entry.tag == "S" and os.path.lexists(entry.path)]
    _update_index(repository, assumed, "--no-assume-unchanged")
    _update_index(repository, skipped, "--no-skip-worktree")
    nested = {entry.path.rstrip("/") for entry in entries if entry.path.endswith("/") or entry.mode == GITLINK}
    if nested := {path for path in nested if os.path.lexists(f"{path}/.git")}:
        nested -= _submodules(repository)
    if nested:
        # Git walks into a nested repository once the index has a file there. Staging finds this one gone.
        empty = repository.git("hash-object", "-w", "--stdin")
        rows = "".join(f"100644 {empty}\t{path}/.offshift-placeholder\0" for path in nested)
        repository.git("update-index", "-z", "--add", "--replace", "--index-info", stdin=os.fsencode(rows))
    return bool(assumed or skipped or nested)


def _submodules(repository: Repository) -> set[str]:
    listed = repository.run("config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$").stdout
    return {os.fsdecode(row.partition(b"\n")[2]) for row in listed.split(b"\0")}


def _update_index(repository: Repository, paths: Iterable[str], *options: str, config: tuple[str, ...] = ()) -> None:
    if listed := "".join(f"{path.rstrip('/')}\0" for path in sorted(paths)):
        repository.git(*config, "update-index", *options, "-z", "--stdin", stdin=os.fsencode(listed))


def _is_untouched(entry: Entry, object_format: str) -> bool:
    # An empty file may be one that the index only intends to add.
    return (
        entry.tag == "C"
        and fingerprint(entry.path, object_format) == f"{entry.mode} {entry.blob}"
        and Path(entry.path).lstat().st_size > 0
    )


def _is_trackable(path: str) -> bool:
    """Also makes the file readable, since one that is not would cost the whole checkpoint."""
    file = Path(path)
    if not _is_real_directory(file.parent) or not os.path.lexists(path):
        return False
    mode = file.lstat().st_mode
    if stat.S_ISREG(mode) and not mode & stat.S_IRUSR:
        file.chmod(mode | stat.S_IRUSR)
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)


@cache
def _is_real_directory(path: Path) -> bool:
    return path == path.parent or (_is_real_directory(path.parent) and not path.is_symlink() and path.is_dir())
