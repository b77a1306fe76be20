"""Seeded, bounded runs. FUZZ_EXAMPLES and FUZZ_SEED make a longer one."""

import os

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 25))
SEED = int(os.environ.get("FUZZ_SEED", 1))


def fuzz(**strategies):
    bounded = settings(max_examples=EXAMPLES, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    return lambda test: seed(SEED)(bounded(given(**strategies)(test)))


def nested(depth):
    return [nested(depth - 1)] if depth else []


def pieces_of(*words):
    """Text made of the words that a parser looks for, which random characters would never spell."""
    return st.lists(st.sampled_from(words), max_size=12).map("".join)


def json_of(text):
    return st.recursive(
        st.none() | st.booleans() | st.integers() | text,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
        max_leaves=6,
    )


ODD_VALUES = [None, True, 0, 7, 1.5, 2**70, "", "words", [], [7], [{}], {}, {"a": None}, nested(194)]
ANY_JSON = st.sampled_from(ODD_VALUES) | json_of(st.text(max_size=5))


def places(value):
    """The path of each value inside this one."""
    inside = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [(name, *rest) for name, item in inside for rest in [(), *places(item)]]


def replaced(value, path, *new):
    """With no `new`, it is removed."""
    copy, (name, *rest) = value.copy(), path
    if rest:
        copy[name] = replaced(copy[name], rest, *new)
    elif new:
        [copy[name]] = new
    else:
        del copy[name]
    return copy


def misshapen(value, new=ANY_JSON, paths=None):
    """`value` with one part removed or replaced."""
    chosen = st.sampled_from(paths or places(value))
    return st.builds(lambda path, given: replaced(value, path, *given), chosen, st.tuples(new) | st.just(()))


@st.composite
def damaged(draw, data):
    """`data` with a few stretches cut out, overwritten or put in."""
    for _ in range(draw(st.integers(1, 3))):
        # Integers would be drawn mostly near the start.
        start = draw(st.randoms(use_true_random=True)).randrange(len(data) + 1)
        new = draw(st.binary(max_size=4))
        data = data[:start] + new + data[start + draw(st.sampled_from([len(new), len(new), 0, 1, 40, len(data)])) :]
    return data
