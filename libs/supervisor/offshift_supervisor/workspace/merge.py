"""Bringing in what others pushed to the session's branch."""

from offshift_supervisor.workspace.repository import Job, JobFailed, Places, Repository, write


def merge(places: Places, job: Job) -> Job:
    name, theirs = f"origin/{job['branch']}", job["commit"]
    write(places.dot_git / "refs/remotes" / name, f"{theirs}\n")
    try:
        # The session's own commit is either here, or one that the agent has since rewritten on purpose.
        if theirs not in (places.recall("heads") or ()):
            _merge(Repository(places), name, theirs, has_secrets=job.get("has_secrets", False))
    except JobFailed as error:
        return {"merged": False, "reason": str(error)}
    return {"merged": True, "reason": ""}


def _merge(repository: Repository, name: str, theirs: str, *, has_secrets: bool) -> None:
    [head] = repository.lookup("HEAD^{commit}")
    common = head and repository.merge_base(head, theirs)
    if common == theirs:
        return
    merged = theirs
    if head and common != head:
        options = ("--write-tree", "--name-only", "--no-messages", "--allow-unrelated-histories")
        result = repository.run("merge-tree", *options, head, theirs)
        tree, *conflicts = result.stdout.decode(errors="replace").split("\n")
        if result.returncode:
            reason = result.stderr.decode(errors="replace").strip()
            raise JobFailed(reason or f"{name} conflicts with the work in: {', '.join(filter(None, conflicts[:20]))}")
        merged = repository.commit(tree, [head, theirs], f"Merge {name}")
    # Anyone with write access can push to the branch, and their files would run with the secrets.
    if has_secrets and len(set(repository.lookup(f"{head}^{{tree}}", f"{merged}^{{tree}}"))) > 1:
        raise JobFailed(
            "it has changes that this session did not make, and this session has secrets. "
            f"If you trust them, ask the agent to merge {name}."
        )
    repository.run("update-index", "-q", "--refresh")
    # This changes no file unless it can change them all without losing uncommitted work.
    repository.git("read-tree", "-m", "-u", head or repository.empty_tree(), merged)
    repository.adopt(merged)
