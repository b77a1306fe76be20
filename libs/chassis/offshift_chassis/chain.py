"""The stored form of an event: one line of CloudEvents JSON, chained by hash to the one before.

    {"specversion":…,"position":N,…,"digest":D  ,"hash":H,  "salt":S,"data":{…}}
    └─ header ─────────────────────────────────┘            └─ content ────────┘

D is the SHA-256 of the content, and H that of the previous H and the header. The content is in the chain
only through its salted digest, so it can be erased without breaking the chain.
"""

import json
import os
from collections.abc import Iterable, Sequence
from hashlib import sha256

from offshift_contracts.message import Event, Stamp

GENESIS = b"0" * 64
_HASH = b',"hash":"'
_POSITION = b',"position":'


def link(
    source: str, log_id: str, after: int, previous: bytes, stamp: Stamp, events: Sequence[Event]
) -> tuple[list[bytes], bytes]:
    """The records for `events`, which follow position `after` and hash `previous`, and the last one's hash."""
    shared = {"source": source, "subject": log_id, "time": stamp.time.isoformat()}
    shared |= {"actor": stamp.actor, "cause": stamp.cause}
    attributes = json.dumps(shared, separators=(",", ":"))[1:-1].encode()
    name, salts, records = log_id.encode(), os.urandom(16 * len(events)).hex().encode(), []
    for index, event in enumerate(events):
        position, salt = after + index + 1, salts[32 * index : 32 * index + 32]
        content = b'"salt":"%b","data":%b}' % (salt, event.__pydantic_serializer__.to_json(event))
        header = b'{"specversion":"1.0","id":"%b-%d","position":%d,"type":"%b",%b,"digest":"%b"' % (
            *(name, position, position),
            *(event.message_type.encode(), attributes, _digest(content)),
        )
        previous = _digest(previous + header)
        records.append(b'%b,"hash":"%b",%b' % (header, previous, content))
    return records, previous


def first_broken(records: Iterable[bytes]) -> int | None:
    """The first position of a log whose record is not the one that was appended there."""
    previous = GENESIS
    for position, record in enumerate(records, 1):
        header, _, rest = record.partition(_HASH)
        previous = _digest(previous + header)
        if rest[:66] != previous + b'",' or not header.endswith(_digest(rest[66:]) + b'"'):
            return position
    return None


def position_of(record: bytes) -> int:
    start = record.index(_POSITION) + len(_POSITION)
    return int(record[start : record.index(b",", start)])


def _digest(data: bytes) -> bytes:
    return sha256(data).hexdigest().encode()
