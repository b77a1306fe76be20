"""Where the host gets its distribution's packages, for sandboxes: a copy with no credential in it."""

import re
from contextlib import suppress
from pathlib import Path

# Not a vendor's own sources, whose paths often hold a token.
SOURCES = ("sources.list", "sources.list.d/debian.sources", "sources.list.d/ubuntu.sources")
# A host that installs from a snapshot has these off.
DATE_CHECK = re.compile(r'^Acquire::Check-(?:Valid-Until|Date) +"?\w+"?;', re.MULTILINE)


def apt_sources(etc: Path = Path("/etc/apt")) -> dict[str, str]:
    files = {name: _public(_read(etc / name)) for name in SOURCES}
    checks = (line for path in sorted(etc.glob("apt.conf.d/*")) for line in DATE_CHECK.findall(_read(path)))
    return files | {"apt.conf": "".join(f"{line}\n" for line in checks)}


def _public(sources: str) -> str:
    sources = re.sub(r"mirror\+file:(?://)?(\S+)", lambda found: _first_mirror(Path(found[1])), _uncommented(sources))
    return re.sub(r"(?<=://)\S*@|\?\S*", "", sources)


def _first_mirror(listing: Path) -> str:
    return next(iter(_uncommented(_read(listing)).split()), "")


def _uncommented(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*#.*\n?|[ \t]#.*", "", text)


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
