"""What a push to GitHub must heed, beyond what any push does."""

from contextlib import suppress
from dataclasses import dataclass

from offshift_chassis.git import GitFailure, git
from offshift_chassis.github.pulls import PullRequest
from offshift_chassis.listing import HEADS, Listing
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Cause
from offshift_publisher.push import Rules
from offshift_publisher.reconcile import commit_tree, next_tip
from offshift_publisher.scratch import Scratch

WORKFLOWS = ".github/workflows"
PATHS_SHOWN = 10


@dataclass
class GitHubRules(Rules):
    wanted_base: str | None
    pull: PullRequest | None
    """The one that the work has gone to so far."""
    may_change_workflows: bool
    is_pulls_branch: bool
    base: str | None = None
    """The branch to merge into, known once the repository's refs are."""

    def allows(self, branch: str) -> bool:
        return self.is_pulls_branch or super().allows(branch)

    async def next_tip(self, scratch: Scratch, request: PublishRequested, listing: Listing) -> str:
        name = listing.find(self.wanted_base or "HEAD") or ""
        self.base = name.removeprefix(HEADS) if name.startswith(HEADS) else listing.default_branch
        tip = listing.refs.get(HEADS + request.branch)
        commit = await super().next_tip(scratch, request, listing)
        if commit == tip:
            return commit
        # A true conflict with what was merged is left for GitHub to show.
        with suppress(GitFailure):
            commit = await self._past_the_merge(scratch, request, tip) or commit
        if not self.may_change_workflows:
            await _refuse_workflows(scratch, commit, tip, listing.refs.get(f"{HEADS}{self.base}"))
        return commit

    def builds_on(self) -> str | None:
        return self.pull.head.sha if self.pull and self.pull.merged_at else None

    async def _past_the_merge(self, scratch: Scratch, request: PublishRequested, tip: str | None) -> str | None:
        """After a squash or a rebase, git would show the merged work as new, and find it in conflict with itself."""
        last, merged = self.builds_on(), self.pull and self.pull.merge_commit_sha
        # A commit is its own ancestor, if it is here.
        if not (last and merged and await scratch.is_ancestor(merged, merged)):
            return None
        if not await scratch.is_ancestor(last, tip or last):
            return None
        # The branch is often deleted with the merge.
        commit = await next_tip(scratch, request, tip or last)
        if commit == last or await scratch.is_ancestor(merged, commit):
            return commit
        joined = await commit_tree(scratch, request, f"{merged}^{{tree}}", last, merged)
        return await next_tip(scratch, request.but(head=commit, previous=None), joined)


async def _refuse_workflows(scratch: Scratch, commit: str, tip: str | None, base_tip: str | None) -> None:
    """A workflow runs with the repository's secrets as soon as it is pushed. Those that are there already may stay."""
    wanted = await _workflows(scratch, commit)
    forked = await git(scratch.path, "merge-base", commit, base_tip or commit, accept=(0, 1, 128))
    known = [await _workflows(scratch, other) for other in {tip, base_tip, base_tip and forked.output.strip()} if other]
    paths = {*wanted, *(path for files in known for path in files)}
    if changed := sorted(path for path in paths if all(files.get(path) != wanted.get(path) for files in known)):
        raise GitFailure(
            Cause.WORKFLOW_CHANGE,
            f"this change touches {', '.join(changed[:PATHS_SHOWN])}, so nothing was pushed. Workflows need a "
            "project's consent (`offshift project set NAME --workflow-changes`); or ask the agent to undo that part.",
        )


async def _workflows(scratch: Scratch, commit: str) -> dict[str, str]:
    listed = await git(scratch.path, "ls-tree", "-r", "-z", commit, "--", WORKFLOWS, accept=(0, 128))
    return {path: entry for entry, _, path in (line.partition("\t") for line in listed.output.split("\0") if line)}
