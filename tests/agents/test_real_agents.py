"""One behaviour suite for the three real programs, in real sandboxes. Only the model is scripted."""

import json
from dataclasses import dataclass

import pytest

from offshift_cli.demo.script import Call, Choose, Drop, EndTurn, Fail, Hang, MakePlan, Refuse, Run, Say, Think
from offshift_cli.demo.wire import INPUT_TOKENS, OUTPUT_TOKENS
from tests.agents.transcripts import joined, only, transcript
from tests.harness import wait_until

AGENTS = ["claude", "codex", "opencode"]
WRITE_ONE = {
    "claude": Call("Write", {"file_path": "/workspace/one", "content": "1\n"}),
    "codex": Call("apply_patch", "*** Begin Patch\n*** Add File: one\n+1\n*** End Patch"),
    "opencode": Call("write", {"filePath": "/workspace/one", "content": "1\n"}),
}
each_agent = pytest.mark.parametrize("agent", AGENTS)


@dataclass
class Conversation:
    """A session that the first prompt starts."""

    stack: object
    model: object
    repository: object
    agent: str
    session: str = ""
    marker: str = ""

    def send(self, *steps, words="Please", **options):
        self.marker = self.model.script(*steps)
        if self.session:
            self.stack.send(self.session, f"{words} {self.marker}")
        else:
            self.session = self.stack.start(self.repository, f"{words} {self.marker}", agent=self.agent, **options)

    def run(self, *steps, **options):
        self.send(*steps, **options)
        return self.stack.wait(self.session)

    def completes(self, *steps, **options):
        view = self.run(*steps, Say("Done."), **options)
        assert (view["error"], view["outcome"], view["prompts"][-1]["answer"]) == (None, "completed", "Done.")
        return view

    def until(self, status):
        view = self.stack.until(self.session, lambda view: view["status"] == status or view["outcome"])
        assert view["status"] == status, view
        return view

    def answer(self, *answers):
        self.stack.cli("answer", self.session, *answers, check=True)
        return self.stack.wait(self.session)

    @property
    def requests(self):
        return self.model.requests_for(self.marker)

    def model_saw(self, role):
        return "\n".join(entry.text for entry in self.requests[-1].conversation if entry.role == role)


@pytest.fixture
def chat(agent, stack, model, make_repository):
    return Conversation(stack, model, make_repository(), agent)


@pytest.mark.parametrize(
    ("agent", "options", "path", "model_name"),
    [
        ("claude", [], "/v1/messages", "claude-"),
        ("claude", ["--model", "claude-sonnet-4-5"], "/v1/messages", "claude-sonnet-4-5"),
        ("codex", [], "/v1/responses", "gpt-"),
        ("codex", ["--model", "local-coder"], "/v1/responses", "local-coder"),
        ("opencode", ["--model", "anthropic/claude-haiku-4-5"], "/v1/messages", "claude-haiku-4-5"),
        ("opencode", ["--model", "openai/team/coder"], "/v1/chat/completions", "team/coder"),
    ],
)
def test_a_prompt_becomes_a_transcript_and_a_branch(stack, model, make_repository, agent, options, path, model_name):
    repository = make_repository()
    marker = model.script(
        Think("A file is wanted."),
        Say("Writing it."),
        MakePlan({"Write": "in_progress", "Check": "pending"}),
        Run("echo héllo | tee greeting.txt"),
        Run("echo broken; exit 3"),
        Say("Written."),
    )
    run = stack.cli("run", repository, f"Greet {marker}", "--agent", agent, *options, "--json", check=True)

    view = json.loads(run.stdout)
    assert view["prompts"][0]["answer"] == "Written."
    assert repository.files(view["branch"]) == ["README.md", "greeting.txt"]
    assert repository.read(view["branch"], "greeting.txt") == "héllo\n"

    events = transcript(stack, view["session"])
    assert [name for name, _ in events[:2] + events[-3:]] == ["thought", "text", "tool_call", "tool_result", "text"]
    assert joined(events, "thought") == "A file is wanted."
    assert [text["text"] for text in only(events, "text")] == ["Writing it.", "Written."]
    assert [plan["steps"] for plan in only(events, "plan")] == [
        [{"text": "Write", "status": "in_progress"}, {"text": "Check", "status": "pending"}]
    ]
    calls, (good, bad) = only(events, "tool_call")[-2:], only(events, "tool_result")[-2:]
    assert [call["title"] for call in calls] == ["echo héllo | tee greeting.txt", "echo broken; exit 3"]
    assert [call["call"] for call in calls] == [good["call"], bad["call"]]
    assert (good["text"].strip(), good["failed"], bad["failed"]) == ("héllo", False, True)
    assert "broken" in bad["text"]

    requests = model.requests_for(marker)
    assert all(request.path == path and request.body["model"].startswith(model_name) for request in requests)
    assert view["usage"] == {"requests": 4, "input_tokens": 4 * INPUT_TOKENS, "output_tokens": 4 * OUTPUT_TOKENS}
    assert stack.events(view["session"], "host_refused") == []


