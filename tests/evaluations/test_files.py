"""Scenarios as YAML."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offshift_contracts.problems import Refusal
from offshift_contracts.scenarios import Scenario
from offshift_evaluations.scenarios import files

FILE = """\
scenarios:
- key: price
  steps:
  - {do: type, label: No, value: 007}
  - {do: expect_text, value: 1.50}
- key: ask
  prompt: |
    What does
    tea cost?
  expect: {contains: [4]}
"""
CHECK = "steps: [{do: expect_text, value: a}]"


@pytest.mark.parametrize("text", [FILE, "\ufeff" + FILE, FILE.replace("\n", "\r\n"), f"---\n# ours\n\n{FILE}\n\n"])
def test_values_stay_the_text_that_was_written(text):
    price, ask = files.read(text)
    assert [(step.label, step.value) for step in price.steps] == [("No", "007"), (None, "1.50")]
    assert (ask.prompt, ask.expect.contains) == ("What does\ntea cost?\n", ("4",))


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=30))
def test_what_is_exported_imports_unchanged(text):
    scenarios = [
        Scenario(key="1.0", signed_in=False, steps=[{"do": "expect_value", "css": "a", "nth": 2, "value": text}]),
        Scenario(key="null", prompt=f"{text}?", rubric=f"!{text}", expect={"excludes": [f"{text} "]}),
    ]
    assert files.read(files.write(scenarios)) == scenarios


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "must hold `scenarios:`"),
        (f"- key: a\n  {CHECK}", "must hold `scenarios:`"),
        ("scenarios: []\nscenario: []", "must hold `scenarios:`"),
        ("scenarios:\n\t- key: a", "line 2: this is not YAML"),
        ("scenarios: [\0]", "this is not YAML"),
        ("scenarios: []\n---\nscenarios: []", "line 2: this is not YAML"),
        (f"scenarios:\n- key: a\n  {CHECK}\n- key: a\n  {CHECK}", "line 4: an earlier scenario has the key a"),
        (f"scenarios:\n- key: a\n  {CHECK}\n  {CHECK}", "line 4: a field needs a plain name, and may be given once"),
        ("scenarios:\n- key: a\n  steps:\n  - do: back\n  - {do: back, txt: a}", "line 5: `txt`: there is no such"),
        ("scenarios:\n- key: a\n  steps:\n  - do: click", "line 4: click needs an element"),
        ("scenarios:\n- key: a\n  steps: [{do: back}]", "line 2: the steps check nothing"),
        ("scenarios:\n- key: a\n  prompt: Buy tea", "needs `expect`, a `rubric`, or both"),
        ("scenarios:\n- key: a\n  prompt: b\n  expect:\n    contains: c", "line 5: `contains`: Input should be a list"),
        (f"scenarios:\n- key: my cart\n  {CHECK}", "line 2: `key`: give up to 100 letters, digits"),
        ("scenarios: [&a [x, x], [*a, *a]]", "aliases are not read"),
        pytest.param("[\n" * 11 + "]" * 11, "nested more than 10 deep", id="deep"),
        pytest.param("[" * 500_000, "nest", id="deeper"),
        pytest.param(f"scenarios: [{'a, ' * 1001}]", "it has 1,001 scenarios", id="many"),
        pytest.param(f"scenarios: [{{steps: [{'a, ' * 1001}]}}]", "line 1: this has 1,001 entries", id="wide"),
        pytest.param("[" + "a," * files.MOST_VALUES, "more than 200,000 names and values", id="values"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(text, said):
    with pytest.raises(Refusal) as refused:
        files.read(text)
    assert said in refused.value.detail
