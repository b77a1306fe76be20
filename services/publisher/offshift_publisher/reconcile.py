"""Choosing a branch's next tip: one that has the session's work, and everything that is there already."""

from offshift_chassis.git import GitFailure, git
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Cause
from offshift_publisher.scratch import Scratch

CONFLICTS_SHOWN = 20


async def next_tip(scratch: Scratch, request: PublishRequested, tip: str | None) -> str:
    """`tip` itself if the work is already there."""
    head, previous = request.head, request.previous
    if tip is None or await scratch.is_ancestor(tip, head):
        return head
    is_there = await scratch.is_ancestor(head, tip)
    if previous and not await scratch.is_ancestor(previous, tip):
        previous = None
    # An agent that went back to a commit it had published still has a change to make.
    if is_there and not (previous and previous != head and await scratch.is_ancestor(head, previous)):
        return tip
    trees = await scratch.ask("rev-parse", *(f"{commit}^{{tree}}" for commit in (head, tip, previous or tip)))
    tree, tip_tree, previous_tree = trees.split()
    if not previous:
        tree = await _merge(scratch, request, tip, head)
    elif tip_tree != previous_tree:
        # As a child of what was last published, rewritten work replaces that instead of conflicting with it.
        tree = await _merge(scratch, request, tip, await commit_tree(scratch, request, tree, head, previous))
    return tip if is_there and tree == tip_tree else await commit_tree(scratch, request, tree, tip, head)


async def _merge(scratch: Scratch, request: PublishRequested, tip: str, work: str) -> str:
    options = ("--write-tree", "--name-only", "--no-messages", "--allow-unrelated-histories")
    result = await git(scratch.path, "merge-tree", *options, tip, work, accept=(0, 1))
    tree, _, conflicts = result.output.strip().partition("\n")
    if result.status:
        paths = ", ".join(conflicts.split("\n")[:CONFLICTS_SHOWN])
        raise GitFailure(
            Cause.PUSH_REFUSED,
            f"someone else pushed to {request.branch}, and their commits conflict with this work in: {paths}\n"
            f"Send a follow-up that asks the agent to merge origin/{request.branch} and resolve the conflict.",
        )
    return tree


async def commit_tree(scratch: Scratch, request: PublishRequested, tree: str, first: str, second: str) -> str:
    return await scratch.commit(
        tree, [first, second], f"Merge the session's work into {request.branch}", request.author
    )
