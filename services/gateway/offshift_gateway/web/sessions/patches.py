"""A git patch as files, hunks and numbered lines. Pure."""

import codecs
import re
from dataclasses import dataclass, field
from typing import NamedTuple

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_REMARKS = {
    "new file mode": "new",
    "deleted file mode": "deleted",
    "Binary files": "binary",
    "new mode": "mode changed",
}


class Line(NamedTuple):
    """`sign` is `+`, `-`, a space, or a backslash for git's remark on a missing line end."""

    sign: str
    old: int | None
    new: int | None
    text: str


class Hunk(NamedTuple):
    head: str
    lines: list[Line]


@dataclass
class File:
    path: str
    remarks: list[str] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)

    def count(self, sign: str) -> int:
        return sum(line.sign == sign for hunk in self.hunks for line in hunk.lines)


def is_cut(patch: str) -> bool:
    return patch.rstrip("\n").rpartition("\n")[2].startswith("[cut: ")


def files_of(patch: str) -> list[File]:
    files: dict[str, File] = {}
    for section in f"\n{patch}".split("\ndiff --git ")[1:]:
        head, *hunks = section.split("\n@@ ")
        names, *facts = head.split("\n")
        renamed = {side: _plain(name) for side, name in re.findall(r"\nrename (from|to) (.+)", head)}
        # Unless it was renamed, the line holds one name twice.
        path = renamed.get("to") or _plain(names[len(names) // 2 + 1 :]).removeprefix("b/")
        # A file that became a link is in the patch twice.
        file = files.setdefault(path, File(path))
        file.remarks += [f"was {renamed['from']}"] if "from" in renamed else []
        file.remarks += [words for start, words in _REMARKS.items() if any(fact.startswith(start) for fact in facts)]
        file.hunks += map(_hunk, hunks)
    return list(files.values())


def _plain(name: str) -> str:
    """git quotes an unusual name as C would."""
    if not (name.startswith('"') and name.endswith('"')):
        return name
    return codecs.escape_decode(name[1:-1].encode(), "ignore")[0].decode(errors="replace")


def _hunk(text: str) -> Hunk:
    head, *rows = f"@@ {text}".split("\n")
    old, new = map(int, found.groups()) if (found := _HUNK.match(head)) else (0, 0)
    lines = []
    for row in rows:
        if (sign := row[:1]) in ("+", "-", " ", "\\"):
            in_old, in_new = sign in "- ", sign in "+ "
            lines.append(Line(sign, old if in_old else None, new if in_new else None, row[1:]))
            old, new = old + in_old, new + in_new
    return Hunk(head, lines)
