"""An operator's commands, with every service held to the rights that `offshift provision` gave it."""

import asyncio
import shutil

import psycopg
import pytest

from offshift_chassis import parking
from offshift_chassis.bus import KEY_HEADER
from offshift_chassis.service import connected
from offshift_chassis.settings import Settings
from offshift_contracts import subjects
from tests.audit.traces import places_holding
from tests.backup.work import answers, running
from tests.chaos.cluster import Cluster
from tests.evaluations.project import FILES, Project, shows
from tests.harness import wait_until
from tests.harness.replay import replay_differences
from tests.harness.stories import outcomes
from tests.monitoring.asking import codes, finding
from tests.monitoring.parking import damage, parked
from tests.monitoring.prometheus import scraping, wait_until_empty

pytestmark = pytest.mark.timeout(900)

PASSWORD = "hunter2pasted"


class Deployment(Cluster):
    """One of everything, and a second `sessions`."""

    def __init__(self, home, backup=None, **options):
        super().__init__(home, nodes=1, replicas=1, hosts=("a",), **options)
        self._backup = backup

    @property
    def probes(self):
        return [member.probe for name, member in self._members.items() if not name.startswith("nats-")]

    def provision(self, *options, **how):
        if self._backup:
            assert "Run `offshift provision` again" in self.administer("restore", self._backup).stdout
        return super().provision(*options, **how)

    def _plan(self, balancer):
        super()._plan(balancer)
        if not self._backup:
            self._add_service("sessions-2", "sessions", "sessions", {})

    def table_rights(self):
        with psycopg.connect(self.database_url) as database:
            return database.execute(
                "SELECT schemaname, tablename, tableowner, relacl::text FROM pg_tables"
                " JOIN pg_class ON oid = format('%I.%I', schemaname, tablename)::regclass"
                " WHERE tableowner LIKE 'offshift\\_%' ORDER BY 1, 2"
            ).fetchall()

    def service_keys(self):
        """Without the bus's address, which a restore need not keep."""
        kept = (path for path in self.provisioned.glob("[!n]*/keys/*") if path.name != "access.toml")
        return {path.relative_to(self.provisioned): path.read_bytes() for path in kept}

    def refused_rights(self):
        words = ("permissions violation", "publish violation", "subscription violation", "permission denied")
        lines = (line for log in self.logs().values() for line in log.lower().splitlines())
        # At the very first start, a service that may not make the streams is refused until another has.
        return [line for line in lines if any(word in line for word in words) and "stream.create" not in line]


def has_sealed_prompt(deployment, session):
    """Whether the stream has the key of a prompt that is too long for it."""

    async def look():
        async with connected("gateway", Settings(nats_url=deployment.nats_url)) as service:
            message = await parking.next_message(service.bus, subjects.event("sessions", "prompt_queued", session), 0)
            return KEY_HEADER in message.headers

    return asyncio.run(look())


def test_it_is_watched_audited_backed_up_and_restored(make_repository, receiver, tmp_path):
    repository, backup, told = make_repository(), tmp_path / "backup", {"callback_url": receiver.url}
    with Deployment(tmp_path / "first") as first:
        project = Project(first, make_repository(FILES), shows("tea", "Tea costs 4"))
        old = first.start(repository, "echo saved > work.txt", **told)
        pasted = first.start(repository, f"echo {PASSWORD}\n# {'x' * 1_010_000}", **told)
        status, run = project.eval("run")
        assert (status, run["status"]) == (0, "passed")
        before = first.wait(old)
        first.wait(pasted)
        receiver.wait(2)

        damage(first.access("sessions")["nats_url"], old, first.events(old, "prompt_settled")[0]["position"])
        finding(first, old, "event_parked")
        with scraping(first.probes, tmp_path) as query:
            [(_, consumers)] = wait_until(
                lambda: query('count(max by (consumer) (offshift_consumer_events{consumer=~".*-prompt_settled"}))')
            )
            # Each replica counts its own prompts, and both report the one host and the one stream.
            expected = {
                'sum(offshift_prompts_queued_total{caller="gateway"})': 2,
                'count(offshift_hosts{status="ready"} == 1)': 2,
                "sum(max by (service) (offshift_parked_messages))": consumers,
                "min(offshift_levels_readable)": 1,
                "sum(up)": len(first.probes),
            }
            wait_until_empty(lambda: [each for each in expected if [n for _, n in query(each)] != [expected[each]]])
        assert first.cli("parked", "send", "--all", check=True).stdout.count("sent again") == consumers
        wait_until(lambda: codes(first, old) == ["nothing_pending"])
        assert parked(first) == []

        assert has_sealed_prompt(first, pasted) and places_holding(first, PASSWORD)
        first.cli("audit", "erase", pasted, check=True)
        assert not has_sealed_prompt(first, pasted) and not places_holding(first, PASSWORD)
        assert "browser.steps" in places_holding(first, "Tea costs 4")
        first.cli("audit", "erase", run["session"], check=True)
        wait_until(lambda: "browser.steps" not in places_holding(first, "Tea costs 4"))
        first.cli("rebuild", check=True)
        assert list(replay_differences(first)) == []

        busy = running(first, repository, **told)
        first.cli("key", "rotate", check=True)
        for stale in (first.provision(check=False), first.administer("backup", "--unencrypted", backup, check=False)):
            assert (stale.returncode, "last rotated it" in stale.stderr) == (1, True), stale.stderr
        shutil.copy(first.home / "projects-1/keys/master-key", first.provisioned / "projects/keys")
        first.provision()
        first.administer("backup", "--unencrypted", backup)
        rights, keys = first.table_rights(), first.service_keys()
        assert first.refused_rights() == []

    with Deployment(tmp_path / "second", backup) as second:
        assert second.table_rights() == rights and keys.items() <= second.service_keys().items()
        with psycopg.connect(second.access("sessions")["database_url"]) as database:
            assert database.execute("SELECT pg_has_role('offshift_owner', 'MEMBER')").fetchone() == (False,)
        assert second.show(old)["prompts"] == before["prompts"]
        second.send(old, "echo more >> work.txt")
        assert repository.read(second.wait(old)["branch"], "work.txt") == "saved\nmore\n"
        assert outcomes(second.wait(busy)) == ["failed"]
        wait_until(lambda: answers(receiver, busy))
        assert sorted(call.json["data"]["session"] for call in receiver.calls) == sorted([old, pasted, busy])
        assert list(replay_differences(second)) == []
        assert second.refused_rights() == []
