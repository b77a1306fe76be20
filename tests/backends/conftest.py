from contextlib import ExitStack

import pytest

from tests.backends.engine import Engine, Unavailable
from tests.backends.kinds import KindOfStack
from tests.harness import Stack


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    with ExitStack() as resources:
        try:
            yield resources.enter_context(Engine(tmp_path_factory.mktemp("shared")))
        except Unavailable as reason:
            pytest.skip(str(reason))


@pytest.fixture(params=["bubblewrap", "docker"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def stacks():
    """Stacks that a module's tests share, by whatever tells them apart."""
    made: dict[object, Stack] = {}
    yield made
    for stack in made.values():
        stack.down()


@pytest.fixture
def stack_with(request, kind, stacks, tmp_path_factory):
    """`stack_with(**settings)` is up, and its sessions run in this kind of sandbox."""
    engine = request.getfixturevalue("engine") if kind == "docker" else None

    def stack_with(**settings):
        if (key := (kind, repr(settings))) not in stacks:
            home = engine.new_home() if engine else tmp_path_factory.mktemp("stack")
            stacks[key] = KindOfStack(home, kind, engine, **settings).up()
        return stacks[key]

    return stack_with
