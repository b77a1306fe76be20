import json
import signal

import pytest

from tests.cli.terminals import Terminal
from tests.harness import Stack


@pytest.fixture(scope="module")
def own_stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        yield stack


def key_names(stack):
    return [key["name"] for key in json.loads(stack.cli("key", "list", "--json").stdout)["keys"]]


def test_a_piped_key_is_stored_and_without_it_a_run_is_refused(own_stack, make_repository):
    own_stack.cli("key", "set", "anthropic", input="\ufeffmade-up-key-0123456789\r\n", check=True)
    assert own_stack.cli("key", "set", "openai", input="\n").returncode == 2
    assert {"anthropic", "openai"} & set(key_names(own_stack)) == {"anthropic"}
    own_stack.cli("key", "remove", "anthropic", check=True)

    refused = own_stack.cli("run", make_repository(), "Fix it", "--json")
    result = json.loads(refused.stdout)
    assert (refused.returncode, result["session"], result["error_code"]) == (1, None, "missing_key")
    assert "offshift key set anthropic" in refused.stderr


def test_a_key_is_typed_unseen_and_echo_comes_back_after_ctrl_c(own_stack):
    command = ("key", "set", "git-token", "--host", "git.example")
    with Terminal(own_stack, *command) as interrupted:
        interrupted.expect("(hidden)")
        interrupted.process.send_signal(signal.SIGINT)
        assert interrupted.finish() == 130 and interrupted.echoes
    with Terminal(own_stack, *command) as terminal:
        terminal.expect("(hidden)")
        terminal.type("made-up-token-0123456789\n")
        assert terminal.finish() == 0
    assert b"made-up" not in terminal.screen
    assert own_stack.cli("key", "list").stdout.split()[:3] == ["git-token", "git.example", "set"]


def test_the_switch_refuses_runs_with_its_reason_and_a_rebuild_changes_nothing(own_stack, make_repository):
    run = ("run", make_repository(), "true", "--agent", "shell")
    own_stack.cli("execution", "disable", "--reason", "moving house", check=True)
    assert "moving house" in own_stack.cli("execution", "status").stdout
    refused = own_stack.cli(*run)
    assert refused.returncode == 1 and "moving house" in refused.stderr
    own_stack.cli("execution", "enable", check=True)
    assert "no changes" in own_stack.cli(*run, check=True).stdout

    before = own_stack.cli("list", "--json").stdout
    own_stack.cli("rebuild", check=True)
    assert own_stack.cli("list", "--json").stdout == before
