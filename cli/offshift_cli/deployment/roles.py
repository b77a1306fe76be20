"""A role and a schema for each service in PostgreSQL.

Whoever owns a table may drop its trigger, and whoever owns a schema may drop its tables. So each schema, and the log in
it, belong to a role that nobody logs in as. A service makes and owns its other tables.
"""

import asyncio
from collections.abc import Mapping
from contextlib import closing
from typing import Any, LiteralString

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import SQL, Identifier, Literal

from offshift_chassis.database import Database
from offshift_chassis.log import Logs
from offshift_cli.deployment.bus_rights import LOG_KEEPERS
from offshift_cli.main import CommandError

OWNER = "offshift_owner"
# The parts of the administrator's address that are no business of a service.
_PERSONAL = ("user", "password", "passfile", "sslcert", "sslkey", "sslpassword", "service")

Session = psycopg.Connection[tuple[Any, ...]]


def role_of(service: str) -> str:
    return f"offshift_{service}"


def service_url(admin_url: str, service: str, password: str, host: str | None) -> str:
    shared = {name: value for name, value in conninfo_to_dict(admin_url).items() if name not in _PERSONAL}
    # A database that is not named is the one called like the user.
    shared.setdefault("dbname", conninfo_to_dict(admin_url).get("user"))
    return make_conninfo("", **shared | ({"host": host} if host else {}), user=role_of(service), password=password)


def make_roles(admin_url: str, passwords: Mapping[str, str]) -> None:
    """`passwords` has each service that needs a database."""
    try:
        with psycopg.connect(admin_url, autocommit=True, connect_timeout=10) as session:
            session.execute("SELECT pg_advisory_lock(hashtext('offshift provision'))")
            _ensure_role(session, OWNER)
            session.execute(SQL("GRANT {} TO CURRENT_USER").format(Identifier(OWNER)))
            for service, password in passwords.items():
                _make_role(session, service, password)
                asyncio.run(_migrate_as_owner(admin_url, service))
                _grant(session, service)
    except psycopg.Error as error:
        raise CommandError(f"PostgreSQL: {str(error).strip()}") from None


def _ensure_role(session: Session, role: str) -> None:
    if not session.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [role]).fetchone():
        session.execute(SQL("CREATE ROLE {}").format(Identifier(role)))


def _make_role(session: Session, service: str, password: str) -> None:
    role = role_of(service)
    _ensure_role(session, role)
    # Hashed here, so that no log of the server can hold it.
    hashed = session.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
    session.execute(SQL("ALTER ROLE {} LOGIN PASSWORD {}").format(Identifier(role), Literal(hashed)))
    session.execute(
        SQL("CREATE SCHEMA IF NOT EXISTS {} AUTHORIZATION {}").format(Identifier(service), Identifier(OWNER))
    )
    owner = session.execute("SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = %s", [service]).fetchone()
    if owner != (OWNER,):
        raise CommandError(
            f"the database has a schema {service} that `offshift provision` did not make; use an empty one"
        )


async def _migrate_as_owner(admin_url: str, service: str) -> None:
    with closing(Database(make_conninfo(admin_url, options=f"-c role={OWNER}"), service)) as database:
        await (Logs.open(database) if service in LOG_KEEPERS else database.migrate("log", []))


def _grant(session: Session, service: str) -> None:
    def grant(rights: LiteralString, *on: str) -> None:
        session.execute(SQL(f"GRANT {rights} {{}} TO {{}}").format(Identifier(*on), Identifier(role_of(service))))

    grant("CONNECT ON DATABASE", session.info.dbname)
    grant("USAGE, CREATE ON SCHEMA", service)
    owned = "SELECT tablename FROM pg_tables WHERE schemaname = %s AND tableowner = %s"
    for (table,) in session.execute(owned, [service, OWNER]).fetchall():
        # A log's signed head moves on. All else there only grows.
        grant("SELECT, INSERT, UPDATE ON" if table == "heads" else "SELECT, INSERT ON", service, table)
