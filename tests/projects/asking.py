import psycopg
import pytest

from offshift_contracts.problems import Refusal


async def refusal_of(bus, request):
    with pytest.raises(Refusal) as raised:
        await bus.ask(request)
    return raised.value


def rows(settings, statement):
    with psycopg.connect(settings.database_url, options="-c search_path=projects") as database:
        return database.execute(statement).fetchall()
