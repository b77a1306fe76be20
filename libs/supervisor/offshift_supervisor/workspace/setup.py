"""Running a repository's setup script, and telling what it made from the agent's work."""

import codecs
import os
import re
import shutil
from pathlib import Path

from offshift_supervisor.workspace.repository import Job, JobFailed, Places, Repository, read, write
from offshift_supervisor.workspace.staging import changed_paths, fingerprint

SCRIPT = Path(".offshift/setup.sh")
# Beside the script, which may find its way by its own path.
CLEAN_COPY = Path(".offshift/.setup.sh")
TOOL_DIRECTORY_NAMES = re.compile(r"node_modules|__pycache__|.*\.egg-info")
TOOL_DIRECTORY_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")


def setup(places: Places, job: Job) -> Job:
    saved = SCRIPT.read_bytes()
    text = saved.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    script = SCRIPT
    if text != saved:
        script = CLEAN_COPY
        script.write_bytes(text)
    first_line = os.fsdecode(text.lstrip().partition(b"\n")[0])
    named = first_line[2:].strip().split(maxsplit=1) if first_line.startswith("#!") else []
    interpreter = named or [shutil.which("bash") or "sh", "-e"]
    try:
        os.execvp(interpreter[0], [*interpreter, str(script)])
    except OSError as error:
        raise JobFailed(f"{SCRIPT} asks for {interpreter[0]}: {error.strerror}") from None


def after_setup(places: Places, job: Job) -> Job:
    CLEAN_COPY.unlink(missing_ok=True)
    repository = Repository(places)
    before = places.recall("checkout")
    if before["head"]:
        # What the script staged or committed is not the agent's work either.
        keeping = ["--intent-to-add"] if before["uncommitted"] else []
        repository.git("reset", "--quiet", "--no-refresh", *keeping, before["head"], "--", ".")
        repository.adopt(before["head"])
    _ignore_tool_directories(repository, before["uncommitted"])
    made = changed_paths(repository, before["head"]).difference(before["uncommitted"])
    places.remember("setup", {path: [_stamp(path), fingerprint(path, repository.object_format)] for path in made})
    return {}


def left_by_setup(repository: Repository, paths: set[str]) -> set[str]:
    """Those of `paths` that are as setup left them. One that the agent has changed stays the agent's from then on."""
    made = repository.places.recall("setup") or {}
    left = {
        path: made[path]
        for path in paths.intersection(made)
        if made[path][0] == _stamp(path) or made[path][1] == fingerprint(path, repository.object_format)
    }
    if len(left) < len(made):
        repository.places.remember("setup", left)
    return set(left)


def _stamp(path: str) -> str | None:
    if not os.path.lexists(path):
        return None
    status = os.lstat(path)
    return f"{status.st_mode} {status.st_size} {status.st_mtime_ns}"


def _ignore_tool_directories(repository: Repository, uncommitted: list[str]) -> None:
    """Environments and caches change whenever they are used, so they are ignored whole."""
    listed = repository.output("ls-files", "-z", "--others", "--directory", "--exclude-standard")
    patterns = []
    for top in (path for path in os.fsdecode(listed).split("\0") if path.endswith("/")):
        for directory, children, files in os.walk(top.rstrip("/")):
            is_marked = any(mark in files or mark in children for mark in TOOL_DIRECTORY_MARKS)
            if is_marked or TOOL_DIRECTORY_NAMES.fullmatch(Path(directory).name):
                children.clear()
                if not any(path.startswith(f"{directory}/") for path in uncommitted):
                    patterns.append("/" + re.sub(r"[][*?\\]", r"\\\g<0>", directory).replace("\n", "?") + "/")
    repository.places.remember("ignored", patterns)
    keep_ignoring(repository.places)


def keep_ignoring(places: Places) -> None:
    """The rules are in `.git`, so that the agent's own `git add` obeys them; it may have deleted them."""
    exclude = places.dot_git / "info/exclude"
    rules = read(exclude).splitlines()
    if missing := [pattern for pattern in places.recall("ignored") or () if pattern not in rules]:
        write(exclude, "".join(f"{rule}\n" for rule in (*rules, *missing)))
