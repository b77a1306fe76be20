"""A deployment that `offshift provision` made, on real PostgreSQL and NATS."""

import asyncio
import json
import os
import signal
import ssl
from contextlib import asynccontextmanager

import nats
import psycopg
import pytest
from nats.js.api import ConsumerConfig

from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_cli.deployment.certificates import authority_certificate, new_private_key
from offshift_contracts import envelope, subjects
from offshift_contracts.access import GetGitCredential, GetHeldSecrets, GetSessionKeys
from offshift_contracts.boots import GetProjectAccess
from offshift_contracts.commands import GetExecution
from offshift_contracts.hosting import ClaimSandbox
from offshift_contracts.problems import Refusal
from tests.chaos.checks import sandbox_leftovers
from tests.harness import eventually, wait_until

pytestmark = pytest.mark.timeout(600)

SETTLED = subjects.event("sessions", "prompt_settled", "forged")
STREAM = subjects.EVENT_STREAM


def hosts(cluster):
    listed = json.loads(cluster.cli("host", "list", "--json", check=True).stdout)["hosts"]
    return {view["host"]: view for view in listed}


def leased_to(cluster, session):
    return [event["data"]["host"] for event in cluster.events(session, "sandbox_leased")]


def start_endless(cluster, repository, session=None):
    prompt = "echo begun; sleep 600"
    if session:
        cluster.send(session, prompt)
    session = session or cluster.start(repository, prompt)
    wait_until(lambda: any("begun" in event["data"]["text"] for event in cluster.events(session, "output")))
    return session


def stop(cluster, session):
    cluster.api.post(f"/api/v1/sessions/{session}/stop").raise_for_status()
    cluster.wait(session)


def on_the_bus(cluster, user, service=None):
    access = cluster.access(user)
    return connected(service or user, Settings(**access))


@asynccontextmanager
async def raw_client(cluster, user, authority=None):
    """Yields a plain NATS client, and the errors that the server has sent it."""
    access, errors = cluster.access(user), []

    async def note(error):
        errors.append(str(error))

    trust = ssl.create_default_context(cadata=authority or access["nats_authority"])
    options = {"inbox_prefix": subjects.inbox(user), "allow_reconnect": False, "connect_timeout": 30}
    client = await nats.connect(
        access["nats_url"], tls=trust, error_cb=note, max_reconnect_attempts=1, reconnect_time_wait=0, **options
    )
    async with client:
        yield client, errors


async def refused(client, errors, attempts):
    """The subjects among these that the server did not let the client publish or subscribe to."""
    for attempt, subject in attempts:
        await attempt(subject)
    await client.publish("end.of.attempts")
    await eventually(lambda: any("end.of.attempts" in error for error in errors))
    return [subject for _, subject in attempts if any(f'"{subject.lower()}"' in error.lower() for error in errors)]


@pytest.mark.parametrize("user", ["slack", "sandboxes-a"])
async def test_a_bot_or_a_host_cannot_speak_as_another_nor_overhear_one(cluster, user):
    sends = [
        SETTLED,
        subjects.feed("sessions", "forged"),
        *(subjects.request(other, "projects") for other in ("gateway", "publisher", "sandboxes", "sandboxes-b")),
        f"{subjects.inbox('sessions')}.guessed",
        f"$O.{subjects.EVENT_BUCKET}.M.forged",
        f"$JS.API.DIRECT.GET.OBJ_{subjects.TRANSIT_BUCKET}",
        *(
            f"$JS.API.STREAM.{verb}.{STREAM}"
            for verb in ("CREATE", "UPDATE", "DELETE", "PURGE", "MSG.GET", "MSG.DELETE")
        ),
        *(f"$JS.API.CONSUMER.{verb}.{STREAM}.gateway-prompt_settled" for verb in ("DELETE", "MSG.NEXT", "CREATE")),
        f"$JS.API.CONSUMER.CREATE.{STREAM}",
        f"$JS.ACK.{STREAM}.gateway-prompt_settled.1.1.1.1.0",
        *([subjects.request(user, subjects.host("a"))] if user != "slack" else []),
    ]
    hears = [
        ">",
        "_INBOX.>",
        f"{subjects.inbox('sandboxes-b')}.>",
        "offshift.>",
        SETTLED,
        "offshift.*.tunnel.browser.>",
    ]
    hears += [
        subjects.request("*", "projects"),
        subjects.request("*", subjects.host("b")),
        subjects.feed("projects", "*"),
    ]
    async with raw_client(cluster, user) as (client, errors):
        attempts = [*((client.publish, subject) for subject in sends), *((client.subscribe, each) for each in hears)]
        own = [(client.publish, subjects.request(user, "nobody")), (client.subscribe, f"{subjects.inbox(user)}.own")]
        assert await refused(client, errors, attempts + own) == sends + hears


async def test_a_bot_is_refused_secrets_and_cannot_have_others_send_for_it(cluster):
    async with on_the_bus(cluster, "slack") as slack, on_the_bus(cluster, "gateway") as gateway:
        for request in (
            GetSessionKeys(session="any"),
            GetGitCredential(session="any", repository="https://git.test/a"),
        ):
            with pytest.raises(Refusal, match="the slack service may not send"):
                await slack.bus.ask(request, patience=60)

        heard, client, jetstream = [], slack.bus.connection.broker.connection, slack.bus.connection.jetstream
        async with gateway.bus.feed("sessions", "forged", heard.append), raw_client(cluster, "gateway") as (spy, _):
            arrivals = await spy.subscribe(subjects.feed("sessions", "forged"))
            await spy.flush()
            # A service is told to reply on these subjects, and the server to deliver the bot's own bytes there.
            await jetstream.publish(f"$O.{subjects.TRANSIT_BUCKET}.C.forged", b"[{}]")
            for target in (SETTLED, subjects.feed("sessions", "forged")):
                asked = envelope.encode(GetExecution(person="admin"), "slack")
                await client.publish(subjects.request("slack", "sessions"), asked, reply=target)
                config = ConsumerConfig(deliver_subject=target, filter_subject=f"$O.{subjects.TRANSIT_BUCKET}.C.forged")
                await jetstream.add_consumer(f"OBJ_{subjects.TRANSIT_BUCKET}", config)
            assert (await arrivals.next_msg(60)).data == b"[{}]"
            await gateway.bus.ask(GetExecution(person="admin"), patience=60)
            assert (heard, arrivals.pending_msgs) == ([], 0)
        with pytest.raises(nats.js.errors.NotFoundError):
            await gateway.bus.connection.jetstream.get_last_msg(STREAM, SETTLED)


async def test_a_long_message_cannot_be_read_in_the_object_store(cluster):
    heard, text = [], b'"%b"' % (b"private " * 200_000)
    async with (
        on_the_bus(cluster, "sessions") as sessions,
        on_the_bus(cluster, "gateway") as gateway,
        on_the_bus(cluster, "sandboxes-a", "sandboxes") as host,
        gateway.bus.feed("sessions", "long", heard.extend),
    ):
        await gateway.bus.connection.broker.connection.flush()
        await sessions.bus.publish_feed("long", [text])
        assert await eventually(lambda: heard) == [text]
        bucket = await host.bus.connection.jetstream.object_store(subjects.TRANSIT_BUCKET)
        [stored] = [(await bucket.get(each.name)).data for each in await bucket.list() if each.size > len(text)]
        assert b"private" not in stored


async def test_a_host_gets_secrets_only_for_the_sessions_that_are_leased_to_it(cluster, make_repository):
    repository = make_repository()
    session = await asyncio.to_thread(start_endless, cluster, repository)
    [holder] = leased_to(cluster, session)
    [other] = {"a", "b"} - {holder}
    requests = [
        GetSessionKeys(session=session),
        GetGitCredential(session=session, repository=repository.url),
        GetHeldSecrets(session=session, secrets=()),
        GetProjectAccess(session=session, project=None, person="admin", secrets=True),
    ]
    async with (
        on_the_bus(cluster, f"sandboxes-{holder}", "sandboxes") as own,
        on_the_bus(cluster, f"sandboxes-{other}", "sandboxes") as stranger,
    ):
        for request in requests:
            await own.bus.ask(request, patience=60)
        sandbox = cluster.events(session, "sandbox_leased")[0]["data"]["sandbox"]
        forbidden = [(stranger, request) for request in requests]
        forbidden += [(stranger, ClaimSandbox(session=session, sandbox=sandbox, host=holder, owner="thief"))]
        forbidden += [(own, GetGitCredential(session=session, repository="https://git.test/another"))]
        for host, request in forbidden:
            with pytest.raises(Refusal, match="no session that is leased to the host"):
                await host.bus.ask(request, patience=60)
    stop(cluster, session)


async def test_the_bus_is_trusted_only_with_its_own_authority(cluster):
    with pytest.raises(ssl.SSLCertVerificationError):
        async with raw_client(cluster, "sandboxes-a", authority_certificate(new_private_key())):
            pass


def test_a_role_sees_only_its_schema_and_cannot_change_its_log(cluster):
    attempts = {
        "sessions": [
            "UPDATE sessions.events SET state = ''",
            "DELETE FROM sessions.events",
            "TRUNCATE sessions.events",
            "ALTER TABLE sessions.events DISABLE TRIGGER ALL",
            "ALTER TABLE sessions.events RENAME TO old",
            "DROP TRIGGER append_only ON sessions.events",
            "DROP FUNCTION sessions.refuse_change CASCADE",
            "DROP TABLE sessions.events",
            "DROP SCHEMA sessions CASCADE",
            "DELETE FROM sessions.migrations",
            "SET session_replication_role = replica",
            "SET ROLE offshift_owner",
            "SELECT * FROM projects.events",
        ],
        "slack": ["SELECT * FROM sessions.events", "SELECT * FROM projects.migrations", "CREATE SCHEMA more"],
    }
    for service, statements in attempts.items():
        with psycopg.connect(cluster.access(service)["database_url"], autocommit=True) as database:
            database.execute(f"SELECT * FROM {service}.migrations")
            for statement in statements:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    database.execute(statement)


async def test_provisioning_again_changes_nothing_but_what_was_asked(cluster):
    def files():
        return {path: path.read_bytes() for path in cluster.provisioned.rglob("*") if path.is_file()}

    def reload_bus():
        (cluster.home / "nats-1/keys/nats.conf").write_bytes(
            (cluster.provisioned / "nats-1/keys/nats.conf").read_bytes()
        )
        os.kill(cluster.pid("nats-1"), signal.SIGHUP)

    before = files()
    assert not list(cluster.unprovisioned_keys())
    assert [path.name for path in (cluster.provisioned / "slack/keys").iterdir()] == ["access.toml"]
    assert {path.stat().st_mode & 0o077 for path in cluster.provisioned.rglob("*")} == {0}

    assert "Sandbox hosts: a, b, c." in cluster.provision("--host=c").stdout
    reload_bus()
    await eventually(lambda: "Reloaded server configuration" in cluster.logs()["nats-1"])
    async with raw_client(cluster, "sandboxes-c") as (client, _):
        cluster.provision("--remove-host=c")
        reload_bus()
        await eventually(lambda: not client.is_connected)
    assert before.items() <= files().items()


def test_hosts_take_work_in_order_by_their_room_and_can_be_drained_or_lost(cluster, make_repository):
    repository = make_repository()
    assert cluster.cli("host", "drain", "b", "--wait", check=True).stdout == "b is drained. Sandboxes: 0.\n"
    first = cluster.start(repository, "echo one > notes.txt")
    cluster.wait(first)
    start_endless(cluster, repository, first)
    waiting = [cluster.start(repository, "true") for _ in range(4)]
    assert {name: view["status"] for name, view in hosts(cluster).items()} == {"a": "full", "b": "drained"}
    assert [leased_to(cluster, session) for session in (first, *waiting)] == [["a"], [], [], [], []]

    cluster.cli("host", "resume", "b", check=True)
    assert [cluster.wait(session)["outcome"] for session in waiting] == ["completed"] * 4
    leases = [event for session in waiting for event in cluster.events(session, "sandbox_leased")]
    assert [event["data"]["host"] for event in leases] == ["b"] * 4
    # Each host had already asked for one more, and the first two may come back from them in either order.
    assert leases[2:] == sorted(leases, key=lambda event: event["time"])[2:]

    cluster.send(first, "echo two >> notes.txt")
    cluster.unplug("sandboxes-a")
    view = cluster.wait(first, 120)
    assert [prompt["outcome"] for prompt in view["prompts"]] == ["completed", "failed", "completed"]
    assert [(event["data"].get("failure") or {}).get("code") for event in cluster.events(first, "prompt_settled")] == [
        None,
        "host_lost",
        None,
    ]
    assert (leased_to(cluster, first), repository.read(view["branch"], "notes.txt")) == (["a", "b"], "one\ntwo\n")

    assert any("process" in left for left in sandbox_leftovers(cluster.home / "sandboxes-a"))
    cluster.start_process("sandboxes-a")
    cluster.wait_healthy()
    wait_until(lambda: not any(sandbox_leftovers(cluster.home / "sandboxes-a")))
    assert len(cluster.events(first, "prompt_settled")) == 3
