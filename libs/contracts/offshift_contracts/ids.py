"""Identifiers. They appear in subjects, paths and branch names, so their alphabet is small."""

import hashlib
import json
import secrets
from typing import Annotated

from pydantic import StringConstraints

Id = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]{1,64}$")]
Commit = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


def new_id() -> str:
    return secrets.token_hex(8)


def derived_id(*parts: str) -> str:
    """The same id for the same parts, so that a repeated request names the same thing."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def keyed_id(key: str, content: str) -> str:
    """It starts with the sender's key, so a repeat can be told from a key that is used again for other content."""
    return key + derived_id(key, content)[:8]
