from offshift_chassis.home import ADMIN_TOKEN_FILE, secret_path
from offshift_contracts import access
from tests.projects.asking import refusal_of


def admit(agent, model=None, person="admin", target="/srv/repo"):
    return access.Admit(person=person, target=target, agent=agent, model=model)


async def test_only_the_kept_token_names_the_admin(projects):
    token = secret_path(ADMIN_TOKEN_FILE).read_text()
    assert (await projects.gateway.ask(access.Authenticate(token=token))).id == "admin"
    for wrong in (token[:-1], "é"):
        assert (await refusal_of(projects.gateway, access.Authenticate(token=wrong))).status == 401


async def test_a_stranger_may_do_nothing(projects):
    held = access.HoldSecrets(person="eve", session="s", prompt="p", secrets="a", values={"A": "b"})
    for bus, request in [
        (projects.sessions, access.Authorize(person="eve", action="read_project")),
        (projects.sessions, admit("shell", person="eve")),
        (projects.gateway, access.SetKey(person="eve", name="openai", value="x")),
        (projects.gateway, access.RemoveKey(person="eve", name="openai")),
        (projects.gateway, access.ListKeys(person="eve")),
        (projects.gateway, held),
    ]:
        assert "eve does not have the right" in (await refusal_of(bus, request)).detail


async def test_a_service_gets_only_what_its_job_needs(projects):
    for bus, request in [
        (projects.gateway, access.GetSessionKeys(session="s")),
        (projects.gateway, access.GetGitCredential(session="s", repository="/r")),
        (projects.sessions, access.GetHeldSecrets(session="s", secrets=())),
        (projects.publisher, access.GetSessionKeys(session="s", provider="openai")),
        (projects.sandboxes, access.SetKey(person="admin", name="openai", value="x")),
    ]:
        assert (await refusal_of(bus, request)).status == 403


async def test_a_missing_key_is_refused_with_its_command_whatever_the_vendors_variable_says(
    buses, run_service, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    await run_service("projects")
    refusal = await refusal_of(buses.sessions, admit("claude"))
    assert refusal.code == "missing_key"
    assert "`offshift key set anthropic`" in refusal.detail


async def test_opencode_goes_by_its_models_prefix_and_else_by_what_is_configured(projects):
    await projects.gateway.ask(access.SetKey(person="admin", name="openai", value="made-up"))
    for model in (None, "openai/gpt", "meta/llama"):
        assert (await projects.sessions.ask(admit("opencode", model))).spec.provider == "openai"
    assert (await refusal_of(projects.sessions, admit("opencode", "anthropic/claude"))).code == "missing_key"


async def test_an_operators_own_address_needs_no_key(buses, run_service, monkeypatch):
    monkeypatch.setenv("OFFSHIFT_OPENAI_BASE_URL", "http://localhost:8000/v1/")
    await run_service("projects")
    assert (await buses.sessions.ask(admit("codex"))).spec.provider == "openai"
    keys = await buses.sandboxes.ask(access.GetSessionKeys(session="s", provider="openai"))
    assert (keys.model.base_url, keys.model.key) == ("http://localhost:8000", None)


async def test_an_unknown_agent_is_refused_with_those_that_there_are(buses, run_service, monkeypatch):
    monkeypatch.setenv("OFFSHIFT_AGENTS", '{"mine": ["agent"]}')
    await run_service("projects")
    for agent in ("mine", "shell"):
        assert (await buses.sessions.ask(admit(agent))).spec.provider is None
    refusal = await refusal_of(buses.sessions, admit("clod"))
    assert refusal.code == "unknown_agent"
    assert "claude, codex, mine, opencode, shell" in refusal.detail
    assert (await refusal_of(buses.sessions, admit("shell", target="a/repo"))).code == "invalid_target"
