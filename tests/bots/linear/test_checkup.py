import pytest

from offshift_chassis.bots.settings import Misconfigured
from offshift_linear.checkup import check
from tests.bots.stand_in import Outage


async def test_a_sound_set_up_is_named_though_its_teams_fill_several_pages(workspace):
    workspace.teams[:0] = [f"T{number}" for number in range(260)]
    assert await check() == "offshift in Example, on port 7422"


async def test_every_fault_is_named_at_once(workspace):
    workspace.teams.remove("SHOP")
    workspace.viewer |= {"isAssignable": False, "supportsAgentSessions": False}
    with pytest.raises(Misconfigured, match=r"agent session events.*app:assignable.*cannot see: SHOP$"):
        await check()


async def test_wrong_credentials_are_named_and_not_shown(workspace, monkeypatch):
    monkeypatch.setenv("OFFSHIFT_LINEAR_CLIENT_SECRET", "mistyped")
    with pytest.raises(Misconfigured, match="Invalid client; check OFFSHIFT_LINEAR_CLIENT_ID") as raised:
        await check()
    assert "mistyped" not in str(raised.value)


async def test_an_outage_is_not_blamed_on_the_credentials(workspace):
    workspace.script(Outage())
    with pytest.raises(Misconfigured, match=r"HTTP 503$"):
        await check()
