"""A role and a schema for each service in PostgreSQL.

Whoever owns a table may drop its trigger, and whoever owns a schema may drop its tables. So each schema, and the log in
it, belong to a role that nobody logs in as. A service makes and owns its other tables.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, LiteralString

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.sql import SQL, Identifier, Literal

from offshift_chassis.database import Database
from offshift_chassis.log import Logs
from offshift_cli.main import CommandError
from offshift_contracts.audit import AUDITED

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


@contextmanager
def session_at(url: str) -> Iterator[Session]:
    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=10) as session:
            yield session
    except psycopg.Error as error:
        raise CommandError(f"PostgreSQL: {str(error).strip()}") from None


def make_roles(admin_url: str, passwords: Mapping[str, str]) -> None:
    """`passwords` has each service that needs a database."""
    with session_at(admin_url) as session:
        session.execute("SELECT pg_advisory_lock(hashtext('offshift provision'))")
        _ensure_role(session, OWNER)
        for service, password in passwords.items():
            _make_role(session, service, password)
            asyncio.run(_migrate_as_owner(admin_url, service))
            _grant(session, service)


def _ensure_role(session: Session, role: str) -> None:
    """The administrator joins it, or else only a superuser could back up and restore what it owns."""
    if not session.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [role]).fetchone():
        session.execute(SQL("CREATE ROLE {}").format(Identifier(role)))
    session.execute(SQL("GRANT {} TO CURRENT_USER").format(Identifier(role)))


@contextmanager
def roles_for_restoring(session: Session, roles: Sequence[str]) -> Iterator[None]:
    """A dump hands a table to its owner before it grants rights on the schema, which only a superuser may do.

    So each role has the rights of the schemas' owner meanwhile. A new one cannot log in until `provision` has run.
    """
    for role in roles:
        _ensure_role(session, role)
    services = [role for role in roles if role != OWNER]
    try:
        for role in services:
            session.execute(SQL("GRANT {} TO {}").format(Identifier(OWNER), Identifier(role)))
        yield
    finally:
        for role in services:
            _take_owners_rights(session, role)


def _take_owners_rights(session: Session, role: str) -> None:
    session.execute(SQL("REVOKE {} FROM {}").format(Identifier(OWNER), Identifier(role)))


def sealed_root(session: Session) -> bytes | None:
    """What the master key must open, once the projects service has started."""
    if session.execute("SELECT to_regclass('projects.session_root')").fetchone() == (None,):
        return None
    row = session.execute("SELECT sealed FROM projects.session_root").fetchone()
    return row[0] if row else None


def _make_role(session: Session, service: str, password: str) -> None:
    role = role_of(service)
    _ensure_role(session, role)
    # A restore that was killed may have left them.
    _take_owners_rights(session, role)
    # Hashed here, so that no log of the server can hold it.
    hashed = session.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
    session.execute(SQL("ALTER ROLE {} LOGIN PASSWORD {}").format(Identifier(role), Literal(hashed)))
    session.execute(
        SQL("CREATE SCHEMA IF NOT EXISTS {} AUTHORIZATION {}").format(Identifier(service), Identifier(OWNER))
    )
    refuse_foreign_schema(session, service)


def refuse_foreign_schema(session: Session, service: str) -> None:
    owner = session.execute("SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = %s", [service]).fetchone()
    if owner not in (None, (OWNER,)):
        raise CommandError(
            f"the database has a schema {service} that `offshift provision` did not make; use an empty one"
        )


async def _migrate_as_owner(admin_url: str, service: str) -> None:
    with closing(Database(make_conninfo(admin_url, options=f"-c role={OWNER}"), service)) as database:
        await (Logs.open(database) if service in AUDITED else database.migrate("log", []))


def _grant(session: Session, service: str) -> None:
    def grant(rights: LiteralString, *on: str) -> None:
        session.execute(SQL(f"GRANT {rights} {{}} TO {{}}").format(Identifier(*on), Identifier(role_of(service))))

    grant("CONNECT ON DATABASE", session.info.dbname)
    grant("USAGE, CREATE ON SCHEMA", service)
    owned = "SELECT tablename FROM pg_tables WHERE schemaname = %s AND tableowner = %s"
    for (table,) in session.execute(owned, [service, OWNER]).fetchall():
        # A log's signed head moves on. All else there only grows.
        grant("SELECT, INSERT, UPDATE ON" if table == "heads" else "SELECT, INSERT ON", service, table)
