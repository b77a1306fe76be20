"""An export is a run of pages. Each is a signed index on one line, then the records that it lists, as stored.

The index is signed when it is exported, and says only what the file holds. That the records are those that were
appended is shown by each log's head, which was signed with its last commit.
"""

from offshift_chassis.audit.signing import Signer, index_statement
from offshift_contracts.audit import Selection
from offshift_contracts.message import Model

INDEX_START = b'{"index":'
_SIGNATURE = b',"signature":"'


class SignedHead(Model):
    position: int
    hash: str
    unsigned: int
    signature: str


class Part(Model):
    """The records of one log from `after` + 1 to `last`."""

    log: str
    after: int
    last: int
    withheld: frozenset[int] = frozenset()
    """Outside the selection: only their headers are there."""
    is_end: bool
    head: SignedHead | None = None


class Index(Model):
    format: int = 1
    export: str
    services: tuple[str, ...]
    selection: Selection
    service: str
    page: int
    is_last: bool
    parts: tuple[Part, ...]


def index_line(index: Index, signer: Signer) -> bytes:
    text = index.model_dump_json().encode()
    return b'%b%b%b%b"}' % (INDEX_START, text, _SIGNATURE, signer.sign(index_statement(text)).encode())


def split_index_line(line: bytes) -> tuple[bytes, str]:
    """The index as it was signed, and the signature."""
    text, _, signature = line.removeprefix(INDEX_START).rpartition(_SIGNATURE)
    return text, signature.removesuffix(b'"}').decode(errors="replace")
