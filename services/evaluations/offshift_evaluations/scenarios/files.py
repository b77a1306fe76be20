"""Scenarios as YAML. Import it on first use, as it loads the parser."""

from collections.abc import Sequence
from typing import Any

import yaml
from pydantic import ValidationError

from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import KEY_PATTERN, MOST_SCENARIOS, Scenario
from offshift_contracts.steps import MOST_STEPS

DEEPEST = 10
# More than fit in what a project may keep. Each costs memory, and more if it is wrong.
MOST_VALUES = 200_000
SHOWN_ERRORS = 5
SHAPE = "the file must hold `scenarios:` and under it a list"


class _Step(dict[str, Any]):
    """Written on one line."""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(_Step, lambda dumper, step: dumper.represent_mapping("tag:yaml.org,2002:map", step, True))
_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def write(scenarios: Sequence[Scenario]) -> str:
    plain = [scenario.plain() for scenario in scenarios]
    listed = [each | {"steps": list(map(_Step, each["steps"]))} if "steps" in each else each for each in plain]
    return yaml.dump({"scenarios": listed}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6)


def read(text: str) -> list[Scenario]:
    try:
        _check_shape(text)
        root = yaml.compose(text, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _invalid(error.problem_mark, f"this is not YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise _invalid(None, f"this is not YAML: {error.reason}") from None
    listed = _child(root, "scenarios")
    if not (root and isinstance(listed, yaml.SequenceNode) and len(root.value) == 1):
        raise _invalid(None, SHAPE)
    if len(listed.value) > MOST_SCENARIOS:
        raise _invalid(None, f"it has {len(listed.value):,} scenarios, and a project may have {MOST_SCENARIOS:,}")
    scenarios: dict[str, Scenario] = {}
    for node in listed.value:
        try:
            scenario = Scenario.model_validate(_plain(node))
        except ValidationError as error:
            problems = (_describe(node, each["loc"], each["msg"]) for each in error.errors()[:SHOWN_ERRORS])
            raise _invalid(None, "; ".join(problems)) from None
        if scenario.key in scenarios:
            raise _invalid(node.start_mark, f"an earlier scenario has the key {scenario.key}")
        scenarios[scenario.key] = scenario
    return list(scenarios.values())


def _check_shape(text: str) -> None:
    """Before any tree is built: an alias can multiply its size, and the C parser's stack is not bounded."""
    depth = values = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if (values := values + isinstance(event, yaml.NodeEvent)) > MOST_VALUES:
            raise _invalid(event.start_mark, f"the file has more than {MOST_VALUES:,} names and values")
        if depth > DEEPEST:
            raise _invalid(event.start_mark, f"it is nested more than {DEEPEST} deep")
        if isinstance(event, yaml.AliasEvent):
            raise _invalid(event.start_mark, "aliases are not read; write the value out, or quote a leading `*`")


def _plain(node: yaml.Node) -> Any:
    """Every scalar stays the text that was written: YAML would read `1.50` as 1.5, `007` as 7 and `No` as false."""
    if isinstance(node, yaml.CollectionNode) and len(node.value) > MOST_STEPS:
        raise _invalid(node.start_mark, f"this has {len(node.value):,} entries, and the limit is {MOST_STEPS:,}")
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    fields: dict[str, Any] = {}
    for name, value in node.value:
        if not isinstance(name, yaml.ScalarNode) or name.value in fields:
            raise _invalid(name.start_mark, "a field needs a plain name, and may be given once")
        fields[name.value] = _plain(value)
    return fields


def _child(node: yaml.Node | None, part: str | int) -> yaml.Node | None:
    if isinstance(node, yaml.MappingNode):
        return next((value for name, value in node.value if name.value == part), None)
    return node.value[part] if isinstance(node, yaml.SequenceNode) and isinstance(part, int) else None


def _describe(node: yaml.Node, path: Sequence[str | int], message: str) -> str:
    for part in path:
        node = _child(node, part) or node
    field = next((f"`{part[:100]}`: " for part in path[-1:] if isinstance(part, str)), "")
    for theirs, ours in _WORDING.items():
        message = message.replace(theirs, ours)
    return f"line {node.start_mark.line + 1}: {field}{message}"


_WORDING = {
    "Value error, ": "",
    "Extra inputs are not permitted": "there is no such field",
    f"String should match pattern '{KEY_PATTERN}'": "give up to 100 letters, digits, `-`, `_` and `.`",
    "a valid tuple": "a list",
    "a valid dictionary or instance of": "the fields of a",
}


def _invalid(mark: Any, problem: str) -> Refusal:
    return Refusal("invalid_scenarios", f"line {mark.line + 1}: {problem}" if mark else problem)
