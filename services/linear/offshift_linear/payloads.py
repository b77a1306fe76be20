"""The parts of Linear's webhooks that the bot reads."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Payload(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, hide_input_in_errors=True)


class Webhook(Payload):
    type: str
    action: str
    webhook_timestamp: float


class Team(Payload):
    key: str


class Issue(Payload):
    identifier: str
    title: str
    description: str | None = None
    url: str
    team: Team


class Comment(Payload):
    body: str
    user_id: str | None = None


class AgentSession(Payload):
    id: str
    creator_id: str | None = None
    issue: Issue | None = None
    comment: Comment | None = None


class Content(Payload):
    body: str | None = None


class User(Payload):
    email: str

    @property
    def is_application(self) -> bool:
        """A webhook tells an application from a person only by this made-up address."""
        return self.email.endswith("@oauthapp.linear.app")


class Prompt(Payload):
    id: str
    user_id: str
    user: User
    content: Content
    signal: str | None = None


class AgentSessionEvent(Webhook):
    app_user_id: str
    agent_session: AgentSession
    agent_activity: Prompt | None = None
    prompt_context: str | None = None
    previous_comments: list[Comment] | None = None
