"""Taking content out of the log's table and out of the stream, once an erasure is recorded."""

import json
import re
from base64 import b64decode

from psycopg.sql import SQL, Identifier, Literal

from offshift_chassis.bus import Bus
from offshift_chassis.connection import reaching_nats
from offshift_chassis.database import Cursor
from offshift_contracts import subjects
from offshift_contracts.audit import ContentErased
from offshift_contracts.envelope import Record
from offshift_contracts.problems import Unavailable

_NO_MESSAGE = 10037
_POSITION_IN_ID = re.compile(rb"Nats-Msg-Id: *[a-z0-9_]+-(\d+)(-erased)?")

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
        number = 0
        while found := await _next_message(bus, subjects.event(bus.sender, name, log), number):
            number, headers = found
            # Its id tells which it is. A long body is elsewhere, sealed with a key that goes with the message.
            held = _POSITION_IN_ID.search(headers)
            if held and (blank := lines.get(int(held[1]))) and not held[2]:
                await bus.publish_event(name, log, f"{log}-{int(held[1])}-erased", blank)
                await _delete_message(bus, number)


async def _delete_message(bus: Bus, number: int) -> None:
    """If another replica was quicker, this fails, and the next try finds nothing left to do."""
    async with reaching_nats(5):
        await bus.connection.jetstream.delete_msg(subjects.EVENT_STREAM, number)


async def _next_message(bus: Bus, subject: str, after: int) -> tuple[int, bytes] | None:
    """Its number and headers. The client offers this only for streams that allow direct reads."""
    asked = json.dumps({"seq": after + 1, "next_by_subj": subject}).encode()
    async with reaching_nats(5):
        answer = await bus.connection.broker.connection.request(
            f"$JS.API.STREAM.MSG.GET.{subjects.EVENT_STREAM}", asked, timeout=2
        )
    reply = json.loads(answer.data)
    if error := reply.get("error"):
        if error.get("err_code") == _NO_MESSAGE:
            return None
        raise Unavailable(f"NATS did not give a message: {error.get('description')}")
    return reply["message"]["seq"], b64decode(reply["message"].get("hdrs", ""))
