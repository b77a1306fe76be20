"""Putting a session's work on its branch. Every attempt starts from what the repository has now."""

import asyncio
import re
from contextlib import suppress

from offshift_chassis.git import GitError, GitFailure
from offshift_chassis.listing import HEADS, PUBLISHED, Listing
from offshift_chassis.mirror import Mirror
from offshift_chassis.remote import Remote
from offshift_chassis.scrub import Scrubber
from offshift_contracts.access import GitCredential
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Cause
from offshift_publisher.local import receive_pack
from offshift_publisher.reconcile import next_tip
from offshift_publisher.scratch import Scratch
from offshift_publisher.secrets import refuse_secrets

RETRY_SECONDS = (0.05, 0.25, 1, 2)
# A network error, or someone else's push between our look and our own.
MAY_PASS = re.compile(
    r"Could not resolve|Failed to connect|Couldn't connect|Connection (refused|reset|closed|timed out)|Empty reply"
    r"|returned error: (429|5\d\d)|HTTP (429|5\d\d)|curl (18|28|52|55|56|92)|early EOF|unexpected disconnect"
    r"|\((fetch first|non-fast-forward)\)|cannot lock ref '[^']*': (is at|reference already|Unable to create)",
    re.IGNORECASE,
)


class Rules:
    """Those of any git host."""

    def allows(self, branch: str) -> bool:
        return branch.startswith(PUBLISHED)

    def builds_on(self) -> str | None:
        """A commit that `next_tip` can use, though it may be on no branch."""
        return None

    async def next_tip(self, scratch: Scratch, request: PublishRequested, listing: Listing) -> str:
        return await next_tip(scratch, request, listing.refs.get(HEADS + request.branch))


PLAIN = Rules()


async def push_work(
    scratch: Scratch,
    mirror: Mirror,
    request: PublishRequested,
    credential: GitCredential,
    scrubber: Scrubber,
    rules: Rules = PLAIN,
) -> str:
    """The branch's new tip."""
    if not rules.allows(request.branch):
        raise GitFailure(Cause.PUSH_REFUSED, f"{request.branch} is not a branch of offshift's")
    if earlier := rules.builds_on():
        with suppress(GitFailure):
            await mirror.ensure(earlier, credential)
    delays = iter(RETRY_SECONDS)
    while True:
        try:
            return await _attempt(scratch, mirror, request, credential, scrubber, rules)
        except GitFailure as refusal:
            if not MAY_PASS.search(str(refusal)) or (delay := next(delays, None)) is None:
                raise
        await asyncio.sleep(delay)


async def _attempt(
    scratch: Scratch,
    mirror: Mirror,
    request: PublishRequested,
    credential: GitCredential,
    scrubber: Scrubber,
    rules: Rules,
) -> str:
    # Git leaves out of a push only the history of those tips that it has, so this keeps the push small too.
    listing = await mirror.refresh(request.branch, credential)
    scratch.follow_mirror()
    tip = listing.refs.get(HEADS + request.branch)
    commit = await rules.next_tip(scratch, request, listing)
    if commit == tip:
        return commit
    # A host makes the first branch of an empty repository its default, and that one is still the session's own.
    if request.base and listing.default_branch == request.branch:
        raise GitFailure(
            Cause.PUSH_REFUSED,
            f"{request.branch} is checked out in the repository, or is its default branch. "
            "Switch it to another branch, then run `offshift publish`.",
        )
    await refuse_secrets(scratch, scrubber, request, tip)
    await push(scratch, mirror.remote(credential), commit, HEADS + request.branch)
    return commit


async def push(scratch: Scratch, remote: Remote, commit: str, ref: str) -> None:
    options = ["--quiet", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
    if remote.path:
        options.append(f"--receive-pack={receive_pack(remote.path)}")
    try:
        quiet = {"advice.pushUpdateRejected": "false"}
        await remote.git(scratch.path, "push", options, [f"{commit}:{ref}"], config=quiet)
    except GitError as error:
        name = ref.removeprefix(HEADS)
        raise GitFailure(Cause.PUSH_REFUSED, f"the push of {name} was refused: {remote.explain(error)}") from None
