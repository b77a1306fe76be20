import pytest

from offshift_chassis.bots.settings import Misconfigured
from offshift_cli.stack.plan import configured_bots
from offshift_slack.checkup import check
from tests.bots.slack.stand_in import APP_TOKEN, BOT_TOKEN, SlackStandIn


@pytest.fixture
def stand_in(monkeypatch):
    with SlackStandIn() as stand_in:
        for name, value in {"API_URL": f"{stand_in.url}/api", "BOT_TOKEN": BOT_TOKEN, "APP_TOKEN": APP_TOKEN}.items():
            monkeypatch.setenv(f"OFFSHIFT_SLACK_{name}", value)
        yield stand_in


def test_doctor_names_a_missing_scope(stand_in, make_stack):
    stand_in.scopes.remove("chat:write")
    settings = {"slack_api_url": f"{stand_in.url}/api", "slack_bot_token": BOT_TOKEN, "slack_app_token": APP_TOKEN}
    done = make_stack(up=False, **settings).cli("doctor")
    assert done.returncode == 1
    assert "FAULT  slack     the app lacks the scopes chat:write;" in done.stdout


async def test_a_sound_app_passes(stand_in):
    assert await check() == "@offshift in Example, by Socket Mode"


@pytest.mark.parametrize("name", ["BOT_TOKEN", "APP_TOKEN"])
async def test_a_bad_token_is_named_and_not_shown(stand_in, monkeypatch, name):
    monkeypatch.setenv(f"OFFSHIFT_SLACK_{name}", "xoxb-revoked")
    with pytest.raises(Misconfigured, match=f"invalid_auth; check OFFSHIFT_SLACK_{name}") as raised:
        await check()
    assert "revoked" not in str(raised.value)


def test_a_bot_with_no_way_in_does_not_start(make_stack):
    done = make_stack(up=False, slack_bot_token=BOT_TOKEN).cli("serve", "slack")
    assert done.returncode == 2 and "OFFSHIFT_SLACK_APP_TOKEN" in done.stderr


def test_up_runs_only_the_bots_that_are_configured(monkeypatch):
    assert configured_bots() == []
    monkeypatch.setenv("OFFSHIFT_SLACK_BOT_TOKEN", BOT_TOKEN)
    assert configured_bots() == ["slack"]
