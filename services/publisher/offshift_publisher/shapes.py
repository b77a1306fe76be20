"""Credentials that their shape gives away. Each has a vendor's prefix and length, which ordinary code does not."""

import re
from collections.abc import Iterator

# Longer than any match.
LONGEST_BYTES = 2048

_END = rb"(?![A-Za-z0-9_-])"
# Each starts with a literal, which lets the search skip ahead. The group is the random part.
_SHAPES = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("a GitHub token", rb"gh[pousr]_([A-Za-z0-9]{36})" + _END),
        ("a GitHub token", rb"ghs_\d{1,12}_([\w-]{10,400}\.[\w-]{10,800}\.[\w-]{20,700})"),
        ("a GitHub token", rb"github_pat_([A-Za-z0-9]{22}_[A-Za-z0-9]{59})" + _END),
        ("a GitLab token", rb"glpat-([A-Za-z0-9_-]{20,300})"),
        ("an AWS access key", rb"AKIA([A-Z2-7]{16})" + _END),
        ("an Anthropic key", rb"sk-ant-[a-z]{3,5}\d\d-([A-Za-z0-9_-]{80,200})"),
        ("an OpenAI key", rb"sk-([A-Za-z0-9_-]{20,100}T3BlbkFJ[A-Za-z0-9_-]{20,100})"),
        ("a Slack token", rb"xox[bp]-\d{8,14}-\d{8,14}-([A-Za-z0-9-]{24,60})"),
        ("a Stripe key", rb"k_live_(?<=[sr]k_live_)([A-Za-z0-9]{24,250})"),
        ("an npm token", rb"npm_([A-Za-z0-9]{36})" + _END),
        ("a PyPI token", rb"pypi-AgEIcHlwaS5vcmc([A-Za-z0-9_-]{50,200})"),
        ("a Linear key", rb"lin_api_([A-Za-z0-9]{40})" + _END),
        ("an offshift token", rb"offshift_([A-Za-z0-9_-]{43})" + _END),
        (
            "a private key",
            rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:(?:\s|\\[rn]){1,40}[A-Za-z0-9+/=]{40,400}){1,4})",
        ),
    )
]
_PLACEHOLDER = re.compile(rb"(?i:example|placeholder|x{6})|123456|abcdef|ABCDEF")


def credentials_in(data: bytes, before: int) -> Iterator[tuple[str, bytes]]:
    """What each one is, and its text, of those that start before this offset."""
    for kind, shape in _SHAPES:
        for found in shape.finditer(data):
            if found.start() < before and _looks_random(found[1]) and not _is_inside_word(data, found.start()):
                yield kind, found[0]


def _looks_random(text: bytes) -> bool:
    """Unlike a placeholder in a manual, or a long name in snake case."""
    return len(set(text)) >= 8 and not (_PLACEHOLDER.search(text) or re.fullmatch(rb"[a-z0-9]*([_-][a-z0-9]*)+", text))


def _is_inside_word(data: bytes, start: int) -> bool:
    """As in a long run of base64. A letter or two may be an escape such as `\\n`, or the start of the prefix."""
    return start >= 4 and data[start - 4 : start].isalnum()
