from collections.abc import Iterable, Sequence


class Undescribed(Exception):
    """Something that the manual lists has no description at its source."""


def described(name: str, description: str | None) -> str:
    if not description:
        raise Undescribed(f"{name} has no description; give it one where it is defined")
    return " ".join(description.split())


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows)
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *lines])
