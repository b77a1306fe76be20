"""All that some commits would add to a repository, as one file to search, and the place that each part came from."""

import io
from collections.abc import Sequence
from typing import IO, NamedTuple

from offshift_chassis.git import git
from offshift_publisher.scratch import Scratch

# A larger file is not compared with its earlier versions.
COMPARED_BYTES = 16 * 1024 * 1024
_FACTS = "--batch-check=%(objecttype) %(objectname) %(objectsize) %(rest)"


class Place(NamedTuple):
    """Its part is from `start` to `end`. Only a file's content has a `path`."""

    name: str
    start: int
    end: int
    path: str | None = None


async def places_of(scratch: Scratch, commits: Sequence[str], content: IO[bytes]) -> list[Place]:
    """Write the new commits, files and paths to `content`, which is empty. A tree holds nothing but paths."""
    listed = await git(scratch.path, "rev-list", "--objects", *commits)
    facts = await git(scratch.path, "cat-file", _FACTS, "--buffer", stdin=listed.output.encode())
    objects, places, end = [], [], 0
    for line in facts.output.split("\n")[:-1]:
        kind, name, size, path = line.split(" ", 3)
        if kind != "tree":
            # Each object comes after an empty line, and before a line end.
            start, end = end, end + int(size) + 2
            commit = Place(f"the message or author of commit {name[:12]}", start, end)
            places.append(Place(path, start, end, path) if kind == "blob" else commit)
            objects.append(name)
    await git(scratch.path, "cat-file", "--batch=", "--buffer", stdin="\n".join(objects).encode(), stdout=content)
    paths = ("--format=", "--name-only", "-z", "-m", "--no-renames", "--diff-filter=A")
    await git(scratch.path, "log", *paths, *commits, stdout=content)
    return [*places, Place("the name of a new file", end, content.seek(0, io.SEEK_END))]


async def added_lines(scratch: Scratch, content: IO[bytes], place: Place, known: Sequence[str]) -> bytes | None:
    """The lines of a file that it has in none of the known commits. None if that cannot be told."""
    if not (place.path and known) or place.end - place.start > COMPARED_BYTES:
        return None
    with scratch.new_file() as earlier:
        versions = "\n".join(f"{commit}:{place.path}" for commit in known)
        await git(scratch.path, "cat-file", "--batch=", stdin=versions.encode(), stdout=earlier)
        earlier.seek(0)
        old = set(earlier.read(len(known) * COMPARED_BYTES).split(b"\n"))
    content.seek(place.start)
    return b"\n".join(line for line in content.read(place.end - place.start).split(b"\n") if line not in old)
