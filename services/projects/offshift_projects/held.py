"""Secret answers, held encrypted until their prompt has settled."""

from offshift_chassis.database import Cursor, Database
from offshift_contracts.access import GetHeldSecrets, HoldSecrets, check_fits, check_variable
from offshift_projects.vault import Vault

# For answers to a prompt that never existed, and so never settles.
LONGEST_HOLD_DAYS = 30

_SCHEMA = """
CREATE TABLE held_secrets (
    session text, id text, name text, prompt text NOT NULL, label text NOT NULL, sealed bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (session, id, name)
);
CREATE TABLE settled_prompts (session text, prompt text, PRIMARY KEY (session, prompt))
"""


class HeldAnswers:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database, self._vault = database, vault

    @classmethod
    async def open(cls, database: Database, vault: Vault) -> "HeldAnswers":
        await database.migrate("held", [_SCHEMA])
        return cls(database, vault)

    async def hold(self, request: HoldSecrets) -> None:
        for name, value in request.values.items():
            check_variable(name, value)
        session, prompt = request.session, request.prompt

        def insert(cursor: Cursor) -> None:
            _lock(cursor, session)
            settled = "SELECT 1 FROM settled_prompts WHERE (session, prompt) = (%s, %s)"
            if cursor.execute(settled, [session, prompt]).fetchall():
                return
            seal = self._vault.seal_for(cursor)
            for name, value in request.values.items():
                label = _label(session, request.secrets, name)
                cursor.execute(
                    "INSERT INTO held_secrets VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
                    [session, request.secrets, name, prompt, label, seal.close(value.encode(), label)],
                )
            # All that the session holds goes back in one reply.
            held = cursor.execute("SELECT label, sealed FROM held_secrets WHERE session = %s", [session])
            check_fits({row["label"]: self._vault.unseal(row["sealed"], row["label"]) for row in held})

        await self._database.transact(insert)

    async def values(self, request: GetHeldSecrets) -> dict[str, str]:
        """Those that are still held. Of two with one name, the later in the request counts."""
        rows = await self._database.rows(
            "SELECT id, name, sealed FROM held_secrets WHERE session = %s", [request.session]
        )
        sealed = {(row["id"], row["name"]): row["sealed"] for row in rows}
        return {
            name: self._vault.unseal(sealed[secrets, name], _label(request.session, secrets, name))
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