@each_agent
def test_follow_ups_and_a_stop_keep_the_conversation_and_the_branch(chat):
    branch = chat.completes(WRITE_ONE[chat.agent], words="/clear is a word here")["branch"]
    assert [call["title"] for call in only(transcript(chat.stack, chat.session), "tool_call")] == ["/workspace/one"]
    chat.completes(Run("cat one > two"), words="é" * 400_000)
    assert "/clear is a word here" in chat.model_saw("user") and "é" * 400_000 in chat.model_saw("user")

    chat.send(Run("echo 3 > three"), Run("exec -a stopped-sleeper sleep 600"))
    wait_until(lambda: "sleeper" in str(only(transcript(chat.stack, chat.session), "tool_call")[-1]))
    chat.stack.cli("stop", chat.session, check=True)
    assert chat.stack.wait(chat.session)["outcome"] == "cancelled"

    view = chat.completes(Run("cat /proc/[0-9]*/cmdline | grep -ac 'stopped-[s]leeper' > left"))
    assert "/clear is a word here" in chat.model_saw("user")
    assert view["branch"] == branch
    assert chat.repository.files(branch) == ["README.md", "left", "one", "three", "two"]
    assert chat.repository.read(branch, "left") == "0\n"


def test_the_conversation_resumes_in_a_new_sandbox(make_stack, model, make_repository):
    stack = make_stack(idle_seconds=1, **model.settings)
    chats = [Conversation(stack, model, make_repository(), agent) for agent in AGENTS]
    for chat in chats:
        chat.send(Run("echo kept > note"), Say("The word is walrus."))
    for chat in chats:
        wait_until(lambda chat=chat: stack.events(chat.session, "sandbox_released"))
        chat.completes(Run("cat note"))
        assert len(stack.events(chat.session, "sandbox_ready")) == 2
        assert "The word is walrus." in chat.model_saw("assistant")
        events = transcript(stack, chat.session)
        assert only(events, "tool_result")[-1]["text"].strip() == "kept"
        assert joined(events, "text") == "The word is walrus.Done."


@each_agent
def test_questions_through_mcp_pause_the_prompt_and_a_secret_reaches_only_commands(chat):
    questions = [
        {"name": "colour", "kind": "text", "text": "Which colour?"},
        {"name": "DEPLOY_TOKEN", "kind": "secret", "text": "The token?"},
    ]
    use_it = Run('echo "$DEPLOY_TOKEN"; echo "${#DEPLOY_TOKEN}" > length')
    chat.send(Call("ask", {"questions": questions}), Say("Waiting."), EndTurn(), use_it, Say("Done."))
    asked = chat.until("waiting")["pause"]["questions"]
    assert [question["text"] for question in asked] == ["Which colour?", "The token?"]

    secret = "hush-4f9a7c2e81d0"
    body = {"answers": [{"name": "colour", "value": "mauve"}, {"name": "DEPLOY_TOKEN", "value": secret}]}
    body["pause"] = chat.stack.show(chat.session)["pause"]["pause"]
    chat.stack.api.post(f"/api/v1/sessions/{chat.session}/answers", json=body).raise_for_status()
    view = chat.stack.wait(chat.session)

    assert (view["error"], view["prompts"][0]["answer"]) == (None, "Done.")
    assert "mauve" in chat.model_saw("user")
    assert chat.repository.read(view["branch"], "length") == f"{len(secret)}\n"
    assert secret not in json.dumps([chat.stack.events(chat.session), [request.body for request in chat.requests]])


