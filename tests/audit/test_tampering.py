"""Changes to an export's file, and to the database behind it."""

import io
import random
from datetime import UTC, datetime

import pytest
from eventsourcing.persistence import PersistenceError

from offshift_chassis import chain
from offshift_chassis.audit.signing import Signer
from offshift_chassis.audit.verifying import Verifier, lines_of
from offshift_chassis.log import PAGE_RECORDS, WrongAuditKey
from offshift_contracts.audit import ContentErased
from offshift_contracts.events import SandboxReleased
from offshift_contracts.message import Stamp
from offshift_contracts.transcript import Text

BLANK = Text(text="").model_dump_json()
WORDS = ["one", "two", "three", "four", "five"]


def erasure(first, last, **remains):
    remains = {int(name[2:]): event.model_dump_json() for name, event in remains.items()}
    return ContentErased(first=first, last=last, remains=remains, blanks={Text.message_type: BLANK}, reason="")


def chained(log, words, after=0, previous=chain.GENESIS):
    stamp = Stamp(datetime.now(UTC), "test", "test")
    return chain.link("/sessions", log, after, previous, stamp, [Text(text=word) for word in words])[0]


def blanked(line, by, data=BLANK):
    return chain.header_only(line)[:-1] + f',"salt":"","erased":{by},"data":{data}}}'.encode()


