"""One stack, on which things go right and wrong while Prometheus scrapes it and a person asks why."""

import asyncio
import json
import re

import pytest

from offshift_chassis.consumer import consume
from offshift_cli.demo.script import Call, EndTurn, Fail, Hang, Say
from offshift_contracts.commands import StartSession, StopPrompt
from offshift_contracts.events import PromptSettled
from offshift_contracts.hosting import ClaimSandbox
from offshift_contracts.ids import derived_id
from offshift_contracts.operating import Diagnose
from offshift_contracts.people import ADMIN
from tests.harness import Stack, eventually, wait_until
from tests.monitoring.asking import codes, finding
from tests.monitoring.parking import damage, parked
from tests.monitoring.prometheus import DEPLOY, scraping, wait_until_empty
from tests.projects.team import done

QUESTION = {"name": "colour", "kind": "text", "text": "Which colour?"}


@pytest.fixture(scope="module")
def watched(tmp_path_factory, model):
    with Stack(tmp_path_factory.mktemp("stack"), max_sandboxes=1, **model.settings) as stack:
        yield stack


def test_every_panel_has_data_and_the_numbers_are_right(watched, model, make_repository, receiver, tmp_path):
    stack, repository = watched, make_repository()
    with scraping([process["probe"] for process in stack.record["processes"]], tmp_path) as query:

        def value(expression):
            return sum(number for _, number in query(expression))

        wait_until(lambda: value("count(offshift_boots_total)") == 2)
        hang = Hang()
        steps = (Fail(529), hang, Call("ask", {"questions": [QUESTION]}), Say("Asked."), EndTurn(), Say("Done."))
        asking = stack.start(repository, model.script(*steps), agent="claude")
        assert "529" in finding(stack, asking, "model_retrying")["text"]

        receiver.statuses = [503] * 1000
        pushing = stack.start(repository, "touch made", callback_url=receiver.url)
        assert "places in all: 1" in finding(stack, pushing, "hosts_full")["text"]
        wait_until(lambda: value('offshift_longest_wait_seconds{status="queued"}') > 0)
        wait_until(lambda: value('offshift_sessions{status="queued"}') == value('offshift_hosts{status="full"}') == 1)
        hang.released.set()
        assert finding(stack, asking, "question")["text"] == "The agent asks: Which colour?"

        assert finding(stack, pushing, "answer_undelivered")["text"].endswith("127.0.0.1 answered 503")
        wait_until(lambda: value('offshift_oldest_job_seconds{queue="callbacks"}') > 0)
        receiver.statuses = []

        broken = stack.start(make_repository({".offshift/setup.sh": "exit 3\n"}), "true")
        finding(stack, broken, "setup_failed")
        said = stack.cli("why", broken, check=True).stdout
        assert re.fullmatch(rf"Failed \(setup_failed\): .+ ago\)\n  `offshift watch {broken}` .+\n", said), said
        wait_until(lambda: codes(stack, pushing) == ["nothing_pending"])

        expected = {
            'offshift_boots_total{result="ready"}': 2,
            'offshift_boots_total{result="failed"}': 1,
            'offshift_fatal_errors_total{cause="setup_failed"}': 1,
            'offshift_prompts_queued_total{caller="gateway"}': 3,
            'offshift_prompts_settled_total{outcome="completed"}': 1,
            'offshift_publishes_total{result="published"}': 1,
            'offshift_phase_seconds_count{phase="wait"}': 3,
            'offshift_model_tokens_total{agent="claude", kind="output"}': stack.show(asking)["usage"]["output_tokens"],
            'offshift_job_attempts_total{queue="callbacks", result="done"}': 1,
            'offshift_sessions{status="waiting"}': 1,
            "count(offshift_levels_readable == 0)": 0,
        }
        # On a busy machine a scrape may time out, and its series are then gone until the next.
        wait_until_empty(lambda: [(each, found) for each in expected if (found := value(each)) != expected[each]])
        assert value('increase(offshift_fatal_errors_total{cause="setup_failed"}[10m])') >= 1

        dashboards = [json.loads(path.read_text()) for path in (DEPLOY / "grafana/dashboards").iterdir()]
        queries = [target["expr"] for board in dashboards for panel in board["panels"] for target in panel["targets"]]
        assert len(queries) >= 50
        wait_until_empty(lambda: [each for each in queries if not any(number >= 0 for _, number in query(each))])
        exported = wait_until(lambda: query('{__name__=~"offshift_.+"}'))
        alerted = set(re.findall(r"offshift_\w+", (DEPLOY / "prometheus/alerts.yml").read_text()))
        assert alerted <= {labels["__name__"] for labels, _ in exported}
        assert not re.search("|".join((asking, pushing, broken, model.key)), str(exported))

        # The gateway and two parts of projects, among others, each park their own.
        damage(stack.nats_url, pushing, stack.events(pushing, "prompt_settled")[0]["position"])
        assert "could not read the event prompt_settled" in finding(stack, pushing, "event_parked")["text"]
        consumers = wait_until(lambda: value('count(offshift_consumer_events{consumer=~".*-prompt_settled"})'))
        wait_until(lambda: value("offshift_parked_messages") == consumers > 2)
        wait_until(lambda: query('ALERTS{alertname="MessagesParked", service="gateway", alertstate="firing"}'))
        assert f"{pushing}:" in stack.cli("parked", check=True).stdout
        delivered = len(receiver.calls)
        assert stack.cli("parked", "send", "--all", check=True).stdout.count("sent again") == consumers
        wait_until(lambda: codes(stack, pushing) == ["nothing_pending"])
        wait_until(lambda: not query('ALERTS{alertname="MessagesParked"}'))
        assert (parked(stack), len(receiver.calls)) == ([], delivered)

    lines = [json.loads(line) for line in stack.logs()["services"].splitlines() if line.startswith("{")]
    about_it = [line for line in lines if line["action"] in ("job_failed", "event_parked")]
    assert {(line["action"], line["session"]) for line in about_it if line["service"] == "gateway"} == {
        ("job_failed", pushing),
        ("event_parked", pushing),
    }