@pytest.mark.parametrize(
    ("agent", "step"),
    [
        ("claude", Choose("Which database?", ["SQLite", "PostgreSQL"])),
        ("codex", Choose("Which database?", ["SQLite", "PostgreSQL"])),
        (
            "codex",
            Call(
                "request_user_input_async",
                {"questions": [{"title": "Which database?", "options": ["SQLite", "PostgreSQL"]}]},
            ),
        ),
    ],
)
def test_the_agents_own_question_tool_pauses_the_prompt(chat, step):
    chat.send(step, Say("Waiting."), EndTurn(), Say("Done."))
    (question,) = chat.until("waiting")["pause"]["questions"]
    assert question["text"].startswith("Which database?")
    assert (question["kind"], question["choices"]) == ("choice", ["SQLite", "PostgreSQL"])

    assert chat.answer(f"{question['name']}=PostgreSQL")["prompts"][0]["answer"] == "Done."
    assert "PostgreSQL" in chat.model_saw("user")


@each_agent
def test_passing_faults_of_the_model_show_as_retrying_and_leave_no_trace_in_the_words(chat):
    for fault, reason in (Fail(429), "429"), (Fail(500), "500"), (Drop(), ""):
        retry = Hang()
        chat.send(fault, retry, Say("Done."))
        assert retry.reached.wait(60)
        assert reason in chat.until("retrying")["reason"]
        retry.released.set()
        view = chat.stack.wait(chat.session)
        assert (view["outcome"], view["prompts"][-1]["answer"]) == ("completed", "Done.")
    assert joined(transcript(chat.stack, chat.session), "text") == "Done." * 3


@each_agent
def test_a_wrong_key_and_a_refusal_fail_the_prompt_and_the_next_one_works(chat):
    view = chat.run(Fail(401, times=100))
    assert (view["outcome"], view["error_code"]) == ("failed", "model_error")
    assert "401" in view["error"]
    assert len(chat.requests) <= 2

    view = chat.run(Refuse("I will not."))
    assert (view["outcome"], view["error_code"]) == ("failed", "agent_refused")
    assert joined(transcript(chat.stack, chat.session), "text") == "I will not."
    chat.completes()


def test_a_model_that_keeps_failing_fails_the_prompt_with_the_cause(stack, model, make_repository):
    """All at once, since each program backs off for a while."""
    chats = {}
    for agent in AGENTS:
        for status in 429, 500:
            chats[agent, status] = Conversation(stack, model, make_repository(), agent)
            chats[agent, status].send(Fail(status, times=100))
    for (agent, status), chat in chats.items():
        view = stack.wait(chat.session, timeout=100)
        assert (view["outcome"], view["error_code"]) == ("failed", "model_error"), agent
        assert str(status) in view["error"], agent
        assert 1 < len(chat.requests) < 30, agent


@pytest.mark.parametrize("agent", ["claude"])
def test_a_sub_agents_work_is_shown_under_its_call_and_ends_before_the_turn(chat):
    task = chat.model.script(Run("echo aside > aside"), Say("Wrote it."))
    view = chat.completes(Call("Agent", {"description": "Write it", "prompt": task}))

    outer, inner = only(transcript(chat.stack, chat.session), "tool_call")
    assert (outer["parent"], inner["parent"], inner["title"]) == (None, outer["call"], "echo aside > aside")
    assert chat.repository.read(view["branch"], "aside") == "aside\n"


@pytest.mark.parametrize("agent", ["opencode"])
def test_opencode_offers_its_search_tools_only_where_they_work(chat):
    chat.completes(Run("command -v rg"))
    has_ripgrep = not only(transcript(chat.stack, chat.session), "tool_result")[0]["failed"]
    offered = {tool["name"] for tool in chat.requests[0].body["tools"]}
    assert offered & {"grep", "glob"} == ({"grep", "glob"} if has_ripgrep else set())
