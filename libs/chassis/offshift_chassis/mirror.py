"""The host's copy of a repository's objects, which sandboxes and the publisher borrow.

Objects are fetched by id and pinned under `refs/kept/<id>`. A pin is written after its fetch, so it proves that
the history is whole, and since no pin ever moves, nothing that a workspace borrows is ever dropped.
"""

import fcntl
import hashlib
import json
import re
import shutil
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from offshift_chassis.git import GitError, GitFailure, git, make_bare
from offshift_chassis.listing import HEADS, PUBLISHED, TAGS, Listing, list_refs
from offshift_chassis.locks import take_lock
from offshift_chassis.remote import Remote
from offshift_contracts.access import GitCredential
from offshift_contracts.values import Cause

MOST_PACKS = 40
LEFTOVERS = ("*.lock", "objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep")
FETCH = ("--quiet", "--stdin", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")


@dataclass(frozen=True)
class Start:
    """Where a workspace starts. `commit` is None in an empty repository, and `branch` at a tag or a commit."""

    commit: str | None
    ref: str
    branch: str | None
    object_format: str
    shallow: tuple[str, ...] = ()
    tags: dict[str, str] = field(default_factory=dict)
    branches: dict[str, str] = field(default_factory=dict)


class Mirror:
    def __init__(self, directory: Path, repository: str) -> None:
        self._repository = repository
        self._path = directory / f"{hashlib.sha256(repository.encode()).hexdigest()[:32]}.git"
        self.objects = self._path / "objects"

    @property
    def shallow(self) -> tuple[str, ...]:
        return tuple(self._read("shallow").split())

    def remote(self, credential: GitCredential) -> Remote:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return Remote(self._repository, credential, self._path.parent / "known_hosts")

    async def resolve(self, ref: str | None, credential: GitCredential) -> Start:
        """The commit that `ref`, or the repository's HEAD, names now."""
        with self._reading(credential) as remote:
            listing = await list_refs(remote)
            name = listing.find_default() if ref in (None, "HEAD") else listing.find(ref or "")
            commit = listing.refs[name] if name else None
            await self._update(remote, listing, commit)
            if ref and ref != "HEAD" and not (name or "").startswith(HEADS):
                commit = await self._find_commit(remote, listing, ref)
            return self._start(listing, commit, ref)

    async def ensure(self, commit: str | None, credential: GitCredential, ref: str | None = None) -> Start:
        """Have a commit that `ref` once resolved to. The repository is contacted only if the commit is missing."""
        with self._reading(credential) as remote:
            listing = self._last_listing()
            if listing is None or (commit and commit not in self._pins()):
                listing = await list_refs(remote)
                await self._update(remote, listing, None)
                if commit:
                    await self._find_commit(remote, listing, commit)
            return self._start(listing, commit, ref)

    async def branch_tip(self, branch: str, credential: GitCredential) -> str | None:
        return (await self.refresh(branch, credential)).refs.get(HEADS + branch)

    async def refresh(self, branch: str, credential: GitCredential) -> Listing:
        """The repository's refs now, with the objects of `branch` and of what a clone would fetch."""
        with self._reading(credential) as remote:
            listing = await list_refs(remote)
            await self._update(remote, listing, listing.refs.get(HEADS + branch))
            return listing

    @contextmanager
    def _reading(self, credential: GitCredential) -> Iterator[Remote]:
        remote = self.remote(credential)
        try:
            yield remote
        except GitError as error:
            raise GitFailure(Cause.CLONE_FAILED, f"could not read {remote.url}: {remote.explain(error)}") from None

    def _start(self, listing: Listing, commit: str | None, ref: str | None) -> Start:
        name = "HEAD" if ref in (None, "HEAD") else listing.find(ref or "")
        if name == "HEAD":
            with suppress(GitFailure):
                name = listing.find_default() or name
        branch = listing.default_branch if name == "HEAD" else None
        if name and name.startswith(HEADS):
            branch = name.removeprefix(HEADS)
        pins = self._pins()
        tags, branches = (
            {name: tip for name, tip in refs.items() if tip in pins} for refs in (listing.under(TAGS), listing.branches)
        )
        return Start(commit, ref or branch or "HEAD", branch, listing.object_format, self.shallow, tags, branches)

    async def _find_commit(self, remote: Remote, listing: Listing, ref: str) -> str:
        """The commit of a ref or an id, which may be followed by steps such as `~2`."""
        name = re.split(r"[~^]", ref)[0]
        steps, commit = ref.removeprefix(name), None
        if full_name := listing.find(name):
            await self._fetch(remote, listing.object_format, {listing.refs[full_name]})
            commit = await self._commit_of(listing.refs[full_name] + steps)
        elif re.fullmatch(r"[0-9a-fA-F]{4,64}", name) and not (commit := await self._commit_of(ref)):
            # It is on no branch that was fetched. Only a whole id can be asked for.
            others = {tip for other, tip in listing.refs.items() if other.startswith((HEADS, "refs/remotes/"))}
            with suppress(GitError):
                await self._fetch(remote, listing.object_format, {name.lower()} if len(name) in (40, 64) else others)
            commit = await self._commit_of(ref)
        if not commit:
            raise GitFailure(Cause.REF_NOT_FOUND, f"{remote.url} has no branch, tag or single commit named {ref!r}")
        await self._fetch(remote, listing.object_format, {commit})
        return commit

    async def _commit_of(self, revision: str) -> str | None:
        found = await git(self._path, "rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}", accept=(0, 1, 128))
        return None if found.status else found.output.strip()

    async def _update(self, remote: Remote, listing: Listing, wanted: str | None) -> None:
        """Fetch what a clone would, and `wanted`."""
        needed = {tip for tip in (wanted or listing.refs.get("HEAD"),) if tip}
        tips = {*needed, *listing.branches.values(), *listing.under(TAGS).values()}
        try:
            await self._fetch(remote, listing.object_format, tips)
        except GitError:
            if not remote.path:
                raise
            # A partial clone cannot serve its history, but has all of the commit that it has checked out.
            try:
                await self._fetch(remote, listing.object_format, needed)
            except GitError:
                await self._fetch(remote, listing.object_format, needed, "--depth=1")
        cloned = {name: tip for name, tip in listing.refs.items() if tip in tips and HEADS + PUBLISHED not in name}
        if (text := json.dumps(asdict(listing) | {"refs": cloned})) != self._read("listing.json"):
            async with self._writing(listing.object_format):
                self._write("listing.json", text)

    async def _fetch(self, remote: Remote, object_format: str, tips: Collection[str], *options: str) -> None:
        if self._pins().issuperset(tips):
            return
        async with self._writing(object_format) as lock:
            if not (missing := set(tips) - self._pins()):
                return
            await remote.git(
                self._path,
                "fetch",
                [*FETCH, *(options or ["--update-shallow"])],
                stdin="".join(f"{tip}\n" for tip in missing).encode(),
                # Git syncs a pack to the disk, and not loose objects.
                config={"fetch.unpackLimit": "1"},
                holding=[lock],
            )
            self._write("packed-refs", "".join(f"{tip} refs/kept/{tip}\n" for tip in sorted(self._pins() | missing)))
            if len(list(self.objects.glob("pack/*.pack"))) > MOST_PACKS:
                # This joins packs and drops no object. A git that is reading looks again for a pack that has gone.
                await git(self._path, "repack", "-dqn", "--geometric=2", "--no-write-bitmap-index", holding=[lock])

    @asynccontextmanager
    async def _writing(self, object_format: str) -> AsyncIterator[int]:
        """Be the only writer, in a whole repository. Git inherits the lock, so its own lock files here are stale."""
        with self._path.with_suffix(".lock").open("w") as lock:
            await take_lock(lock, fcntl.LOCK_EX)
            if f"objectFormat = {object_format}" not in self._read("config"):
                self._create(object_format)
            for pattern in LEFTOVERS:
                for leftover in self._path.glob(pattern):
                    leftover.unlink()
            yield lock.fileno()

    def _create(self, object_format: str) -> None:
        draft = self._path.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        if self._path.exists():
            # A repository with another hash has taken this one's address.
            shutil.rmtree(self._path.rename(draft))
        make_bare(draft, object_format)
        draft.rename(self._path)

    def _pins(self) -> set[str]:
        return set(self._read("packed-refs").split()[::2])

    def _last_listing(self) -> Listing | None:
        with suppress(ValueError):
            return Listing(**json.loads(self._read("listing.json")))
        return None

    def _read(self, name: str) -> str:
        try:
            return (self._path / name).read_text()
        except FileNotFoundError:
            return ""

    def _write(self, name: str, text: str) -> None:
        draft = self._path / f"{name}.lock"
        draft.write_text(text)
        draft.replace(self._path / name)
