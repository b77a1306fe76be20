"""Whether a schema may replace another under one version.

Logs keep old messages for ever, and old services read new ones during an upgrade. So a change has to be readable
both ways, and the only such changes are new optional fields and new wording.
"""

from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

_WORDING = {"title", "description", "examples", "deprecated", "$defs"}


def incompatibilities(old: Schema, new: Schema) -> list[str]:
    compared: set[tuple[str, str]] = set()

    def compare(before: Any, after: Any, path: str) -> Iterator[str]:
        if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
            for pair in zip(before, after, strict=True):
                yield from compare(*pair, path)
        elif isinstance(before, dict) and isinstance(after, dict):
            if "$ref" in before and "$ref" in after:
                yield from compare_referred(before["$ref"], after["$ref"], path)
                before, after = before | {"$ref": None}, after | {"$ref": None}
            yield from compare_fields(before, after, path)
            for keyword in sorted((before.keys() | after.keys()) - _WORDING - {"properties", "required"}):
                yield from compare_keyword(keyword, before.get(keyword, ()), after.get(keyword, ()), path)
        elif before != after:
            yield f"{path} has changed its type or its limits"

    def compare_referred(before: str, after: str, path: str) -> Iterator[str]:
        if (before, after) not in compared:  # A model may contain itself.
            compared.add((before, after))
            yield from compare(old["$defs"][before.split("/")[-1]], new["$defs"][after.split("/")[-1]], path)

    def compare_fields(before: Schema, after: Schema, path: str) -> Iterator[str]:
        fields = after.get("properties", {})
        for name, field in before.get("properties", {}).items():
            if name in fields:
                yield from compare(field, fields[name], f"{path}.{name}")
            else:
                yield f"{path}.{name} was removed"
        for name in fields:
            was_required, is_required = name in before.get("required", ()), name in after.get("required", ())
            if was_required != is_required:
                yield f"{path}.{name} is now {'required' if is_required else 'optional'}"

    def compare_keyword(keyword: str, before: Any, after: Any, path: str) -> Iterator[str]:
        if keyword == "default":
            if not _same_default(before, after):
                yield f"{path} has another default"
        elif keyword == "enum":
            if sorted(map(repr, before)) != sorted(map(repr, after)):
                yield f"{path} has other choices"
        else:
            yield from compare(before, after, path)

    return list(dict.fromkeys(compare(old, new, "data")))


def _same_default(before: Any, after: Any) -> bool:
    """A default that is a model grows with that model's new fields."""
    if before and isinstance(before, dict) and isinstance(after, dict):
        return all(name in after and _same_default(value, after[name]) for name, value in before.items())
    return bool(before == after)
