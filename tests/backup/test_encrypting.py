"""A backup's members under a passphrase."""

import io
import random

import pytest
from cryptography.exceptions import InvalidTag

from offshift_cli.stack.backups import encrypting

# Every later version must open this.
FIRST_FORMAT = (
    "cc94d405c245eda16b605936a2fcf8c03aeb86a94e5c6f72628dfb5ec767b79fc1cc9e0251e0c4f6b1a41605bdf3c77b6ca09c02"
)


@pytest.fixture(scope="module")
def encryption():
    return encrypting.Encryption("made-up passphrase e\N{COMBINING ACUTE ACCENT}", "00" * 16)


def test_what_the_first_format_sealed_opens_however_the_accent_is_typed(encryption):
    assert encryption.reading(io.BytesIO(bytes.fromhex(FIRST_FORMAT)), "database.dump").read() == b"kept"


def test_no_piece_can_be_dropped_or_moved(encryption):
    content, member = random.Random(1).randbytes(3 * encrypting.PIECE_BYTES), io.BytesIO()
    with encryption.writing(member, "dump") as target:
        target.write(content)
    sealed, size = member.getvalue(), encrypting._SEALED_BYTES
    assert encryption.reading(io.BytesIO(sealed), "dump").read() == content
    swapped = sealed[size : 2 * size] + sealed[:size] + sealed[2 * size :]
    for spoiled, name in ((sealed[: 3 * size], "dump"), (swapped, "dump"), (sealed, "another")):
        with pytest.raises((InvalidTag, ValueError)):
            encryption.reading(io.BytesIO(spoiled), name)