async def test_each_change_to_the_file_is_named_with_its_position(open_replica):
    replica = await open_replica()
    for log in "abc":
        await replica.append(log, *WORDS)
    await replica.append("b", erasure(4, 4))
    lines = await replica.export()
    index, a, b, c = lines[:1], lines[1:6], lines[6:12], lines[12:]
    [forged] = chained("a", ["forged"], 2, chain.split(a[1])[1])

    def with_a(*records):
        return [*index, *records, *b, *c]

    def with_b(position, line):
        return [*index, *a, *b[: position - 1], line, *b[position:], *c]

    cases = [
        (with_a(*a[:2], a[2].replace(b"three", b"other"), *a[3:]), "edited", "a", 3),
        (with_a(*a[:2], a[2].replace(b'"actor":"test"', b'"actor":"else"'), *a[3:]), "edited", "a", 3),
        (with_a(*a[:2], a[2].replace(b'"position":3', b'"position":4'), *a[3:]), "edited", "a", 3),
        (with_a(*a[:2], *a[3:]), "removed", "a", 3),
        (with_a(*a[1:]), "removed", "a", 1),
        (with_a(*a[:2], a[1], *a[2:]), "inserted", "a", 3),
        (with_a(*a[:2], a[4], *a[2:]), "inserted", "a", 3),
        (with_a(*a[:2], forged, *a[2:]), "inserted", "a", 3),
        (with_a(*a, *chained("a", ["more"], 5, chain.split(a[4])[1])), "inserted", "a", 6),
        (with_a(*a[:2], a[3], a[2], a[4]), "reordered", "a", 3),
        (with_a(*a[:3]), "cut", "a", 4),
        (lines[:-1], "cut", "c", 5),
        ([*index, *a, *c], "missing", "b", 1),
        ([*index, *a, *b], "missing", "c", 1),
        (with_a(*chained("a", WORDS)), "rewritten", "a", 5),
        (with_b(2, chain.header_only(b[1])), "blanked", "b", 2),
        (with_b(2, blanked(b[1], 6)), "blanked", "b", 2),
        (with_b(5, blanked(b[4], 6)), "blanked", "b", 5),
        (with_b(2, blanked(b[1], 3)), "blanked", "b", 2),
        (with_b(4, blanked(b[3], 6, '{"text":"planted"}')), "blanked", "b", 4),
        ([index[0].replace(b'"log":"c"', b'"log":"d"'), *lines[1:]], "forged", None, None),
        ([], "unreadable", None, None),
    ]
    assert replica.faults(lines) == []
    assert [replica.faults(changed) for changed, *_ in cases] == [[tuple(fault)] for _, *fault in cases]
    assert [fault.kind for fault in Verifier(Signer("ab" * 32).trust).faults(lines)] == ["forged"]
    saved = b"\xef\xbb\xbf" + b"\r\n\r\n".join(lines) + b" \r\n\n"
    assert list(lines_of(io.BytesIO(saved))) == lines

    clean, chance = b"\n".join(lines), random.Random(8)
    for _ in range(1500):
        start = chance.randrange(len(clean))
        new = chance.choice([b"", chance.randbytes(3), b"\n", b'"', b"9" * 5000, clean[start // 2 :][:400]])
        spoilt = list(lines_of(io.BytesIO(clean[:start] + new + clean[start + chance.choice([0, 1, 70, 9999]) :])))
        assert bool(replica.faults(spoilt)) == (spoilt != lines), (start, new[:20])
        list(Verifier(None).faults(spoilt))


async def test_pages_are_all_needed_and_a_selection_still_verifies(open_replica):
    replica = await open_replica()
    await replica.append("early", "before")
    await replica.append("long", *["before"] * PAGE_RECORDS)
    middle = datetime.now(UTC)
    await replica.append("long", *["after"] * PAGE_RECORDS)
    lines = await replica.export()
    pages = [number for number, line in enumerate(lines) if line.startswith(b'{"index"')]
    assert (replica.faults(lines), len(lines) - len(pages)) == ([], 2 * PAGE_RECORDS + 1)
    assert replica.faults(lines[: pages[-1]]) == [("cut", None, None)]
    assert replica.faults(lines[: pages[1]] + lines[pages[2] :]) == [("missing", None, None)]

    lines = await replica.export(since=middle)
    text = b"".join(lines)
    assert (replica.faults(lines), text.count(b'"text":"after"')) == ([], PAGE_RECORDS)
    assert b'"text":"before"' not in text and b"early" not in text
    await replica.tamper("UPDATE events SET state = replace(encode(state, 'escape'), 'before', 'x')::bytea")
    assert replica.faults(await replica.export(since=middle)) == [("blanked", "long", 1)]


async def test_a_filter_does_not_hide_an_erasure_that_nobody_recorded(open_replica):
    replica = await open_replica()
    await replica.append("a", *WORDS)
    await replica.append("a", erasure(1, 1))
    middle = datetime.now(UTC)
    await replica.append("a", "later")
    assert replica.faults(await replica.export(since=middle)) == []
    second = (await replica.export())[2]
    await replica.tamper("UPDATE events SET state = %s WHERE originator_version = 2", blanked(second, 6))
    assert replica.faults(await replica.export(since=middle)) == [("blanked", "a", 2)]


async def test_nothing_signs_what_was_changed_in_the_database(open_replica):
    replica = await open_replica()
    for log in ("cut", "edited", "emptied", "grown", "headless", "rechained", "whole"):
        await replica.append(log, *WORDS)
    last = (await replica.store.read("grown")).hash
    await replica.tamper("DELETE FROM events WHERE originator_id = 'cut' AND originator_version > 2")
    await replica.tamper("DELETE FROM events WHERE originator_id IN ('emptied', 'rechained', 'headless')")
    await replica.tamper("DELETE FROM heads WHERE log = 'headless'")
    await replica.tamper(
        "UPDATE events SET state = replace(encode(state, 'escape'), 'two', 'six')::bytea WHERE originator_id = 'edited'"
    )
    planted = [(log, chained(log, WORDS)) for log in ("rechained", "headless")] + [
        ("grown", chained("grown", "x", 5, last))
    ]
    for log, records in planted:
        for record in records:
            row = log, chain.position_of(record), Text.message_type, record
            await replica.tamper("INSERT INTO events VALUES (%s, %s, %s, %s)", *row)
    assert replica.faults(await replica.export()) == [
        ("cut", "cut", 3),
        ("edited", "edited", 2),
        ("cut", "emptied", 1),
        ("inserted", "grown", 6),
        ("unsigned", "headless", 5),
        ("rewritten", "rechained", 5),
    ]

    restarted = await open_replica()
    for log in ("cut", "edited", "emptied", "grown", "headless", "rechained", "whole"):
        await restarted.append(log, *WORDS, "more")
    found = {log: (kind, position) for kind, log, position in restarted.faults(await restarted.export())}
    assert set(found) == {"cut", "edited", "emptied", "grown", "headless", "rechained"}
    assert found["headless"] == ("unsigned", 5)


async def test_a_store_from_before_signing_opens_and_its_old_events_stay_marked(open_replica):
    old = await open_replica()
    await old.append("a", *WORDS)
    await old.tamper(
        "DROP TABLE heads, signer; DROP FUNCTION erase_content; DROP TRIGGER erase_only ON events;"
        " DELETE FROM migrations WHERE part = 'log' AND step > 3"
    )
    replica = await open_replica()
    assert replica.faults(await replica.export()) == [("unsigned", "a", 5)]
    await replica.append("a", "six")
    await replica.append("b", "new")
    assert replica.faults(await replica.export()) == [("unsigned", "a", 5)]
    await replica.tamper("DELETE FROM events WHERE originator_version = 6")
    assert replica.faults(await replica.export()) == [("cut", "a", 6)]


async def test_replicas_sign_one_head_and_one_with_another_key_does_not_start(open_replica, monkeypatch):
    one, other = await open_replica(), await open_replica()
    for replica in (one, other, one):
        await replica.append("a", "word")
    assert one.faults(await one.export()) == []
    monkeypatch.setenv("OFFSHIFT_AUDIT_KEY", "ab" * 32)
    with pytest.raises(WrongAuditKey):
        await open_replica()


async def test_only_a_recorded_erasure_blanks_and_other_replicas_forget(open_replica):
    one, other = await open_replica(), await open_replica()
    await one.append("a", SandboxReleased(sandbox="s", reason="hunter2"), *WORDS)
    assert (await other.store.read("a")).state.last == "hunter2"
    with pytest.raises(PersistenceError, match="no erasure is recorded"):
        await one.logs.database.rows("SELECT erase_content('a', 6)")
    await one.append("a", erasure(1, 3, at1=SandboxReleased(sandbox="s", reason="gone")))
    await one.append("a", erasure(3, 4))
    assert [(await replica.store.read("a")).state.last for replica in (one, other)] == ["gone", "gone"]
    records = list(one.logs.recorder.records("a"))[:6]
    assert [record.erased for record in records] == [7, 7, 7, 8, None, None]
    assert [record.data["text"] for record in records[1:]] == ["", "", "", "four", "five"]
    assert one.faults(await one.export()) == []
    with pytest.raises(PersistenceError, match="append-only"):
        await one.logs.database.rows("UPDATE events SET state = ''")
