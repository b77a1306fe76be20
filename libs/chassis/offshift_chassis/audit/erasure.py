"""Taking content out of the log's table and out of the stream, once an erasure is recorded."""

from psycopg.sql import SQL, Identifier, Literal

from offshift_chassis import parking
from offshift_chassis.bus import Bus
from offshift_chassis.database import Cursor
from offshift_contracts import subjects
from offshift_contracts.audit import ContentErased
from offshift_contracts.envelope import Record

# Before the id of a blank copy. No log's name has a slash.
_ERASED = "erased/"

# It runs as the table's owner, and takes nothing from its caller but which recorded erasure to carry out.
# The setting only opens the trigger: a role that may not update the table gains nothing by it.
_FUNCTION = """
CREATE FUNCTION erase_content(log text, erasure bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    told jsonb; remains jsonb; blanks jsonb;
BEGIN
    SELECT convert_from(state, 'UTF8')::jsonb -> 'data' INTO told FROM {events}
    WHERE originator_id = log AND originator_version = erasure AND topic = {type};
    IF told IS NULL THEN RAISE 'no erasure is recorded at that position'; END IF;
    remains := told -> 'remains';
    blanks := told -> 'blanks';
    PERFORM set_config('offshift.erasing', 'on', true);
    UPDATE {events} SET state = substring(state FOR position(',"hash":"'::bytea IN state) + 74) || convert_to(
        '"salt":"","erased":' || erasure || ',"data":'
        || coalesce(remains ->> originator_version::text, blanks ->> topic) || '}}', 'UTF8')
    WHERE originator_id = log AND topic <> {type}
      AND originator_version BETWEEN (told ->> 'first')::bigint AND least((told ->> 'last')::bigint, erasure)
      AND (remains ? originator_version::text OR blanks ? topic)
      AND substring(state FROM position(',"hash":"'::bytea IN state) + 75 FOR 9) <> '"salt":""'::bytea;
    PERFORM set_config('offshift.erasing', '', true);
END $$;
DROP TRIGGER append_only ON events;
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON events EXECUTE FUNCTION refuse_change();
CREATE TRIGGER erase_only BEFORE UPDATE ON events
WHEN (current_setting('offshift.erasing', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION refuse_change()
"""


def create_function(cursor: Cursor) -> None:
    [row] = cursor.execute("SELECT current_schema() AS name").fetchall()
    events = Identifier(row["name"], "events")
    cursor.execute(SQL(_FUNCTION).format(events=events, type=Literal(ContentErased.message_type)))


async def replace_in_stream(bus: Bus, log: str, erased: list[bytes]) -> None:
    """Put these erased records in place of their originals. A consumer that has not had one yet still gets it."""
    by_name: dict[str, dict[int, bytes]] = {}
    for line in erased:
        record = Record.model_validate_json(line)
        by_name.setdefault(record.type.split(".")[2], {})[record.position] = line
    for name, lines in by_name.items():
        subject, number = subjects.event(bus.sender, name, log), 0
        while message := await parking.next_message(bus, subject, number):
            assert message.seq
            number = message.seq
            # Its id tells which it is. A long body is elsewhere, sealed with a key that goes with the message.
            held = (message.headers or {}).get("Nats-Msg-Id", "")
            position = parking.MessageId.read(held).position
            if position in lines and not held.startswith(_ERASED):
                await bus.publish_event(name, log, _ERASED + parking.event_id(log, position), lines[position])
                await parking.delete_message(bus, subject, number)
