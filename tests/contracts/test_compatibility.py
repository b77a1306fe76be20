from typing import Annotated, Literal

import pytest
from pydantic import Field, create_model

from offshift_contracts.message import Model
from offshift_contracts.schemas.compatibility import incompatibilities


def model(name="Thing", /, **fields):
    return create_model(name, __base__=Model, **fields)


def changes(before, after):
    return incompatibilities(model(**before).model_json_schema(), model(**after).model_json_schema())


SIZE = model("Size", files=(int, 0))
LARGER_SIZE = model("Extent", files=(int, 0), lines=(int, 0))


@pytest.mark.parametrize(
    ("before", "after", "told"),
    [
        ({"a": int}, {"a": int, "b": int}, "data.b is now required"),
        ({"a": (int, 0)}, {"a": int}, "data.a is now required"),
        ({"a": int}, {"a": (int, 0)}, "data.a is now optional"),
        ({"a": int, "b": (int, 0)}, {"a": int}, "data.b was removed"),
        ({"a": (int, 0)}, {"b": (int, 0)}, "data.a was removed"),
        ({"a": int}, {"a": str}, "data.a has changed its type"),
        ({"title": int}, {"title": str}, "data.title has changed its type"),
        ({"a": int}, {"a": int | None}, "data.a has changed its type"),
        ({"a": int | str}, {"a": int | str | None}, "data.a has changed its type"),
        ({"a": list[int]}, {"a": list[str]}, "data.a has changed its type"),
        ({"a": dict[str, int]}, {"a": dict[str, str]}, "data.a has changed its type"),
        ({"a": SIZE}, {"a": int}, "data.a has changed its type"),
        ({"a": str}, {"a": Annotated[str, Field(max_length=5)]}, "data.a has changed its type or its limits"),
        ({"a": (bool, True)}, {"a": (bool, False)}, "data.a has another default"),
        ({"a": Literal["x", "y"]}, {"a": Literal["x", "y", "z"]}, "data.a has other choices"),
        ({"a": list[SIZE] | None}, {"a": list[model("Size", files=(str, ""))] | None}, "data.a.files has changed"),
    ],
)
def test_a_change_that_one_side_could_not_read_is_named(before, after, told):
    assert any(told in change for change in changes(before, after))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"a": int}, {"a": int, "b": (str | None, None)}),
        ({"a": int, "b": str}, {"b": str, "a": int}),
        ({"a": int}, {"a": Annotated[int, Field(description="Better words.")]}),
        ({"a": Literal["x", "y"]}, {"a": Literal["y", "x"]}),
        ({"a": (SIZE, SIZE())}, {"a": (LARGER_SIZE, LARGER_SIZE())}),
    ],
)
def test_new_optional_fields_and_new_wording_are_compatible(before, after):
    assert changes(before, after) == []


def test_a_model_that_contains_itself_is_compared():
    class Tree(Model):
        name: str
        children: list["Tree"]

    class NumberedTree(Model):
        name: int
        children: list["NumberedTree"]

    assert changes({"a": Tree}, {"a": NumberedTree}) == ["data.a.name has changed its type or its limits"]
