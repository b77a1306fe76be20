"""What GitHub asks of a caller, and what its signature leaves open."""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from offshift_chassis.github.api import Token, open_api
from offshift_chassis.github.settings import GitHubSettings
from offshift_github.inbound import delivery_of
from tests.bots.github.driver import Driver


@pytest.fixture
def issue(make_repository):
    with Driver({}) as driver:
        yield driver, driver.stand_in.host("shop", make_repository()).add_issue()
    assert not driver.stand_in.violations


async def test_writes_wait_for_their_turn_and_reads_do_not(issue):
    driver, issue = issue
    token = Token(driver.stand_in.grant(issue.repository, {"issues": "write"}), "installation/77")
    path = f"/repos/acme/shop/issues/{issue.number}/comments"
    assert GitHubSettings().github_write_seconds == 1
    async with open_api(GitHubSettings(github_url=driver.stand_in.url, github_write_seconds=0.2)) as api:
        started = time.monotonic()
        await asyncio.gather(*(api.call(token, "POST", path, {"body": text}) for text in "abc"))
        assert time.monotonic() - started > 0.39
    async with open_api(GitHubSettings(github_url=driver.stand_in.url, github_write_seconds=3600)) as api:
        await api.call(token, "POST", path, {"body": "d"})
        assert len(await api.call(token, "GET", path)) == 4


def test_a_delivery_is_ignored_long_before_its_key_is_forgotten(issue):
    driver, issue = issue
    payload, taken = json.loads(driver.say(issue, "stop").body), []
    for days in (4, 8):
        payload["comment"]["updated_at"] = f"{datetime.now(UTC) - timedelta(days):%Y-%m-%dT%H:%M:%SZ}"
        taken.append(bool(delivery_of("issue_comment", payload, "offshift")))
    assert taken == [True, False]
