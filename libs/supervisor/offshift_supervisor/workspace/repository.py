"""The workspace's repository, whatever state the agent has left it in."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

Job = dict[str, Any]

# Git runs in a directory of our own, which shares only these with the agent's. So its hooks, filters, signing,
# grafts and locks play no part.
SHARED = ("objects", "refs", "packed-refs", "shallow", "info/exclude")
OWN_CONFIG = f"""[core]
attributesFile = {os.devnull}
fsync = none
looseCompression = 1
quotePath = false
safecrlf = false
[checkout]
workers = 0
"""
# For a copy of a workspace, whose files have other inodes and change times than its index says.
LOOSE_STAT = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
EXACT_STAT = ("-c", "core.checkStat=default", "-c", "core.trustctime=true")
UNFINISHED = (
    *("rebase-merge", "rebase-apply", "sequencer"),
    *("MERGE_HEAD", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"),
)
DETACHED_BRANCH = "work"


class JobFailed(Exception):
    pass


class Places(NamedTuple):
    workspace: Path
    home: Path
    objects: Path
    exchange: Path

    @property
    def dot_git(self) -> Path:
        return self.workspace / ".git"

    @property
    def private(self) -> Path:
        return self.home / ".offshift"

    @property
    def settled(self) -> Path:
        """There while nothing has run since the index was last compared with the files."""
        return self.private / "settled"

    def recall(self, name: str) -> Any:
        """A note from an earlier job, or None."""
        return json.loads(read(self.private / f"{name}.json") or "null")

    def remember(self, name: str, value: object) -> None:
        write(self.private / f"{name}.json", json.dumps(value))


def read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).strip() if path.is_file() else ""


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.lock")
    draft.write_bytes(os.fsencode(text))
    draft.replace(path)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def format_config(object_format: str) -> str:
    if object_format == "sha1":
        return "[core]\n\trepositoryformatversion = 0\n"
    return f"[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = {object_format}\n"


def prepare(places: Places, start: Job) -> None:
    """Make `.git` as a clone would, on the mirror's objects; or put back what is missing from it."""
    dot_git = places.dot_git
    if not dot_git.is_dir():
        remove(dot_git)
    for name in ("objects/pack", "refs/heads", "refs/tags", "info", "hooks"):
        (dot_git / name).mkdir(parents=True, exist_ok=True)
    alternates = dot_git / "objects/info/alternates"
    if str(places.objects) not in (borrowed := read(alternates).splitlines()):
        write(alternates, "".join(f"{line}\n" for line in (*borrowed, places.objects)))
        if start["shallow"]:
            write(dot_git / "shallow", "".join(f"{commit}\n" for commit in start["shallow"]))
    if not (dot_git / "config").exists():
        write(dot_git / "config", format_config(start["object_format"]))
    if not read(dot_git / "HEAD"):
        write(dot_git / "HEAD", f"ref: refs/heads/{start['branch'] or DETACHED_BRANCH}\n")
        refs = {f"refs/remotes/origin/{name}": tip for name, tip in start["branches"].items()}
        refs |= {f"refs/tags/{name}": tip for name, tip in start["tags"].items()}
        write(dot_git / "packed-refs", "".join(f"{tip} {name}\n" for name, tip in refs.items()))
    if not places.recall("format"):
        places.remember("format", start["object_format"])


def move_head(dot_git: Path, head: str | None) -> None:
    if head:
        pointer = read(dot_git / "HEAD")
        write(dot_git / (pointer[5:] if pointer.startswith("ref: ") else "HEAD"), f"{head}\n")


def remove_locks(dot_git: Path) -> None:
    for lock in (*dot_git.glob("*.lock"), *dot_git.glob("refs/**/*.lock")):
        remove(lock)


class Repository:
    """Works on a copy of the index. The agent sees nothing change before `adopt`."""

    def __init__(self, places: Places) -> None:
        self.places, self.dot_git = places, places.dot_git
        self.object_format: str = places.recall("format") or "sha1"
        self._own = places.private / "git"
        self._index = self._own / "index"
        remove(self._own)
        (self._own / "info").mkdir(parents=True)
        for name in (*SHARED, *(path.name for path in self.dot_git.glob("sharedindex.*"))):
            (self._own / name).symlink_to(self.dot_git / name)
        self.is_copy = (places.private / "copy.json").exists()
        write(self._own / "config", format_config(self.object_format) + OWN_CONFIG + LOOSE_STAT * self.is_copy)
        write(self._own / "HEAD", read(self.dot_git / "HEAD") + "\n")
        if (self.dot_git / "index").is_file():
            # With its time: git reads again each file that is no older than the index.
            shutil.copy2(self.dot_git / "index", self._index)
        self._environment = {
            **{name: value for name, value in os.environ.items() if _is_harmless(name)},
            "GIT_DIR": str(self._own),
            "GIT_WORK_TREE": str(places.workspace),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_REF_PARANOIA": "0",
            "LC_ALL": "C",
        }

    @property
    def has_index(self) -> bool:
        return self._index.exists()

    def run(self, *arguments: str, stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run(["git", *arguments], input=stdin, capture_output=True, env=self._environment)

    def output(self, *arguments: str, stdin: bytes = b"") -> bytes:
        result = self.run(*arguments, stdin=stdin)
        if result.returncode:
            reason = result.stderr.decode(errors="replace").strip() or f"status {result.returncode}"
            raise JobFailed(f"git: {reason}")
        return result.stdout

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        return self.output(*arguments, stdin=stdin).decode(errors="replace").rstrip("\n")

    def lookup(self, *revisions: str) -> list[str | None]:
        """Each one's object id, or None if there is no such object."""
        found = self.git("cat-file", "--batch-check=%(objectname)", stdin=os.fsencode("\n".join(revisions) + "\n"))
        return [None if " " in line else line for line in found.split("\n")]

    def merge_base(self, one: str, other: str) -> str | None:
        return self.run("merge-base", one, other).stdout.decode().strip() or None

    def empty_tree(self) -> str:
        return self.git("mktree")

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        text = message.replace("\0", "").strip() + "\n"
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", tree, *options, stdin=text.encode(errors="replace"))

    def reset_index(self, commit: str | None) -> None:
        self._index.unlink(missing_ok=True)
        self.git("read-tree", commit or "--empty")

    def detach(self, commit: str) -> None:
        """Move our own HEAD, and not the agent's."""
        write(self._own / "HEAD", f"{commit}\n")

    def adopt(self, head: str | None) -> None:
        """Give the agent this index, and move its branch to `head`."""
        move_head(self.dot_git, head)
        if self.has_index:
            shutil.copy2(self._index, self.dot_git / "index.lock")
            (self.dot_git / "index.lock").replace(self.dot_git / "index")


def _is_harmless(variable: str) -> bool:
    return not variable.startswith("GIT_") or variable.startswith(("GIT_AUTHOR_", "GIT_COMMITTER_"))
