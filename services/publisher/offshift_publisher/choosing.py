"""One commit of the files that a person chose. The agent's own commits hold the others, so they stay behind."""

from offshift_chassis.git import GitFailure, git
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Cause
from offshift_publisher.scratch import Scratch

NAMES_SHOWN = 10


async def commit_of_chosen(scratch: Scratch, request: PublishRequested, tip: str | None) -> str:
    """The same commit at each attempt."""
    before = await scratch.tree_of(request.base)
    entries = await _chosen_entries(scratch, before, request.head, set(request.files or ()))
    await git(scratch.path, "read-tree", before)
    await git(scratch.path, "update-index", "-z", "--index-info", stdin=b"".join(entries))
    # As a child of what was last published, it replaces that.
    follows = request.previous and tip and await scratch.is_ancestor(request.previous, tip)
    parent = request.previous if follows else request.base
    time, _, subject = (await scratch.ask("log", "-1", "--format=@%ct +0000%n%s", request.head)).partition("\n")
    return await scratch.commit(
        await scratch.ask("write-tree"), [parent] if parent else [], subject, request.author, time
    )


async def _chosen_entries(scratch: Scratch, before: str, after: str, chosen: set[str]) -> list[bytes]:
    # Through a file, since a path need not be text.
    with scratch.new_file() as listing:
        await git(scratch.path, "diff-tree", "-r", "-z", "--find-renames", before, after, stdout=listing)
        listing.seek(0)
        fields = iter(listing.read().split(b"\0")[:-1])
    entries, unmatched = [], set(chosen)
    for change in fields:
        _, mode, _, content, status = change.split()
        paths = [next(fields) for _ in range(2 if status.startswith(b"R") else 1)]
        if not chosen.isdisjoint(names := [path.decode(errors="replace") for path in paths]):
            unmatched.difference_update(names)
            entries += [b"0 %b\t%b\0" % (content, old) for old in paths[:-1]]
            entries.append(b"%b %b\t%b\0" % (mode, content, paths[-1]))
    if unmatched:
        names_shown = ", ".join(sorted(unmatched)[:NAMES_SHOWN])
        raise GitFailure(Cause.PUSH_REFUSED, f"the work does not change {names_shown}, so nothing was pushed")
    return entries
