from offshift_chassis.bots.records import Asked, Records
from offshift_chassis.database import Database
from offshift_chassis.jobs import Jobs
from offshift_chassis.tasks import Tasks


async def test_what_is_known_of_a_delivery_goes_with_it_unless_its_prompt_is_unanswered(settings):
    database = Database(settings.database_url, "bot")
    records, deliveries = Records(database), Jobs(database, "deliveries", None, ())
    await records.start()
    async with Tasks() as tasks:
        await deliveries.start(tasks)
    await deliveries.add("recent", b"")
    for name in ("recent", "old", "unanswered"):
        asked = Asked(thread=name, address={}, session="s", prompt=name, person="ada")
        await records.open_prompt(asked, name)
        await records.accept_prompt(name)
        await records.keep_secret_question(asked)
        await records.keep_refusal(name, name, "no")
        await records.first_reading(name, 1, "colour")
    for name in ("recent", "old"):
        await records.close_prompt(name)

    await records.prune()
    left = {
        table: sorted(row["name"] for row in await database.rows(f"SELECT {column} AS name FROM {table}"))
        for table, column in {
            "prompts": "id",
            "secret_questions": "thread",
            "refusals": "delivery",
            "readings": "delivery",
        }.items()
    }
    database.close()
    assert list(left.values()) == [["recent", "unanswered"]] * 2 + [["recent"]] * 2
