"""The command that `make schemas` and CI run, on the real contracts and one event that each test reshapes."""

import json
import shutil
import subprocess
import sys

import jsonschema
import pytest

from offshift_contracts import envelope
from offshift_contracts.commands import GetSession

OLD_TYPE = "offshift.session.parcel_weighed.v1"
FIRST = """
class ParcelWeighed(SessionEvent):
    kilograms: int
"""
RESHAPED = """
class ParcelWeighed(SessionEvent):
    grams: int
"""
SECOND_VERSION = RESHAPED + "    version = 2\n"
UPCASTER = f"upcasts({OLD_TYPE!r})(lambda data: dict(grams=data['kilograms'] * 1000))"
PROGRAM = """
from offshift_contracts.events import SessionEvent
from offshift_contracts.message import upcasts
from offshift_contracts.schemas.__main__ import main
{}
main()
"""


def generate(directory, contracts, *options):
    command = [sys.executable, "-c", PROGRAM.format(contracts), *options, directory]
    return subprocess.run(command, capture_output=True, text=True)


def contents(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    directory = tmp_path_factory.mktemp("schemas")
    assert generate(directory, FIRST).returncode == 0
    return directory


@pytest.fixture
def published(first_release, tmp_path):
    return shutil.copytree(first_release, tmp_path / "schemas")


@pytest.mark.parametrize("options", [["--check"], []], ids=["check", "regenerate"])
@pytest.mark.parametrize(
    ("contracts", "told"),
    [(RESHAPED, "data.kilograms was removed"), (SECOND_VERSION, "no upcaster"), ("", "no upcaster")],
    ids=["reshaped", "no upcaster", "removed"],
)
def test_an_incompatible_change_is_refused_and_nothing_is_written(published, first_release, contracts, told, options):
    done = generate(published, contracts, *options)
    assert done.returncode == 1
    assert f"{OLD_TYPE}: {told}" in done.stderr
    assert contents(published) == contents(first_release)


@pytest.mark.parametrize(
    "contracts", [FIRST + "    fragile: bool = False", SECOND_VERSION + UPCASTER], ids=["optional", "upcast"]
)
def test_an_allowed_change_passes_once_the_files_are_written(published, contracts):
    assert "Run `make schemas`" in generate(published, contracts, "--check").stderr
    assert generate(published, contracts).returncode == 0
    assert generate(published, contracts, "--check").returncode == 0
    assert (published / f"{OLD_TYPE}.json").exists()


def test_deleting_the_file_frees_an_unreleased_type_but_never_excuses_an_upcaster(published):
    (published / f"{OLD_TYPE}.json").unlink()
    assert "no upcaster" in generate(published, SECOND_VERSION).stderr
    assert generate(published, RESHAPED).returncode == 0


def test_the_files_describe_what_travels(first_release):
    def schema(name):
        return json.loads((first_release / f"{name}.json").read_text())

    sent = json.loads(envelope.encode(GetSession(person="admin", session="s1"), "gateway"))
    jsonschema.validate(sent, schema("envelope"))
    jsonschema.validate(sent["data"], schema(sent["type"]))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"person": "admin"}, schema(sent["type"]))
    replies = schema("asyncapi")["operations"]["sessions.get_session"]["reply"]["messages"]
    assert [reply["$ref"].split(".")[-2] for reply in replies] == ["session_view", "refused"]
