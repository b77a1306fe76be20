"""After a restore, the sandboxes that the logs name are gone. They are given up before a prompt can reach one."""

from functools import partial

from offshift_chassis.tasks import when_available
from offshift_contracts.values import Cause, Failure
from offshift_sessions.core import hosts
from offshift_sessions.sessions import Sessions

# A backup leaves out this table's one row, so an empty table marks a database that was just restored.
_SCHEMA = "CREATE TABLE unbroken (one boolean PRIMARY KEY DEFAULT true); INSERT INTO unbroken DEFAULT VALUES"
_LEASED = "SELECT id, sandbox FROM sessions WHERE host IS NOT NULL AND NOT EXISTS (SELECT FROM unbroken)"
_GONE = Failure(code=Cause.SANDBOX_LOST, message="the server was restored from a backup, which holds no sandbox")


async def give_up_restored_sandboxes(sessions: Sessions) -> None:
    database = sessions.logs.database

    async def give_up() -> None:
        for row in await database.rows(_LEASED):
            command = partial(hosts.give_up, sandbox=row["sandbox"], failure=_GONE)
            await sessions.decide(row["id"], command, actor=database.schema, cause="restore")
        await database.rows("INSERT INTO unbroken DEFAULT VALUES ON CONFLICT DO NOTHING")

    await database.migrate("restoring", [_SCHEMA])
    await when_available(give_up)
