"""Secret answers, held encrypted until their prompt has settled."""

from offshift_chassis.database import Cursor, Database
from offshift_chassis.sealing import Seal
from offshift_contracts.access import GetHeldSecrets, HoldSecrets, check_secret_name
from offshift_contracts.problems import Refusal

# For answers to a prompt that never existed, and so never settles.
LONGEST_HOLD_DAYS = 30

_SCHEMA = """
CREATE TABLE held_secrets (
    session text, id text, name text, prompt text NOT NULL, sealed bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (session, id, name)
);
CREATE TABLE settled_prompts (session text, prompt text, PRIMARY KEY (session, prompt))
"""


class HeldAnswers:
    def __init__(self, database: Database, seal: Seal) -> None:
        self._database, self._seal = database, seal

    @classmethod
    async def open(cls, database: Database, seal: Seal) -> "HeldAnswers":
        await database.migrate("held", [_SCHEMA])
        return cls(database, seal)

    async def hold(self, request: HoldSecrets) -> None:
        for name, value in request.values.items():
            try:
                check_secret_name(name)
            except ValueError as error:
                raise Refusal("invalid_secret", str(error)) from None
            if "\0" in name + value:
                raise Refusal("invalid_secret", "a secret becomes an environment variable, which cannot hold a NUL")
        session, prompt = request.session, request.prompt

        def insert(cursor: Cursor) -> None:
            _lock(cursor, session)
            settled = "SELECT 1 FROM settled_prompts WHERE (session, prompt) = (%s, %s)"
            if cursor.execute(settled, [session, prompt]).fetchall():
                return
            for name, value in request.values.items():
                sealed = self._seal.close(value.encode(), _label(session, request.secrets, name))
                cursor.execute(
                    "INSERT INTO held_secrets VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
                    [session, request.secrets, name, prompt, sealed],
                )

        await self._database.transact(insert)

    async def values(self, request: GetHeldSecrets) -> dict[str, str]:
        """Those that are still held. Of two with one name, the later in the request counts."""
        rows = await self._database.rows("SELECT * FROM held_secrets WHERE session = %s", [request.session])
        sealed = {(row["id"], row["name"]): row["sealed"] for row in rows}
        return {
            name: self._seal.open(sealed[secrets, name], _label(request.session, secrets, name)).decode()
            for secrets, name in request.secrets
            if (secrets, name) in sealed
        }

    async def forget(self, session: str, prompt: str) -> None:
        def delete(cursor: Cursor) -> None:
            _lock(cursor, session)
            cursor.execute("INSERT INTO settled_prompts VALUES (%s, %s) ON CONFLICT DO NOTHING", [session, prompt])
            cursor.execute("DELETE FROM held_secrets WHERE (session, prompt) = (%s, %s)", [session, prompt])

        await self._database.transact(delete)

    async def sweep(self) -> None:
        await self._database.rows(
            "DELETE FROM held_secrets WHERE created_at < now() - make_interval(days => %s)", [LONGEST_HOLD_DAYS]
        )


def _lock(cursor: Cursor, session: str) -> None:
    """Without this, an answer that races its prompt's end could slip past both the check and the delete."""
    cursor.execute("SELECT pg_advisory_xact_lock(hashtext('held_secrets'), hashtext(%s))", [session])


def _label(session: str, secrets: str, name: str) -> str:
    return f"held/{session}/{secrets}/{name}"
