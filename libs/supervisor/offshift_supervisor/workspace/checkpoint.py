"""Saving the agent's work: its commits, and one more for the files as it left them."""

import re
from pathlib import Path

from offshift_supervisor import layout
from offshift_supervisor.workspace import submodules
from offshift_supervisor.workspace.conversation import save_conversation
from offshift_supervisor.workspace.repository import (
    UNFINISHED,
    Job,
    Places,
    Repository,
    prepare,
    read,
    remove,
    remove_locks,
    write,
)
from offshift_supervisor.workspace.room import require_room
from offshift_supervisor.workspace.work import stage_work

DIFFSTAT_FILES = 50
# Looking for deltas between large files takes seconds for each, and seldom finds one.
QUICK_PACK = ("-c", "core.bigFileThreshold=8m", "-c", "pack.compression=1")
REBASES = ("rebase-merge", "rebase-apply")


def checkpoint(places: Places, job: Job) -> Job:
    base, dot_git, room = job["start"]["commit"], places.dot_git, job.get("room")
    prepare(places, job["start"])
    places.settled.unlink(missing_ok=True)
    remove_locks(dot_git)
    repository = Repository(places)
    head, head_tree = repository.lookup("HEAD^{commit}", "HEAD^{tree}")
    unpublishable = stage_work(repository, head or base, is_final=job["commit"], room=room and room["changed"])
    tree = repository.git("write-tree")

    parents = _parents(repository, head, base)
    if parents != [head]:
        head_tree = repository.lookup(f"{parents[0]}^{{tree}}")[0] if parents else repository.empty_tree()
    head = snapshot = parents[0] if parents else None
    # Going back to the base is a change too, which a published branch has to follow.
    earlier_heads = places.recall("heads") or []
    has_undone_all = job["commit"] and head == base and earlier_heads
    if tree != head_tree or len(parents) > 1 or has_undone_all:
        snapshot = repository.commit(tree, parents, job["message"])
    if job["commit"]:
        head = snapshot
        _end_unfinished(dot_git)
        repository.adopt(head)
        if head not in (base, *earlier_heads):
            places.remember("heads", [*earlier_heads, head])

    bundle = places.exchange / layout.WORK_FILE
    remove(bundle)
    changes = _count("")
    if snapshot and snapshot != base:
        repository.detach(snapshot)
        revisions = ["HEAD", *([f"^{base}"] if base else [])]
        if room:
            require_room(repository, revisions, room["all"])
        repository.git(*QUICK_PACK, "bundle", "create", "--quiet", str(bundle), *revisions)
        options = ("-M", "--stat=100", f"--stat-count={DIFFSTAT_FILES}")
        changes = _count(repository.git("diff-tree", *options, base or repository.empty_tree(), snapshot))
    apart = [*job["conversation_paths"], submodules.SAVED]
    save_conversation(places.home, apart, places.exchange / layout.CONVERSATION_FILE)
    return {"head": head, "snapshot": snapshot, "changes": changes, "unpublishable": unpublishable}


def _parents(repository: Repository, head: str | None, base: str | None) -> list[str]:
    """HEAD, and what an unfinished merge or rebase holds. A history behind or apart from the base gets the base."""
    parents = [head] if head else []
    if base and head != base:
        common = head and repository.merge_base(head, base)
        if common == head:
            parents = [base]
        elif not common:
            parents.append(base)
    names = ("MERGE_HEAD", *(f"{rebase}/orig-head" for rebase in REBASES))
    if held := [commit for name in names for commit in read(repository.dot_git / name).split()]:
        parents += filter(None, repository.lookup(*(f"{commit}^{{commit}}" for commit in held)))
    return list(dict.fromkeys(parents))


def _end_unfinished(dot_git: Path) -> None:
    for rebase in REBASES:
        if (branch := read(dot_git / rebase / "head-name")).startswith("refs/"):
            write(dot_git / "HEAD", f"ref: {branch}\n")
    for name in UNFINISHED:
        remove(dot_git / name)


def _count(diffstat: str) -> Job:
    totals = {word: int(count) for count, word in re.findall(r"(\d+) (file|ins|del)", diffstat.rpartition("\n")[2])}
    files, insertions, deletions = (totals.get(word, 0) for word in ("file", "ins", "del"))
    return {"files": files, "insertions": insertions, "deletions": deletions, "diffstat": diffstat}
