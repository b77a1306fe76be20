"""The bodies of the HTTP API that are not already contracts."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from offshift_contracts import limits
from offshift_contracts.access import Secret
from offshift_contracts.commands import Line, PromptText
from offshift_contracts.values import Author, Review
from offshift_contracts.views import SessionView


class Body(BaseModel):
    """An unknown field is refused: a misspelt `callback_url` must not pass as none."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class Queueing(Body):
    callback_url: Line | None = Field(default=None, description="Gets a signed POST when this has settled.")
    author: Author | None = Field(default=None, description="The commit's author; by default, the token's person.")


class NewPublish(Queueing):
    review: Review | None = Field(default=None, description="Its `snapshot` is the diff's `Offshift-Snapshot` header.")


class NewPrompt(Queueing):
    prompt: PromptText


class NewSession(NewPrompt):
    target: Line = Field(description="A project's name, a git URL, or the absolute path of a repository on the server.")
    agent: Line | None = Field(default=None, description="By default the project's, else `claude`.")
    ref: Line | None = Field(default=None, description="A branch, tag or commit; by default, the repository's HEAD.")
    model: Line | None = None
    sandbox: Line | None = Field(default=None, description="By default the project's, else `bubblewrap`.")
    secrets: bool = Field(default=True, description="False withholds the project's secrets, whatever the ref.")
    publish: bool = True


class Accepted(SessionView):
    # Setting the topic keeps this out of the registry of bus messages.
    topic = "reply"

    prompt: str = Field(description="The id of the prompt that this request queued.")


class GivenAnswer(Body):
    name: Annotated[str, StringConstraints(max_length=64)]
    value: Annotated[str, StringConstraints(max_length=limits.ANSWER_CHARACTERS)] | None = Field(None, repr=False)
    declined: bool = False

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if self.declined == (self.value is not None):
            raise ValueError("give either a value or `declined: true`")
        return self


class GivenAnswers(Body):
    pause: int = Field(description="The number of the pause whose questions these answer.")
    answers: Annotated[list[GivenAnswer], Field(min_length=1, max_length=limits.QUESTIONS_PER_PAUSE)]


class NewKey(Body):
    value: Secret
    host: Line | None = Field(default=None, description="The git host that a `git-token` or `ssh-key` is for.")


class Switch(Body):
    disabled: bool
    reason: Annotated[str, StringConstraints(max_length=1000)] = ""


class CallbackSecret(BaseModel):
    secret: str = Field(description="`whsec_…`, as Standard Webhooks libraries take it.")
