"""What we read with patterns of our own: comments in JSON, the size of JSON and TOML, and event streams."""

import json
import tomllib
from contextlib import suppress
from itertools import islice, pairwise
from types import SimpleNamespace

import pytest
from hypothesis import strategies as st

from offshift_chassis.json_size import has_more_values
from offshift_cli.client.api import Api
from offshift_contracts.problems import Refusal
from offshift_evaluations.scenarios import files
from offshift_supervisor.boot.commit import PlanError
from offshift_supervisor.boot.devcontainer import from_devcontainer
from offshift_supervisor.bounded_toml import KEY_PARTS, parse_toml
from tests.fuzz.making import ANY_JSON, damaged, fuzz, json_of, misshapen, pieces_of

TRICKY = pieces_of('"', "'", "\\", "//", "/*", "*/", ",", "]", "}", "[", "{", "#", "a", " ", "a." * 20)
GAPS = st.one_of(
    st.sampled_from(["", "\n"]),
    TRICKY.map("//{}\n".format),
    TRICKY.map(lambda text: f"/*{text.replace('*/', '* /')} \n*/"),
)
CONTAINER = {
    "image": "a",
    "containerEnv": {"A": "${containerEnv:PATH}"},
    "forwardPorts": [8000],
    "postCreateCommand": {"one": "a", "two": ["b"]},
    "postStartCommand": "c",
}


def recipe_of(text):
    return from_devcontainer(SimpleNamespace(text=lambda path: text))[1]


@fuzz(value=TRICKY.filter(bool), gaps=st.lists(GAPS, min_size=11, max_size=11))
def test_comments_and_trailing_commas_change_nothing(value, gaps):
    words = ["{", '"containerEnv"', ":", "{", '"A"', ":", json.dumps(value), ",", "}", ",", "}"]
    assert recipe_of("".join(gap + word for gap, word in zip(gaps, words, strict=True))) == {"env": {"A": value}}


@fuzz(config=misshapen(CONTAINER, ANY_JSON | st.just("\ud800")), data=st.data())
def test_a_devcontainer_of_any_shape_gives_text_or_a_named_error(config, data):
    written = json.dumps(config).encode()
    try:
        recipe = recipe_of(data.draw(st.just(written) | damaged(written)).decode(errors="replace"))
    except PlanError as error:
        assert str(error).startswith(".devcontainer/devcontainer.json: ")
    else:
        assert json.dumps(recipe, ensure_ascii=False).encode()


def marks_in(value):
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inside is None else max(len(inside), 1) + sum(map(marks_in, inside))


@fuzz(value=json_of(TRICKY))
def test_only_what_is_outside_strings_counts_as_a_value(value):
    data, count = json.dumps(value).encode(), marks_in(value)
    assert (has_more_values(data, count - 1), has_more_values(data, count)) == (True, False)


@fuzz(text=TRICKY, shape=st.sampled_from(['"{}"', "'{}'", '"""\n{}"""', "'''{}\n'''", "1 #{}", "[1.5,\n'{}']"]))
def test_no_text_in_toml_hides_a_long_key_or_is_taken_for_one(text, shape):
    before = f"b = {shape.format(text)}\n"
    with suppress(tomllib.TOMLDecodeError):
        allowed = before + ".".join(['"."'] * KEY_PARTS)
        expected = tomllib.loads(f"{allowed} = 1")
        assert parse_toml(f"{allowed} = 1") == expected
        with pytest.raises(ValueError, match="dotted parts"):
            parse_toml(f"{allowed} . a = 1")


SCENARIOS = {"scenarios": [{"key": "a", "steps": [{"do": "wait", "value": "1"}, {"do": "expect_text", "value": "b"}]}]}


@fuzz(content=misshapen(SCENARIOS), data=st.data())
def test_scenarios_are_refused_in_words_or_come_back_from_their_export(content, data):
    written = json.dumps(content).encode()
    with suppress(Refusal):
        read = files.read(data.draw(st.just(written) | damaged(written)).decode(errors="replace"))
        assert files.read(files.write(read)) == read


@fuzz(texts=st.lists(pieces_of("data: ", "\n", "\r", "é", "\u2028"), min_size=1, max_size=4), data=st.data())
def test_the_client_gets_each_event_once_however_its_stream_is_cut(texts, data):
    records = [json.dumps({"text": text}, ensure_ascii=False).encode() for text in texts]
    breaks = data.draw(st.lists(st.integers(0, 100), max_size=1))

    class Client(Api):
        def _send(self, connection, method, path, body, headers):
            events = list(enumerate(records, 1))[int(headers["Last-Event-ID"]) :]
            stream = b"".join(b": ping\n\nid: %d\ndata: %b\n\n" % event for event in events)
            stream = stream[: breaks.pop()] if breaks else stream
            cuts = sorted({0, len(stream), *data.draw(st.lists(st.integers(0, len(stream))))})
            pieces = (stream[start:end] for start, end in pairwise(cuts))
            return SimpleNamespace(read1=lambda most: next(pieces, b""))

    batches = Client("http://127.0.0.1:1", "token").follow("s", 0)
    assert list(islice((record for batch in batches for record in batch), len(records))) == records
