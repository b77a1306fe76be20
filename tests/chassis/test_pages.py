import pytest
from eventsourcing.persistence import StoredEvent

from offshift_chassis.log import PAGE_BYTES, PAGE_RECORDS, Logs, read_page


@pytest.fixture
async def cursor_and_fill(connect, settings):
    logs = await Logs.open((await connect("sessions")).open_database(settings))
    with logs.database.datastore.transaction(commit=True) as cursor:

        def fill(records):
            logs.recorder.append(cursor, [StoredEvent("one", at, "t", line) for at, line in records.items()], [])

        yield cursor, fill


async def test_pages_hold_every_record_whatever_its_size_and_past_a_gap(cursor_and_fill):
    cursor, fill = cursor_and_fill
    far = 10 * PAGE_RECORDS
    fill({1: b"a", 2: b"b" * PAGE_BYTES, 3: b"c", far: b"d"})
    assert [read_page(cursor, "one", after) for after in (0, 2, 3, far)] == [
        (b"a\n" + b"b" * PAGE_BYTES, 2, far),
        (b"c", 3, far),
        (b"d", far, far),
        (b"", far, far),
    ]


async def test_a_page_does_not_read_the_rest_of_a_long_log(cursor_and_fill):
    cursor, fill = cursor_and_fill
    fill(dict.fromkeys(range(1, 10 * PAGE_RECORDS), b"x" * 100))
    assert read_page(cursor, "one", 0)[1] == PAGE_RECORDS
    read = "SELECT seq_tup_read + idx_tup_fetch AS rows FROM pg_stat_xact_user_tables WHERE relid = 'events'::regclass"
    assert PAGE_RECORDS <= cursor.execute(read).fetchone()["rows"] < 3 * PAGE_RECORDS