def test_a_message_that_no_log_holds_can_only_be_discarded_and_no_event_can(watched):
    damage(watched.nats_url, "absent", 1)
    number = wait_until(lambda: parked(watched))[0]["number"]
    refused = watched.cli("parked", "send", number)
    assert (refused.returncode, "can only be discarded" in refused.stderr) == (1, True)
    assert watched.api.delete("/api/v1/parked/1").json()["code"] == "parked_not_found"
    assert watched.cli("parked", "discard", number, check=True).stdout == f"{number}: discarded\n"
    assert number not in [message["number"] for message in parked(watched)]


def test_why_names_a_drained_host_a_boot_step_and_disabled_execution(watched, make_repository):
    stack = watched
    [host] = wait_until(lambda: done(stack.api.get("/api/v1/hosts")).json()["hosts"])
    stack.cli("host", "drain", "--wait", host["host"], check=True)
    session = stack.start(make_repository({".offshift/setup.sh": "sleep 1000\n"}), "true")
    assert "offshift host resume" in finding(stack, session, "hosts_drained")["advice"]
    done(stack.api.post(f"/api/v1/hosts/{host['host']}/resume"))
    wait_until(lambda: finding(stack, session, "booting")["text"] == "Boot step: setup")
    assert (
        finding(stack, session, "booting")["since"][:19] == stack.events(session, "boot_step_started")[-1]["time"][:19]
    )
    done(stack.api.put("/api/v1/execution", json={"disabled": True, "reason": "an upgrade"}))
    assert finding(stack, session, "execution_is_disabled")["text"].endswith("an upgrade")


async def test_why_names_a_missing_host_a_silent_one_and_an_absent_caller(
    run_service, connect, make_repository, monkeypatch
):
    monkeypatch.setenv("OFFSHIFT_LEASE_SECONDS", "0.1")
    for name in ("projects", "sessions"):
        await run_service(name)
    bus, about = (await connect("gateway")).bus, {"person": ADMIN, "session": "abc"}
    start = StartSession(**about, prompt="one", text="true", target=str(make_repository()), agent="shell", reply_to="x")
    await bus.ask(start)

    async def finds(*wanted):
        return tuple(each.code for each in (await bus.ask(Diagnose(**about))).findings) == wanted

    assert await finds("no_host")
    claim = ClaimSandbox(session="abc", sandbox=derived_id("abc", "0"), host="gone", owner="first")
    await (await connect("sandboxes")).bus.ask(claim)
    await eventually(lambda: finds("booting", "host_silent"))
    await bus.ask(StopPrompt(**about, prompt="one"))
    await eventually(lambda: finds("nothing_pending", "answer_undelivered"))
    taken = asyncio.Queue()
    await consume(bus, PromptSettled, lambda event, record: taken.put(event))
    await taken.get()
    assert await finds("nothing_pending")
