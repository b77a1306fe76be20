"""What a small model on a local server does to a turn. The scripted model answers as llama.cpp's server does."""

from offshift_cli.demo import model as scripted
from offshift_cli.demo.script import Run, RunOn, Say
from offshift_cli.demo.wire import Malformed

TOO_LONG = "request (2204 tokens) exceeds the available context size (2048 tokens), try increasing it"


def test_a_reply_that_is_cut_off_at_the_limit_of_tokens_fails_its_prompt_alone(stack, model, make_repository):
    repository = make_repository()
    prompt = model.script(Run("touch work"), RunOn("And then and then"))
    view = stack.wait(session := stack.start(repository, prompt, agent="opencode", model="openai/coder"))
    assert (view["outcome"], view["error_code"], view["branch"]) == ("failed", "agent_failed", None)
    assert view["error"] == "The agent stopped at its limit of tokens.\nAnd then and then"

    stack.send(session, model.script(Say("Done.")))
    assert repository.files(stack.wait(session)["branch"]) == ["README.md", "work"]


def test_a_context_too_small_for_the_agents_own_prompt_ends_the_turn(stack, make_repository, monkeypatch):
    rejected = []

    def fits_only_a_summary(body, conversation):
        if body["model"] == "cramped" and body.get("tools"):
            rejected.append(body)
            raise Malformed(TOO_LONG)

    monkeypatch.setattr(scripted, "_check", fits_only_a_summary)
    view = stack.wait(stack.start(make_repository(), "Add a changelog", agent="opencode", model="openai/cramped"))
    assert (view["outcome"], view["error_code"], len(rejected)) == ("failed", "model_error", 3)
    assert TOO_LONG in view["error"]
