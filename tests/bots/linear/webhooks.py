"""The webhooks that Linear sends about an agent session."""

import hmac
import json
import time
from datetime import UTC, datetime
from uuid import UUID, uuid4

from tests.bots.driver import SENDERS, Signed
from tests.bots.linear import schema
from tests.bots.linear.stand_in import CLIENT_ID

SECRET = "made-up-webhook-secret"
PEOPLE = (*SENDERS, "newcomer")
ACCOUNTS = {name: str(UUID(int=number, version=4)) for number, name in enumerate((*PEOPLE, "itself", "another app"))}
TITLE, DESCRIPTION = "The cart forgets its items", "It is empty after signing in."


def created(session, mention=None, sender="member", **more):
    """A delegation, or with `mention` a comment that names the bot. Without a sender, an automation did it."""
    comment = {"id": str(uuid4()), "body": "This thread is for an agent session with offshift."}
    context = f'<issue identifier="{session.team}-7">\n<title>{TITLE}</title>\n'
    context += f"<description>{DESCRIPTION}</description>\n</issue>"
    if mention is not None:
        comment |= {"body": f"@offshift {mention}", "userId": ACCOUNTS[sender]}
        context += f"\n\n<primary-directive-thread><comment>{comment['body']}</comment></primary-directive-thread>"
    event = _event("created", session) | {"promptContext": context} | more
    event["agentSession"] |= {"comment": comment, "commentId": comment["id"]}
    if sender:
        event["agentSession"] |= {"creatorId": ACCOUNTS[sender], "creator": _user(sender)}
    return event


def prompted(session, text, sender="member", signal=None):
    activity = {"id": str(uuid4()), "agentSessionId": session.id, "content": {"type": "prompt", "body": text}}
    activity |= {"signal": signal, "userId": ACCOUNTS[sender], "user": _user(sender), **_times()}
    return _event("prompted", session) | {"agentActivity": activity}


def signed(event, *, secret=SECRET, age=0, type_name="AgentSessionEventWebhookPayload"):
    event = event | {"webhookTimestamp": int((time.time() - age) * 1000)}
    assert not schema.payload_faults(event, type_name)
    body = json.dumps(event).encode()
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return Signed({"Content-Type": "application/json", "Linear-Signature": signature}, body)


def envelope(kind, action):
    names = {"oauthClientId": CLIENT_ID, "organizationId": "organization", "webhookId": "webhook"}
    return {"type": kind, "action": action, "createdAt": _times()["createdAt"], **names}


def _event(action, session):
    team = {"id": f"team-{session.team}", "key": session.team, "name": session.team.title()}
    issue = {"id": "issue", "identifier": f"{session.team}-7", "title": TITLE, "description": DESCRIPTION}
    issue |= {"team": team, "teamId": team["id"], "url": f"https://linear.app/example/issue/{session.team}-7"}
    about = {"id": session.id, "appUserId": ACCOUNTS["itself"], "organizationId": "organization", **_times()}
    about |= {"status": session.state, "type": "commentThread", "issue": issue, "issueId": issue["id"]}
    return envelope("AgentSessionEvent", action) | {"appUserId": ACCOUNTS["itself"], "agentSession": about}


def _user(name):
    account = ACCOUNTS[name]
    email = f"{name}@example.com" if name in PEOPLE else f"{account}@oauthapp.linear.app"
    return {"id": account, "name": name, "email": email, "url": f"https://linear.app/example/profiles/{account}"}


def _times():
    return dict.fromkeys(("createdAt", "updatedAt"), datetime.now(UTC).isoformat())
