"""Making the workspace: at the start commit, or as a checkpoint left it."""

import os
import re

from offshift_supervisor import layout
from offshift_supervisor.workspace.conversation import restore_conversation
from offshift_supervisor.workspace.repository import Job, Places, Repository, prepare, read, write
from offshift_supervisor.workspace.setup import SCRIPT


def checkout(places: Places, job: Job) -> Job:
    start = job["start"]
    saved = job.get("restore") or {"head": start["commit"], "snapshot": start["commit"]}
    head, snapshot = saved["head"], saved["snapshot"]
    prepare(places, start)
    name, email = (re.sub(r'["\\]', r"\\\g<0>", job["author"][field]) for field in ("name", "email"))
    config = places.dot_git / "config"
    write(config, f'{read(config)}\n[user]\n\tname = "{name}"\n\temail = "{email}"\n')

    repository = Repository(places)
    if (bundle := places.exchange / layout.WORK_FILE).exists():
        repository.git("bundle", "unbundle", str(bundle))
        bundle.unlink()
    if snapshot:
        repository.git("read-tree", "--reset", "-u", snapshot)
    uncommitted = _uncommit(repository, head, snapshot) if snapshot != head else []
    repository.adopt(head)
    restore_conversation(places.home, places.exchange / layout.CONVERSATION_FILE)
    places.remember("checkout", {"head": head, "uncommitted": uncommitted})
    places.remember("heads", [head] if head != start["commit"] else [])
    return {"setup": SCRIPT.is_file()}


def _uncommit(repository: Repository, head: str | None, snapshot: str) -> list[str]:
    """Leave the snapshot's changes unstaged, and name them. New files stay known to git, since some may be ignored."""
    before = head or repository.empty_tree()
    paths = repository.output("diff-tree", "-r", "-z", "--name-only", before, snapshot)
    repository.git("reset", "--quiet", "--intent-to-add", "--no-refresh", before, "--", ".")
    if merging := repository.lookup(f"{snapshot}^2")[0]:
        write(repository.dot_git / "MERGE_HEAD", f"{merging}\n")
    return os.fsdecode(paths).split("\0")[:-1]
