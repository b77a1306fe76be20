"""Real PostgreSQL and NATS for services that run in the test's own process."""

import json
import subprocess
from contextlib import asynccontextmanager

import nats
import psycopg

from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_cli.stack.plan import Plan, python_module
from offshift_cli.stack.serving import start_of
from tests.harness.stack import Stack


class Servers(Stack):
    """A launcher with no services. As in any stack, `kill("nats")` and `kill("postgres")` are followed by a restart."""

    def up(self):
        command = python_module("offshift_cli.stack.launcher", json.dumps(Plan(port=0, services=())))
        self._launcher = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE)
        with self._launcher.stdout as answers:
            answer = answers.readline()
        assert b'"url"' in answer, answer
        return self

    def down(self):
        self._launcher.terminate()
        self._launcher.wait()

    async def empty(self):
        """Drop every schema and stream."""
        with psycopg.connect(self.database_url, autocommit=True) as database:
            others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
            database.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
            own = "nspname !~ '^(pg_|information_schema$)'"
            for (schema,) in database.execute(f"SELECT quote_ident(nspname) FROM pg_namespace WHERE {own}").fetchall():
                database.execute(f"DROP SCHEMA {schema} CASCADE")
            database.execute("CREATE SCHEMA public")
        async with await nats.connect(self.nats_url) as connection:
            jetstream = connection.jetstream()
            for stream in await jetstream.streams_info():
                await jetstream.delete_stream(stream.config.name)


@asynccontextmanager
async def running(name):
    """The real service of this name, in this process, until the block ends. The test needs the `settings` fixture."""
    async with connected(name, Settings()) as service:
        await start_of(name)(service)
        yield service
