"""How much JSON holds, without parsing it. A value of three bytes can cost kilobytes once it is parsed and refused."""

import re

# It also matches when it is not closed, so that broken JSON is read once.
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def has_more_values(data: bytes, most: int) -> bool:
    """Counts the commas and opening brackets outside strings."""
    # A value has at most two strings, its name and itself.
    return _marks(data) > most and _marks(_STRING.sub(b"", data, count=2 * most + 2)) > most


def _marks(data: bytes) -> int:
    return sum(map(data.count, b",[{"))
