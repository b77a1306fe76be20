"""What counts as an outage, to be waited out, and what the chassis mends by itself afterwards."""

import asyncio
import io
import time

import pytest
from eventsourcing.persistence import PersistenceError

from offshift_chassis import connection
from offshift_chassis.blobs import SessionBlobs
from offshift_chassis.sealing import Seal
from offshift_contracts.problems import Unavailable
from offshift_contracts.subjects import TRANSIT_BUCKET


@pytest.fixture
async def database(connect, settings):
    return (await connect("sample")).open_database(settings)


def raising(condition):
    return f"DO $$ BEGIN RAISE 'the cause' USING ERRCODE = '{condition}'; END $$"


@pytest.mark.parametrize("condition", ["disk_full", "out_of_memory", "read_only_sql_transaction", "deadlock_detected"])
async def test_a_server_that_cannot_write_now_is_an_outage_with_its_cause(database, condition):
    with pytest.raises(Unavailable, match="the cause"):
        await database.rows(raising(condition))


@pytest.mark.parametrize("condition", ["program_limit_exceeded", "data_corrupted", "unique_violation"])
async def test_what_no_waiting_mends_is_not_an_outage(database, condition):
    with pytest.raises(PersistenceError, match="the cause"):
        await database.rows(raising(condition))


async def test_a_transaction_that_was_ended_while_its_service_was_frozen_is_an_outage(database):
    def frozen(cursor):
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 1")
        while True:
            time.sleep(0.02)
            cursor.execute("SELECT 1")

    with pytest.raises(Unavailable):
        await database.transact(frozen)
    assert await database.rows("SELECT 1 AS one") == [{"one": 1}]


async def test_a_piece_whose_chunks_the_object_store_lost_is_lent_again(run_service, connect, monkeypatch):
    await run_service("sessions")
    bus = (await connect("sandboxes")).bus
    blobs = SessionBlobs(bus, "0123456789abcdef", Seal("ab" * 32))
    blob = await blobs.keep(io.BytesIO(b"saved work"))
    # As a put leaves it when its last acknowledgement is lost.
    await bus.connection.jetstream.purge_stream(f"OBJ_{TRANSIT_BUCKET}", subject=f"$O.{TRANSIT_BUCKET}.C.>")
    monkeypatch.setattr(connection, "OBJECT_SECONDS", 1)
    await asyncio.wait_for(blobs.fetch(blob, fetched := io.BytesIO()), 20)
    assert fetched.getvalue() == b"saved work"
