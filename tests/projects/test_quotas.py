import asyncio
from datetime import UTC, datetime

import psycopg
import pytest

from offshift_contracts import access, commands, reports, usage
from offshift_contracts.boots import GetProjectAccess
from offshift_contracts.events import Errand
from offshift_contracts.ids import new_id
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import GetProject
from offshift_contracts.subjects import EVENT_STREAM
from offshift_projects.quotas import period_of
from tests.harness import eventually
from tests.projects.asking import add_project, add_user, refusal_of
from tests.projects.host import Host


@pytest.fixture
async def shop(projects, run_service):
    await run_service("sessions")
    await add_project(projects, "shop")
    await add_user(projects, "ada", shop="developer")
    return projects


async def limit(buses, scope, name, meter, amount):
    quota = usage.Quota(limit=amount)
    await buses.gateway.ask(usage.SetQuota(person="admin", scope=scope, name=name, meter=meter, quota=quota))


async def used(buses, meter):
    report = await buses.gateway.ask(usage.GetUsage(person="admin"))
    return {reading.name: reading.used for reading in report.usage if reading.meter == meter}


def start(session, person="ada", **fields):
    return commands.StartSession(person=person, session=session, prompt="p", text="true", target="shop", **fields)


@pytest.mark.parametrize(("scope", "name"), [("project", "shop"), ("user", "ada")])
async def test_racing_admissions_on_two_replicas_do_not_overshoot(shop, run_service, scope, name):
    await run_service("sessions")
    await limit(shop, scope, name, "sandboxes", 3)
    results = await asyncio.gather(*(shop.gateway.ask(start(f"s{n}")) for n in range(12)), return_exceptions=True)
    refused = [result for result in results if isinstance(result, Refusal)]
    assert [(refusal.code, refusal.status) for refusal in refused] == [("quota_exceeded", 429)] * 9
    assert f"{scope} {name}, 3 concurrent sandboxes" in refused[0].detail
    assert (await used(shop, "sandboxes"))[name] == 3

    running = next(result.session for result in results if not isinstance(result, Refusal))
    await shop.gateway.ask(commands.SendPrompt(person="ada", session=running, prompt="q", text="true"))
    await shop.gateway.ask(commands.ReleaseSandbox(person="ada", session=running))
    await shop.gateway.ask(start("next"))
    await shop.gateway.ask(start(running))
    again = commands.SendPrompt(person="ada", session=running, prompt="r", text="true")
    assert (await refusal_of(shop.gateway, again)).code == "quota_exceeded"


async def test_an_idle_sandbox_gives_way(shop):
    await limit(shop, "project", "shop", "sandboxes", 1)
    await shop.gateway.ask(start("first"))
    await (await Host(shop, "first").boot()).report(reports.TurnEnded, turn=1)
    await shop.gateway.ask(start("second"))
    assert (await shop.gateway.ask(commands.GetSession(person="ada", session="first"))).sandbox == "stopped"
    assert (await used(shop, "sandboxes"))["shop"] == 1


async def test_a_projects_own_idle_sandbox_stays_and_the_refusal_says_how_to_free_it(shop, connect):
    await limit(shop, "project", "shop", "sandboxes", 1)
    await (await connect("projects")).bus.ask(start("own", errand=Errand(name="boot")))
    await (await Host(shop, "own").boot()).report(reports.TurnEnded, turn=1)
    assert "`offshift project stop NAME`" in (await refusal_of(shop.gateway, start("next"))).detail


async def test_tokens_are_charged_once_to_the_project_and_each_prompts_sender(shop):
    await shop.gateway.ask(access.SetKey(person="admin", name="openai", value="made-up"))
    await limit(shop, "user", "ada", "tokens", 100)
    await limit(shop, "project", "shop", "tokens", 1000)
    await shop.gateway.ask(start("s", "admin", agent="codex"))
    follow_up = commands.SendPrompt(person="ada", session="s", prompt="q", text="more")
    await shop.gateway.ask(follow_up)
    host = await Host(shop, "s").boot()
    await host.report(reports.ModelUsed, input_tokens=7, output_tokens=3)
    await host.report(reports.TurnEnded, turn=1)
    await host.report(reports.ModelUsed, input_tokens=50, output_tokens=10)
    log = await shop.gateway.ask(commands.ReadLog(person="ada", session="s"))
    for record in reversed([line for line in log.lines.splitlines() if "model_used" in line]):
        await shop.sessions.publish_event("model_used", "s", new_id(), record.encode())

    async def is_charged(**amounts):
        consumer = await shop.sessions.connection.jetstream.consumer_info(EVENT_STREAM, "projects-model_used")
        return not (consumer.num_pending or consumer.num_ack_pending) and await used(shop, "tokens") == amounts

    await eventually(lambda: is_charged(shop=70, ada=60, admin=10))
    asked = GetProjectAccess(session="s", project="shop", person="ada", secrets=True)
    assert [(await shop.sandboxes.ask(asked.but(person=each))).tokens_left for each in ("ada", "admin")] == [40, 930]

    await host.report(reports.ModelUsed, input_tokens=45, output_tokens=0)
    await eventually(lambda: is_charged(shop=115, ada=105, admin=10))
    refusal = await refusal_of(shop.gateway, follow_up.but(prompt="r"))
    assert "user ada, 100 model tokens a month, is used up, at 105; it resets at" in refusal.detail
    await shop.gateway.ask(follow_up)
    await shop.gateway.ask(start("needsnomodel"))


async def test_browser_minutes_round_up_and_count_once(shop, connect):
    browser = (await connect("browser")).bus
    await limit(shop, "user", "ada", "browser_minutes", 3)
    use = usage.UseBrowser(stretch="a", person="ada", project_id=None, seconds=61)
    assert [(await browser.ask(each)).minutes for each in (use, use, use.but(stretch="b", seconds=1))] == [1, 1, 0]
    assert "3 browser minutes" in (await refusal_of(browser, use.but(seconds=0))).detail


@pytest.mark.parametrize("damage", ["DROP TABLE projects.usage_days", "UPDATE projects.usage_days SET amount = 9"])
async def test_usage_is_rebuilt_from_the_log(shop, connect, run_service, servers, damage):
    browser = (await connect("browser")).bus
    project = await shop.gateway.ask(GetProject(person="ada", project="shop"))
    use = usage.UseBrowser(stretch="a", person="ada", project_id=project.id, seconds=120)
    for each in (use, use.but(stretch="b", person="admin"), use.but(stretch="c", project_id=None, seconds=1)):
        await browser.ask(each)
    with psycopg.connect(servers.database_url) as database:
        database.execute(damage)

    if damage.startswith("DROP"):
        await run_service("projects")
    else:
        with pytest.raises(Refusal, match="operate"):
            await shop.gateway.ask(commands.RebuildViews(person="ada"), to="projects")
        await shop.gateway.ask(commands.RebuildViews(person="admin"), to="projects")
    await browser.ask(use)
    assert await used(shop, "browser_minutes") == {"shop": 4, "ada": 3, "admin": 2}


def test_a_period_ends_with_the_calendars():
    def day(*parts):
        return datetime(*parts, tzinfo=UTC)

    assert period_of("month", day(2027, 12, 31, 23)) == (day(2027, 12, 1), day(2028, 1, 1))
    assert period_of("month", day(2028, 2, 1)) == (day(2028, 2, 1), day(2028, 3, 1))
    assert period_of("day", day(2028, 2, 29, 12)) == (day(2028, 2, 29), day(2028, 3, 1))
