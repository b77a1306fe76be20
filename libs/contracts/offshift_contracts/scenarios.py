"""A project's scenarios: what its app must do."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Generic, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from offshift_contracts.commands import Line
from offshift_contracts.ids import Id
from offshift_contracts.message import Done, Event, Model, Reply, ReplyT, Request
from offshift_contracts.steps import Steps, Words

MOST_SCENARIOS = 1000
# Together, as JSON. The install change carries them in one prompt.
SCENARIOS_BYTES = 750_000
FILE_CHARACTERS = 2_000_000
DEFAULT_GROUP = "default"
KEY_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"

Key = Annotated[str, StringConstraints(pattern=KEY_PATTERN)]
Label = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Prose = Annotated[str, StringConstraints(min_length=1, max_length=20_000, pattern=r"^[^\x00]*[^\x00\s][^\x00]*$")]
Phrases = Annotated[tuple[Words, ...], Field(max_length=100, fail_fast=True)]


class Expectations(Model):
    # A misspelt key would quietly drop a check.
    model_config = ConfigDict(extra="forbid")

    tools: Phrases = Field(default=(), description="Each must be called, and succeed.")
    contains: Phrases = Field(default=(), description="In the agent's answer, whatever the case and spacing.")
    excludes: Phrases = ()


class Scenario(Model):
    """Either `steps`, which replay with no model, or a `prompt` for an agent."""

    model_config = ConfigDict(extra="forbid")

    key: Key
    group: Annotated[Label, StringConstraints(min_length=1)] = DEFAULT_GROUP
    title: Label = ""
    signed_in: bool = Field(default=True, description="Whether its steps begin with the project's saved sign-in.")
    steps: Steps = ()
    prompt: Prose | None = None
    expect: Expectations = Expectations()
    rubric: Prose | None = Field(default=None, description="What a judge scores the agent's work by.")

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        has_expectations = self.rubric or self.expect != Expectations()
        if bool(self.steps) == bool(self.prompt):
            raise ValueError("give either `steps` or a `prompt`")
        if self.steps and has_expectations:
            raise ValueError("`expect` and `rubric` go with a `prompt`; among `steps`, use such as `do: expect_text`")
        if self.steps and not any(step.is_check for step in self.steps):
            raise ValueError("the steps check nothing: add one such as `{do: expect_text, value: Saved}`")
        if self.prompt and not has_expectations:
            raise ValueError("a `prompt` needs `expect`, a `rubric`, or both")
        if self.prompt and not self.signed_in:
            raise ValueError("`signed_in` goes with `steps`")
        return self

    def plain(self) -> dict[str, Any]:
        """Only what is set, as it is written in YAML."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        return fields | {"steps": [step.plain() for step in self.steps]} if self.steps else fields


def keys_of(scenarios: Sequence[Scenario]) -> tuple[str, ...]:
    return tuple(scenario.key for scenario in scenarios)


class KeptScenario(Model):
    scenario: Scenario
    source: str = Field(description="`import`, or the exploration that found it.")
    set_by: str
    set_at: datetime


class ScenarioList(Reply):
    scenarios: tuple[KeptScenario, ...]


class ScenarioFile(Reply):
    yaml: str
    count: int


class Imported(Reply):
    """The keys, by what became of each."""

    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    unchanged: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


class EvaluationsRequest(Request[ReplyT], Generic[ReplyT]):
    """A request about a project that is checked against the rights of `person`."""

    topic = "evaluations"

    person: Id
    project: Line


class ListScenarios(EvaluationsRequest[ScenarioList]):
    pass


class ExportScenarios(EvaluationsRequest[ScenarioFile]):
    pass


class ImportScenarios(EvaluationsRequest[Imported]):
    """All of them, or none. Adding needs `run_session`; changing or removing one needs `replace_scenarios`."""

    request: Id = Field(description="A repeated id changes nothing.")
    yaml: Annotated[str, StringConstraints(max_length=FILE_CHARACTERS)]
    replace: bool = Field(default=False, description="Change those whose key exists. Without it, that is refused.")
    prune: bool = Field(default=False, description="Remove those that the file lacks.")


class RemoveScenario(EvaluationsRequest[Done]):
    request: Id = Field(description="A repeated id changes nothing.")
    key: Key


class ScenariosEvent(Event):
    """A change in the evaluations service's log `scenarios_<project>`."""

    topic = "scenarios"


class ScenariosChanged(ScenariosEvent):
    request: Id
    source: str
    set: tuple[Scenario, ...]
    removed: tuple[str, ...]
