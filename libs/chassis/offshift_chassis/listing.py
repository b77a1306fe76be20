"""The refs that a repository offers, and which of them a person means."""

import re
from dataclasses import dataclass

from offshift_chassis.git import GitFailure
from offshift_chassis.remote import Remote
from offshift_contracts.values import Cause

HEADS, TAGS = "refs/heads/", "refs/tags/"
PUBLISHED = "offshift/"
LISTING_SECONDS = 120


@dataclass(frozen=True)
class Listing:
    refs: dict[str, str]
    default_branch: str | None
    object_format: str

    @property
    def branches(self) -> dict[str, str]:
        """Without those that offshift published, which grow in number with every session."""
        return {name: tip for name, tip in self.under(HEADS).items() if not name.startswith(PUBLISHED)}

    def under(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): tip for name, tip in self.refs.items() if name.startswith(prefix)}

    def find(self, name: str) -> str | None:
        """The ref's full name. A branch goes before a tag, as for `git clone --branch`."""
        names = [prefix + name for prefix in ("", HEADS, TAGS, "refs/", "refs/remotes/", "refs/remotes/origin/")]
        return next((full for full in (*names, HEADS + name.removeprefix("origin/")) if full in self.refs), None)

    def find_default(self) -> str | None:
        """None for an empty repository. The HEAD of a bare one often names a branch that was never pushed."""
        if "HEAD" in self.refs:
            return "HEAD"
        branches = list(self.branches)
        likely = branches if len(branches) == 1 else [name for name in ("main", "master") if name in branches]
        if branches and not likely:
            message = f"the repository has no default branch; choose one with --ref: {', '.join(branches[:20])}"
            raise GitFailure(Cause.REF_NOT_FOUND, message)
        return HEADS + likely[0] if likely else None


async def list_refs(remote: Remote) -> Listing:
    result = await remote.git(None, "ls-remote", ["--symref"], seconds=LISTING_SECONDS)
    refs = {name: tip for tip, name in re.findall(r"^([0-9a-f]+)\t([^^\n]+)$", result.output, re.MULTILINE)}
    if refs:
        default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", result.output, re.MULTILINE)
        object_format = "sha256" if len(next(iter(refs.values()))) == 64 else "sha1"
        return Listing(refs, default[1] if default else None, object_format)
    # An empty repository tells its hash and its unborn branch on the wire, but ls-remote prints neither.
    traced = await remote.git(None, "ls-remote", [], environment={"GIT_TRACE_PACKET": "1"}, seconds=LISTING_SECONDS)
    unborn = re.search(r"unborn HEAD symref-target:refs/heads/([^\s\\]+)$", traced.errors, re.MULTILINE)
    object_format = "sha256" if "object-format=sha256" in traced.errors else "sha1"
    return Listing({}, unborn[1] if unborn else "main", object_format)
