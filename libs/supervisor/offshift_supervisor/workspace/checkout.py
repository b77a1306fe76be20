"""Making the workspace: at the start commit, or as a checkpoint left it.

It may be there already, as a prebuild or a failed boot left it. Then only what differs between the commits changes.
"""

import os
import re
from pathlib import Path

from offshift_supervisor import layout
from offshift_supervisor.workspace.conversation import restore_conversation
from offshift_supervisor.workspace.copies import note_copy
from offshift_supervisor.workspace.products import keep_ignoring
from offshift_supervisor.workspace.repository import (
    LOOSE_STAT,
    UNFINISHED,
    Job,
    Places,
    Repository,
    move_head,
    prepare,
    read,
    remove,
    remove_locks,
    write,
)

HISTORY = ("HEAD", "ORIG_HEAD", "FETCH_HEAD", "COMMIT_EDITMSG", "refs", "packed-refs", "logs", "shallow", *UNFINISHED)


def checkout(places: Places, job: Job) -> Job:
    start, dot_git = job["start"], places.dot_git
    saved = job.get("restore") or {"head": start["commit"], "snapshot": start["commit"]}
    head, snapshot = saved["head"], saved["snapshot"]
    if before := places.recall("checkout"):
        _take_over(places, before)
    prepare(places, start)
    keep_ignoring(places)
    _configure(dot_git / "config", job["author"], is_copy=bool(before))

    bundle, uncommitted = places.exchange / layout.WORK_FILE, []
    is_same = before and places.settled.exists() and before["head"] == before["snapshot"] == head == snapshot
    if is_same and not bundle.exists():
        move_head(dot_git, head)
        directories = before["directories"]
    else:
        repository = Repository(places)
        if bundle.exists():
            repository.git("bundle", "unbundle", str(bundle))
            bundle.unlink()
        if before:
            _move(repository, before, snapshot or repository.empty_tree())
        elif snapshot:
            repository.git("read-tree", "--reset", "-u", snapshot)
        if snapshot != head:
            uncommitted = _uncommit(repository, head, snapshot)
        repository.adopt(head)
        directories = _names(repository, "ls-tree", "-d", snapshot) if snapshot else []
    if before:
        note_copy(places, directories)
    restore_conversation(places.home, places.exchange / layout.CONVERSATION_FILE)
    note = {"head": head, "snapshot": snapshot, "uncommitted": uncommitted, "directories": directories}
    places.remember("checkout", note | {"restored": snapshot != start["commit"]})
    if not before:
        places.settled.touch()
    places.remember("heads", [head] if head != start["commit"] else [])
    return {"files": _count_files(dot_git / "index")}


def _take_over(places: Places, before: Job) -> None:
    """Drop the refs, and all that names who was here before: a setup script may have made commits."""
    dot_git = places.dot_git
    remove_locks(dot_git)
    for name in (*HISTORY, "objects/info/alternates" if before["restored"] else "objects"):
        remove(dot_git / name)
    if places.settled.exists() and (dot_git / "index").exists():
        # Git would read again each file from the second in which the index was written.
        os.utime(dot_git / "index")
    note_copy(places, [])


def _configure(config: Path, author: Job, *, is_copy: bool) -> None:
    name, email = (re.sub(r'["\\]', r"\\\g<0>", author[field]) for field in ("name", "email"))
    kept = re.sub(r"(?ms)^\[user\].*?(?=^\[|\Z)", "", read(config) + "\n").replace(LOOSE_STAT, "")
    write(config, f'{kept}{LOOSE_STAT * is_copy}[user]\n\tname = "{name}"\n\temail = "{email}"\n')


def _move(repository: Repository, before: Job, snapshot: str) -> None:
    """Files that are the same in both commits stay as setup left them."""
    [earlier] = repository.lookup(f"{before['snapshot'] or repository.empty_tree()}^{{tree}}")
    if not earlier or not repository.has_index:
        repository.git("read-tree", "--reset", "-u", snapshot)
        return
    if not repository.places.settled.exists() or before["uncommitted"]:
        repository.git("reset", "--quiet", "--no-refresh", earlier, "--", ".")
    repository.git("read-tree", "--reset", "-u", earlier, snapshot)
    if made := repository.places.recall("setup"):
        replaced = set(_names(repository, "diff-tree", earlier, snapshot))
        repository.places.remember("setup", {path: made[path] for path in made.keys() - replaced})


def _uncommit(repository: Repository, head: str | None, snapshot: str) -> list[str]:
    """Leave the snapshot's changes unstaged, and name them. New files stay known to git, since some may be ignored."""
    before = head or repository.empty_tree()
    paths = _names(repository, "diff-tree", before, snapshot)
    repository.git("reset", "--quiet", "--intent-to-add", "--no-refresh", before, "--", ".")
    if merging := repository.lookup(f"{snapshot}^2")[0]:
        write(repository.dot_git / "MERGE_HEAD", f"{merging}\n")
    return paths


def _names(repository: Repository, command: str, *arguments: str) -> list[str]:
    return os.fsdecode(repository.output(command, "-r", "-z", "--name-only", *arguments)).split("\0")[:-1]


def _count_files(index: Path) -> int:
    if not index.exists():
        return 0
    with index.open("rb") as file:
        return int.from_bytes(file.read(12)[8:], "big")
