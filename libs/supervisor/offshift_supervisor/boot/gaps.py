"""What a workspace will lack, so that neither the person nor the agent has to find out by a failure."""

import re
from contextlib import suppress

from offshift_supervisor.boot.commit import Commit, PlanError
from offshift_supervisor.boot.suggestions import suggest_setup

MOST_ATTRIBUTE_FILES = 200
LFS_RULE = re.compile(r"^[^#\n]*\sfilter=lfs\b", re.MULTILINE)
NO_LFS = "Git LFS content is not fetched, so the files that this repository keeps there hold only pointers."
NO_SETUP = (
    "The repository's dependencies are not installed, because it is no project and has no .offshift/setup.sh. "
    "After `offshift project add NAME REPO`, sessions install them."
)


def find_gaps(commit: Commit, *, skips_suggestions: bool) -> list[str]:
    gaps = [NO_LFS] * _uses_lfs(commit)
    with suppress(PlanError):
        gaps += [NO_SETUP] * bool(skips_suggestions and suggest_setup(commit))
    return gaps


def _uses_lfs(commit: Commit) -> bool:
    listing = commit.listing
    for found in list(re.finditer(rb"\.gitattributes\0", listing))[:MOST_ATTRIBUTE_FILES]:
        path = listing[listing.rfind(b"\0", 0, found.start()) : found.end() - 1].partition(b"\t")[2]
        with suppress(PlanError):
            if b"\n" not in path and LFS_RULE.search(commit.text(path.decode(errors="replace")) or ""):
                return True
    return False
