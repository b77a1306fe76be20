"""A step in a browser, in a form that can be stored, edited and replayed."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from offshift_contracts.message import Model

MOST_STEPS = 1000
LONGEST_WAIT_SECONDS = 30

Action = Literal[
    "navigate",
    "back",
    "click",
    "hover",
    "type",
    "select",
    "check",
    "uncheck",
    "press",
    "wait",
    "expect_text",
    "expect_no_text",
    "expect_visible",
    "expect_hidden",
    "expect_value",
    "expect_url",
]
Words = Annotated[str, StringConstraints(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]
Value = Annotated[str, StringConstraints(max_length=65_536, pattern=r"^[^\x00]*$")]

WAYS = ("role", "label", "placeholder", "text", "test_id", "css")
_NEEDS_ELEMENT = {"click", "hover", "type", "select", "check", "uncheck"}
_NEEDS_ELEMENT |= {"expect_visible", "expect_hidden", "expect_value"}
_NO_ELEMENT = {"navigate", "back", "wait", "expect_url"}
_NO_VALUE = {"back", "click", "hover", "check", "uncheck", "expect_visible", "expect_hidden"}
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_MAY_BE_EMPTY = {"type", "select", "expect_value"}


class Element(Model):
    """How to find an element. Words match the whole name or text if any element's does, and else a part of it."""

    # A misspelt key would quietly change what a check means.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    role: Words | None = Field(default=None, description="An ARIA role, such as button, link or textbox.")
    name: Words | None = Field(default=None, description="The accessible name that goes with `role`.")
    label: Words | None = Field(default=None, description="The label of a field.")
    placeholder: Words | None = None
    text: Words | None = Field(default=None, description="The element's own text.")
    test_id: Words | None = Field(default=None, description="Its `data-testid`.")
    css: Words | None = None
    nth: Annotated[int, Field(ge=1, le=100_000)] | None = Field(default=None, description="Which match, from 1.")
    frame: Words | None = Field(default=None, description="CSS of the iframe that holds it.")

    @property
    def ways(self) -> list[str]:
        return [way for way in WAYS if getattr(self, way) is not None]

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if len(self.ways) > 1:
            raise ValueError(f"name the element in one way, not by {' and '.join(self.ways)}")
        if self.name is not None and self.role is None:
            raise ValueError("`name` goes with `role`")
        return self

    def plain(self) -> dict[str, Any]:
        """Only what is set, as it is written in YAML."""
        fields = self.model_dump(exclude_none=True)
        return {"do": fields.pop("do"), **fields} if "do" in fields else fields

    def describe_element(self) -> str:
        if not self.ways:
            return ""
        [way] = self.ways
        kind, words = (self.role, self.name) if way == "role" else (way, getattr(self, way))
        return " ".join(filter(None, (kind, words and _quoted(words), f"#{self.nth}" if self.nth else "")))


class Step(Element):
    """Such as `{do: type, label: Quantity, value: 2}` or `{do: expect_text, value: "Total: 20"}`."""

    do: Action
    value: Value | None = Field(
        default=None,
        description="The path to open, text to type, option to select, key to press, seconds to wait, or what is"
        " expected: a text, a field's value, or the URL (a path alone matches any query).",
    )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.do in _NEEDS_ELEMENT and not self.ways:
            raise ValueError(f"{self.do} needs an element: give one of {', '.join(WAYS)}")
        if self.do in _NO_ELEMENT and self.ways:
            raise ValueError(f"{self.do} takes no element")
        if self.do in _NO_VALUE:
            if self.value is not None:
                raise ValueError(f"{self.do} takes no value")
        elif self.value is None or not (self.value.strip() or self.do in _MAY_BE_EMPTY):
            raise ValueError(f"{self.do} needs a value")
        elif self.do == "wait" and not (_NUMBER.fullmatch(self.value) and float(self.value) <= LONGEST_WAIT_SECONDS):
            raise ValueError(f"wait takes 0 to {LONGEST_WAIT_SECONDS} seconds")
        return self

    @property
    def is_check(self) -> bool:
        return self.do.startswith("expect_")

    def describe(self) -> str:
        value = "" if self.value is None else _quoted(self.value)
        element = self.describe_element()
        return " ".join(filter(None, (self.do.replace("_", " "), value, value and element and "in", element)))


Steps = Annotated[tuple[Step, ...], Field(max_length=MOST_STEPS, fail_fast=True)]


def _quoted(words: str) -> str:
    return json.dumps(words, ensure_ascii=False)
