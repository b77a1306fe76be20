"""Linear's API, as strict as its schema and its developer pages."""

import json
import math
import re
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl
from uuid import UUID, uuid4

from aiohttp import web

from tests.bots.linear import schema
from tests.bots.stand_in import StandIn, Violation

CLIENT_ID, CLIENT_SECRET = "made-up-client", "made-up-client-secret"
SCOPES = {"read", "write", "app:assignable", "app:mentionable"}
# Each kind of activity that an agent may send: its required fields, its optional ones, and the state that it sets.
KINDS = {
    "thought": ({"body"}, set(), "active"),
    "action": ({"action", "parameter"}, {"result"}, "active"),
    "elicitation": ({"body"}, set(), "awaitingInput"),
    "response": ({"body"}, set(), "complete"),
    "error": ({"body"}, set(), "error"),
}
MENTION = re.compile(r"linear\.app/[^/\s]+/profiles/|<user\b")
CODE = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Session:
    team: str
    id: str = field(default_factory=lambda: str(uuid4()))
    announced: bool = False
    activities: list = field(default_factory=list)
    plan: list = field(default_factory=list)
    links: list = field(default_factory=list)

    @property
    def state(self):
        return KINDS[self.activities[-1]["content"]["type"]][2] if self.activities else "pending"

    def contents(self, *kinds):
        return [each["content"] for each in list(self.activities) if each["content"]["type"] in kinds]


class Refused(Exception):
    """An error that a correct client can meet."""

    def __init__(self, message, code="INVALID_INPUT"):
        super().__init__(message)
        self.code = code


def require(condition, fault):
    if not condition:
        raise Violation(fault)


class LinearStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.sessions, self.teams = {}, ["SHOP", "BROKEN", "OTHER"]
        self.viewer = {"name": "offshift", "isAssignable": True, "isMentionable": True, "supportsAgentSessions": True}
        self.token_seconds, self.grants = 30 * 24 * 3600, 0
        self.hourly_limit = self.remaining = 5000

    def new_session(self, team):
        session = Session(team)
        self.sessions[session.id] = session
        return session

    def rate_limited(self, seconds):
        reset = {"X-RateLimit-Requests-Reset": str(math.ceil((time.time() + seconds) * 1000))}
        return web.json_response(_errors("Rate limit exceeded", "RATELIMITED"), status=400, headers=reset)

    async def respond(self, request, body):
        route = (request.method, request.path, request.content_type)
        if route == ("POST", "/oauth/token", "application/x-www-form-urlencoded"):
            return self._grant(dict(parse_qsl(body.decode())))
        require(route == ("POST", "/graphql", "application/json"), f"no such route: {route}")
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme != "Bearer" or not self.is_valid(token):
            return web.json_response(_errors("Authentication required", "AUTHENTICATION_ERROR"), status=401)
        if not self.remaining:
            return self.rate_limited(3600)
        self.remaining -= 1
        allowance = {"Limit": self.hourly_limit, "Remaining": self.remaining}
        headers = {f"X-RateLimit-Requests-{name}": str(value) for name, value in allowance.items()}
        return web.json_response(self._execute(**json.loads(body)), headers=headers)

    def _grant(self, form):
        require(form["grant_type"] == "client_credentials", "an unknown grant")
        require(set(form["scope"].split(",")) == SCOPES, "other scopes would revoke every token of the application")
        if (form["client_id"], form["client_secret"]) != (CLIENT_ID, CLIENT_SECRET):
            return web.json_response({"error": "invalid_client", "error_description": "Invalid client"}, status=400)
        self.grants += 1
        token = self.issue_token(secrets.token_hex(32), self.token_seconds)
        return web.json_response({"access_token": token, "token_type": "Bearer", "expires_in": self.token_seconds})

    def _execute(self, query, variables):
        require(not (faults := schema.request_faults(query, variables)), faults)
        root = {
            "viewer": self.viewer,
            "organization": {"name": "Example"},
            "teams": lambda **paging: _page([{"key": key} for key in self.teams], **paging),
            "agentSession": lambda id: {"externalLinks": self._session(id).links},
            "agentActivities": self._activities,
            "agentActivityCreate": self._create_activity,
            "agentSessionUpdate": self._update_session,
        }
        try:
            return {"data": schema.run(query, variables, root)}
        except Refused as error:
            return {"data": None} | _errors(str(error), error.code)

    def _session(self, id):
        if id not in self.sessions:
            raise Refused("Entity not found: AgentSession")
        return self.sessions[id]

    def _with_id(self, id):
        return [each for session in list(self.sessions.values()) for each in session.activities if each["id"] == id]

    def _activities(self, filter, includeArchived=False, **paging):
        return _page(self._with_id(filter["id"]["eq"]), **paging)

    def _create_activity(self, input):
        _check_activity(input)
        session = self._session(input["agentSessionId"])
        if self._with_id(input["id"]):
            raise Refused("conflict on insert of AgentActivity")
        session.activities.append(input)
        return {"success": True}

    def _update_session(self, id, input):
        session = self._session(id)
        require(input.keys() <= {"plan", "addedExternalUrls"}, f"not played here: {list(input)}")
        for step in input.get("plan", ()):
            require(step.keys() == {"content", "status"}, f"a step has the fields {list(step)}")
            require(
                step["status"] in ("pending", "inProgress", "completed", "canceled"), f"{step['status']} is no state"
            )
            _check_text(step["content"])
        links = session.links + input.get("addedExternalUrls", [])
        require(len({link["url"] for link in links}) == len(links), "a session's links must differ")
        session.plan, session.links = input.get("plan", session.plan), links
        return {"success": True}


def _check_activity(activity):
    require(UUID(activity["id"]).version == 4, "the id is not a version 4 UUID")
    content = dict(activity["content"])
    require((kind := content.pop("type")) in KINDS, f"an agent cannot send a {kind}")
    required, optional, _ = KINDS[kind]
    require(required <= content.keys() <= required | optional, f"a {kind} has the fields {list(content)}")
    require(kind in ("thought", "action") or not activity.get("ephemeral"), f"a {kind} cannot be ephemeral")
    if "signal" in activity:
        require((kind, activity["signal"]) == ("elicitation", "select"), f"a {kind} cannot have that signal")
        require(all(option["value"] for option in activity["signalMetadata"]["options"]), "an option has no value")
    for text in content.values():
        _check_text(text)


def _check_text(text):
    require(isinstance(text, str) and text.strip() and "\0" not in text, f"{text!r} is not text")
    require(not MENTION.search(CODE.sub("", text)), f"{text!r} mentions someone")


def _page(nodes, first=50, after=None):
    require(first <= 250, "a page holds at most 250 nodes")
    end = (start := int(after or 0)) + first
    return {"nodes": nodes[start:end], "pageInfo": {"hasNextPage": end < len(nodes), "endCursor": str(end)}}


def _errors(message, code):
    return {"errors": [{"message": message, "extensions": {"code": code}}]}
