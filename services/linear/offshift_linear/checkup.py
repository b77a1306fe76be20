"""What `offshift doctor` asks Linear."""

from offshift_chassis.bots.settings import Misconfigured
from offshift_chassis.jobs import GiveUp, TryAgain
from offshift_linear.api import Api, open_api
from offshift_linear.settings import LinearSettings

_IDENTITY = "query Identity { viewer { name isAssignable isMentionable supportsAgentSessions } organization { name } }"
_TEAMS = """
query Teams($after: String) { teams(first: 100, after: $after) { nodes { key } pageInfo { hasNextPage endCursor } } }
"""
_NEEDS = {
    "supportsAgentSessions": "switch on webhooks with agent session events in the application's settings",
    "isAssignable": "issues cannot be delegated to it, for it lacks the scope app:assignable",
    "isMentionable": "it cannot be mentioned, for it lacks the scope app:mentionable",
}


async def check() -> str:
    settings = LinearSettings()
    try:
        async with open_api(settings) as api:
            identity, teams = await api.call(_IDENTITY), await _team_keys(api)
    except (TryAgain, GiveUp) as error:
        raise Misconfigured(str(error)) from None
    faults = [advice for ability, advice in _NEEDS.items() if not identity["viewer"][ability]]
    if unknown := sorted(settings.linear_projects.keys() - teams):
        faults.append(f"OFFSHIFT_LINEAR_PROJECTS names teams that the application cannot see: {', '.join(unknown)}")
    if faults:
        raise Misconfigured("; ".join(faults))
    return f"{identity['viewer']['name']} in {identity['organization']['name']}, on port {settings.linear_port}"


async def _team_keys(api: Api) -> set[str]:
    keys: set[str] = set()
    after = None
    while True:
        page = (await api.call(_TEAMS, after=after))["teams"]
        keys |= {team["key"].upper() for team in page["nodes"]}
        if not page["pageInfo"]["hasNextPage"]:
            return keys
        after = page["pageInfo"]["endCursor"]
