"""The stored form of an event: one line of CloudEvents JSON, chained by hash to the one before.

    {"specversion":…,"position":N,…,"digest":D  ,"hash":H,  "salt":S,"data":{…}}
    └─ header ─────────────────────────────────┘            └─ content ────────┘

D is the SHA-256 of the content, and H that of the previous H and the header. The content is in the chain
only through its salted digest, so it can be erased without breaking the chain. An erased record's content is

    "salt":"","erased":E,"data":{…}}

where E is the position of the event that records the erasure and says what data is left.
"""

import json
import os
import re
from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from offshift_contracts.message import Event, Stamp

GENESIS = b"0" * 64
_HASH = b',"hash":"'
_POSITION = b',"position":'
NO_CONTENT = b"}"
_ERASED = re.compile(rb',"salt":"","erased":(\d{1,18}),"data":(.*)}')
_POSITION_FIELD = re.compile(rb',"position":(\d{1,18}),')
_TYPE, _LOG, _TIME = (re.compile(rb',"%b":"([^"]{1,200})"' % name) for name in (b"type", b"subject", b"time"))


class ErasedContent(NamedTuple):
    by: int
    data: bytes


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


def split(record: bytes) -> tuple[bytes, bytes, bytes]:
    """Its header, its hash, and its content with the comma before it. Any bytes can be split."""
    header, _, rest = record.partition(_HASH)
    return header, rest[:64] if rest[64:65] == b'"' else b"", rest[65:]


def hash_after(previous: bytes, header: bytes) -> bytes:
    return _digest(previous + header)


def matches(header: bytes, content: bytes) -> bool:
    return content.startswith(b",") and header.endswith(_digest(content[1:]) + b'"')


def is_whole(record: bytes) -> bool:
    header, _, content = split(record)
    return matches(header, content)


def erased_content(content: bytes) -> ErasedContent | None:
    found = _ERASED.fullmatch(content)
    return ErasedContent(int(found[1]), found[2]) if found else None


def is_erased(record: bytes) -> bool:
    return erased_content(split(record)[2]) is not None


def header_only(record: bytes) -> bytes:
    header, last_hash, _ = split(record)
    return b'%b%b%b"%b' % (header, _HASH, last_hash, NO_CONTENT)


# These read a header that may have been tampered with.


def position_in(header: bytes) -> int | None:
    return int(found[1]) if (found := _POSITION_FIELD.search(header)) else None


def type_of(record: bytes) -> str:
    return _field(_TYPE, record)


def is_transcript(record: bytes) -> bool:
    return type_of(record).startswith("offshift.transcript.")


def log_of(record: bytes) -> str:
    return _field(_LOG, record)


def time_of(record: bytes) -> datetime | None:
    try:
        time = datetime.fromisoformat(_field(_TIME, record))
    except ValueError:
        return None
    return time if time.tzinfo else None


def _field(pattern: re.Pattern[bytes], record: bytes) -> str:
    return found[1].decode(errors="replace") if (found := pattern.search(record)) else ""


def position_of(record: bytes) -> int:
    start = record.index(_POSITION) + len(_POSITION)
    return int(record[start : record.index(b",", start)])


def _digest(data: bytes) -> bytes:
    return sha256(data).hexdigest().encode()
