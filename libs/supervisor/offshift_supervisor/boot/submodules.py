"""The step `submodules`.

It runs in the sandbox, so an address in `.gitmodules` gets no credential, cannot name one of the host's files, and is
held to the broker's rules.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from urllib.parse import urljoin

from offshift_supervisor.workspace.repository import Job, JobFailed, Places
from offshift_supervisor.workspace.submodules import LIST_INDEX, git_in, gitlinks, pin, restore

OTHER_PROTOCOL = re.compile(
    r"(?:ssh|git|git\+ssh)://(?:[^/@]*@)?([^/:]+)(?::\d+)?/(.*)|(?:[^/@]*@)?([^/:]+):(?!//)(.*)"
)
FETCHING = {"GIT_ALLOW_PROTOCOL": "http:https", "GIT_TERMINAL_PROMPT": "0"}


def submodules(places: Places, job: Job) -> None:
    missing = list(_fetch_all(".", job["origin"]))
    checkout = places.recall("checkout")
    # The index does not hold a move to another commit that paused work left uncommitted.
    for path in set(gitlinks(git_in(".", *LIST_INDEX))).intersection(checkout["uncommitted"]):
        if moved_to := git_in(".", "rev-parse", f"{checkout['snapshot']}:{path}").strip():
            git_in(path, "checkout", "--quiet", moved_to)
    restore(places)
    if missing:
        raise JobFailed("\n".join(missing))


def web_address(address: str, origin: str) -> str | None:
    """Where a submodule of the repository at `origin` can be read without a key. None for a path."""
    if address.startswith(("./", "../")):
        base = web_address(origin, "")
        return urljoin(f"{base.rstrip('/')}/", address) if base else None
    if address.startswith(("https://", "http://")):
        return address
    if other := OTHER_PROTOCOL.fullmatch(address):
        return f"https://{other[1] or other[3]}/{(other[2] or other[4] or '').lstrip('/')}"
    return None


def _fetch_all(directory: str, origin: str) -> Iterator[str]:
    """Yields what is missing afterwards, and why."""
    rows = git_in(directory, "config", "-z", "--file=.gitmodules", "--list").split("\0")
    declared = dict(row.partition("\n")[::2] for row in rows)
    sections = {path: key.removesuffix(".path") for key, path in declared.items() if key.endswith(".path")}
    for path in gitlinks(git_in(directory, *LIST_INDEX)):
        inside, section = os.path.normpath(f"{directory}/{path}"), sections.get(path, "")
        if declared.get(f"{section}.update") == "none":
            continue
        if not (address := web_address(declared.get(f"{section}.url", ""), origin)):
            yield f"{inside}: .gitmodules gives it no address on the network"
            continue
        git_in(directory, "config", f"{section}.url", address)
        command = ["git", "--literal-pathspecs", "submodule", "update", "--init", "--checkout", "--", path]
        done = subprocess.run(command, cwd=directory, env=os.environ | FETCHING, stderr=subprocess.PIPE)
        if done.returncode:
            reason = re.search(r"(?:fatal|error): (.*)", done.stderr.decode(errors="replace"))
            yield f"{inside}: {reason[1] if reason else 'git failed'}"
            continue
        pin(inside)
        yield from _fetch_all(inside, address)
