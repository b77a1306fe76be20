"""Where a word can still be found."""

import psycopg
from psycopg.sql import SQL, Identifier


def places_holding(stack, word):
    """The tables of every service, and the stream's files."""
    with psycopg.connect(stack.database_url) as database:
        tables = database.execute(
            "SELECT schemaname, tablename FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
        ).fetchall()
        holds = SQL("SELECT FROM {} t WHERE strpos(t::text, %s) > 0 OR strpos(t::text, %s) > 0 LIMIT 1")
        found = {
            ".".join(table)
            for table in tables
            if database.execute(holds.format(Identifier(*table)), [word, word.encode().hex()]).fetchall()
        }
    blocks = list(stack.home.glob("**/streams/offshift-events/msgs/*.blk"))
    assert blocks
    return found | {"stream" for block in blocks if word.encode() in block.read_bytes()}
