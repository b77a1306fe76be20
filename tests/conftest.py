import itertools
import os
import re
import signal
from contextlib import AsyncExitStack, ExitStack

import pytest

pytest.register_assert_rewrite("tests.harness")

from offshift_chassis.service import connected  # noqa: E402
from offshift_chassis.settings import Settings  # noqa: E402
from offshift_cli.demo.model import ScriptedModel  # noqa: E402
from tests.harness import Receiver, Repository, Servers, Stack, clean_environment, running  # noqa: E402

STACKS = pytest.StashKey[list]()


def pytest_configure():
    for name in set(os.environ) - set(clean_environment()):
        del os.environ[name]
    # A shell's background job ignores Ctrl-C, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        used = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Stack)]
        for stack in dict.fromkeys(used + item.stash.get(STACKS, [])):
            for name, text in stack.logs().items():
                if name in ("nats", "postgres"):
                    text = "\n".join(re.findall(r".*(?:\[ERR|\[FTL|ERROR:|FATAL:|PANIC:).*", text)[-10:])
                if text:
                    report.sections.append((f"end of {stack.home}/logs/{name}.log", text[-4000:]))
    return report


@pytest.fixture(autouse=True)
def own_state_directory(tmp_path_factory, monkeypatch):
    """No test reads or writes the state of whoever runs it."""
    monkeypatch.setenv("OFFSHIFT_HOME", str(tmp_path_factory.getbasetemp() / f"home-{os.urandom(4).hex()}"))


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture
async def settings(servers, monkeypatch):
    """An empty database and an empty JetStream. The environment names them too, as services expect."""
    servers.wait_healthy()
    await servers.empty()
    monkeypatch.setenv("OFFSHIFT_NATS_URL", servers.nats_url)
    monkeypatch.setenv("OFFSHIFT_DATABASE_URL", servers.database_url)
    return Settings()


@pytest.fixture
async def resources():
    async with AsyncExitStack() as resources:
        yield resources


@pytest.fixture
async def connect(settings):
    """`await connect("gateway")` is a bare `Service` under that name, until the test ends."""
    async with AsyncExitStack() as opened:
        yield lambda name: opened.enter_async_context(connected(name, settings))


@pytest.fixture
async def run_service(settings):
    """`await run_service("sessions")` runs the real one in this process, until the test ends."""
    async with AsyncExitStack() as opened:
        yield lambda name: opened.enter_async_context(running(name))


@pytest.fixture(scope="session")
def model():
    """The scripted model. The shared stack uses it, and so does `make_stack(**model.settings)`."""
    with ScriptedModel(key="made-up-key-for-the-tests") as model:
        yield model


@pytest.fixture(scope="session")
def stack(tmp_path_factory, model):
    """Shared: a test that kills a process, changes a key or flips a switch takes its own from `make_stack`."""
    with Stack(tmp_path_factory.mktemp("stack"), **model.settings) as stack:
        yield stack


@pytest.fixture
def make_stack(request, tmp_path_factory):
    """`make_stack(separate=True, idle_seconds=1)` is up until the test ends. With `up=False` the test starts it."""
    with ExitStack() as made:

        def make(*, home=None, up=True, **settings):
            stack = Stack(home or tmp_path_factory.mktemp("stack"), **settings)
            request.node.stash.setdefault(STACKS, []).append(stack)
            made.callback(stack.down)
            return stack.up() if up else stack

        yield make


@pytest.fixture
def make_repository(tmp_path):
    """`make_repository({"a.txt": "text"})`. With no argument it has a README; with `{}`, no commit."""
    numbers = itertools.count()

    def make(files=None):
        return Repository(
            tmp_path / f"repository-{next(numbers)}", {"README.md": "# Sample\n"} if files is None else files
        )

    return make


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver
