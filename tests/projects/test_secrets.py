import asyncio

import pytest

from offshift_chassis.home import secret_path
from offshift_contracts import access, commands, reports
from offshift_contracts.boots import GetProjectAccess
from offshift_contracts.ids import new_id
from offshift_contracts.problems import Refusal
from offshift_contracts.projects import ChangeProject, DeleteProject, SetMember, SetValues
from offshift_contracts.values import Answer, Question
from offshift_projects.vault import MASTER_KEY_FILE, NEXT_KEY_FILE
from tests.harness import running
from tests.projects import team
from tests.projects.asking import add_project, add_user, refusal_of, rows
from tests.projects.host import Host

SECRET = {"API_KEY": "made-up-value"}


def set_secrets(values, person="admin", **fields):
    return SetValues(**{"person": person, "project": "shop", "secret": True, "values": values} | fields)


def change(person="admin", **settings):
    return ChangeProject(person=person, project="shop", settings=settings)


async def start(buses, person="admin", **fields):
    fields = {"session": new_id(), "prompt": "p", "text": "true", "target": "shop"} | fields
    return await buses.gateway.ask(commands.StartSession(person=person, **fields))


async def given(buses, view, person="admin"):
    """The host claims the right whatever the session says."""
    asked = GetProjectAccess(session=view.session, project=view.project, person=person, secrets=True)
    return (await buses.sandboxes.ask(asked)).secrets


@pytest.fixture
async def shop(projects, run_service, make_repository):
    await run_service("sessions")
    projects.repository = make_repository()
    await add_project(projects, "shop", repository=str(projects.repository), approved_refs=["release"])
    await add_user(projects, "ada", shop="maintainer")
    await projects.gateway.ask(set_secrets(SECRET))
    return projects


async def test_only_an_approved_ref_gets_the_secrets(shop):
    for branch in ("release", "feature", "offshift/my-own-12345678"):
        shop.repository.git("branch", branch, "main")
    shop.repository.git("tag", "v1", "main")
    for ref in (None, "main", "refs/heads/main", "release", "refs/heads/release"):
        view = await start(shop, ref=ref)
        assert (view.notice, await given(shop, view)) == (None, SECRET), ref
    others = ("feature", "offshift/my-own-12345678", "v1", "main~0", shop.repository.head())
    for fields in (*({"ref": ref} for ref in others), {"secrets": False}):
        view = await start(shop, **fields)
        assert "without the project's secrets" in view.notice, fields
        assert await given(shop, view) == {}


async def test_an_approval_that_was_taken_back_no_longer_holds(shop):
    listed, default = await start(shop, ref="release"), await start(shop, "ada")
    await shop.gateway.ask(change(approved_refs=None))
    assert (await given(shop, listed), await given(shop, default, "ada")) == ({}, SECRET)
    await shop.gateway.ask(SetMember(person="admin", project="shop", user="ada", role="viewer"))
    assert (await given(shop, default, "ada"), await given(shop, default)) == ({}, SECRET)
    await shop.gateway.ask(change(repository="/srv/other"))
    assert await given(shop, default) == {}


def test_a_branch_that_offshift_published_is_as_approved_as_its_session(stack, make_repository):
    repository = make_repository()
    project = team.add_project(stack, repository, SECRET)
    sessions = [stack.start(project, "touch new", secrets=secrets) for secrets in (True, False)]
    approved, unapproved = (stack.wait(session)["branch"] for session in sessions)

    def has_notice(ref):
        return stack.show(stack.start(project, "true", ref=ref))["notice"] is not None

    assert (has_notice(approved), has_notice(unapproved)) == (False, True)
    repository.git("tag", approved, approved)
    repository.commit({"theirs": "text"}, branch=approved)
    assert "has moved" in stack.show(stack.start(project, "true", ref=approved))["notice"]
    repository.git("branch", "-D", approved)
    assert has_notice(approved)


def test_what_someone_else_pushes_to_a_sessions_branch_meets_the_secrets_only_when_asked(stack, make_repository):
    repository = make_repository()
    project = team.add_project(stack, repository, SECRET)
    session = stack.start(project, "touch one")
    branch = stack.completed(session)["branch"]
    repository.commit({"theirs": "text"}, branch=branch)

    def notice_after(prompt):
        stack.send(session, prompt)
        stack.completed(session)
        return stack.show(stack.start(project, "true", ref=branch))["notice"]

    assert "has moved" in notice_after('test -n "$API_KEY" && test ! -e theirs && touch two')
    [warning] = stack.events(session, "error_reported")
    assert warning["data"]["failure"]["code"] == "branch_not_merged"
    assert repository.git("ls-tree", "--name-only", branch).split() == ["README.md", "one", "theirs", "two"]
    assert notice_after(f"git merge origin/{branch} && touch three") is None


async def test_the_organizations_key_needs_manage_credentials_to_hand_over_or_pass_on(shop):
    await shop.gateway.ask(access.SetKey(person="admin", name="openai", value="first-key"))
    hand_over = set_secrets({"LLM_KEY": "openai"}, "ada", source="organization_key")
    assert "manage_credentials" in (await refusal_of(shop.gateway, hand_over)).detail
    await shop.gateway.ask(change("ada", approved_refs=["one"]))
    await shop.gateway.ask(hand_over.but(person="admin"))
    assert "manage_credentials" in (await refusal_of(shop.gateway, change("ada", approved_refs=["two"]))).detail
    await shop.gateway.ask(change("ada", approved_refs=[]))
    await shop.gateway.ask(access.SetKey(person="admin", name="openai", value="second-key"))
    assert (await given(shop, await start(shop)))["LLM_KEY"] == "second-key"


async def test_a_project_holds_a_thousand_short_secrets(shop):
    values = {f"SECRET_{number}": f"made-up-value-{number}" for number in range(999)} | SECRET
    await shop.gateway.ask(set_secrets(values))
    assert await given(shop, await start(shop)) == values


async def test_what_cannot_be_set_is_refused_whole_and_what_is_replaced_is_erased(shop, settings):
    await shop.gateway.ask(set_secrets({f"BIG_{number}": "x" * 60_000 for number in range(8)}))
    for request, code in [
        (set_secrets({"A": "made-up-value"}, source="setup_assistant"), "invalid_source"),
        (set_secrets({"A": "made-up-value", "LD_PRELOAD": "x"}), "invalid_secret"),
        (set_secrets({"A": " "}), "invalid_secret"),
        (set_secrets({"A": "x" * 60_000}), "secrets_too_large"),
        (set_secrets({"API_KEY": "plain"}, secret=False), "is_secret"),
        (change(boot={"prot": 3000}), "invalid_settings"),
        (change(agent="clod"), "unknown_agent"),
    ]:
        assert (await refusal_of(shop.gateway, request)).code == code
    await shop.gateway.ask(set_secrets(SECRET))
    assert rows(settings, "SELECT count(*) FROM stored_values") == [(9,)]
    await shop.gateway.ask(DeleteProject(person="ada", project="shop"))
    assert rows(settings, "SELECT count(*) FROM stored_values") == [(0,)]


async def test_a_secret_is_scrubbed_from_prompts_and_typed_answers(shop):
    await start(shop, session="s", text="Use made-up-value")
    question = Question(name="how", kind="text", text="How?")
    await (await Host(shop, "s").boot()).report(reports.TurnEnded, turn=1, questions=(question,))
    answers = (Answer(name="how", value="With made-up-value"),)
    await shop.gateway.ask(commands.AnswerQuestions(person="ada", session="s", pause=1, answers=answers))
    await shop.gateway.ask(commands.SendPrompt(person="ada", session="s", prompt="q", text="Again made-up-value"))
    log = (await shop.gateway.ask(commands.ReadLog(person="ada", session="s"))).lines
    assert "made-up-value" not in log
    assert all(f"{word} [redacted]" in log for word in ("Use", "With", "Again"))


async def test_secret_answers_never_grow_into_the_object_store(projects):
    def hold(secrets, count):
        values = {f"NAME_{number}": "x" * 60_000 for number in range(count)}
        return access.HoldSecrets(person="admin", session="s", prompt="p", secrets=secrets, values=values)

    with pytest.raises(Refusal, match="the limit is"):
        hold("a", 17)
    await projects.gateway.ask(hold("a", 5))
    assert (await refusal_of(projects.gateway, hold("b", 5))).code == "secrets_too_large"


async def test_rotation_keeps_everything_readable_on_every_replica_while_secrets_are_set(shop, run_service):
    await run_service("projects")
    view, old_key = await start(shop), secret_path(MASTER_KEY_FILE).read_text()
    await shop.gateway.ask(access.HoldSecrets(person="admin", session="s", prompt="p", secrets="a", values=SECRET))
    seal = (await shop.sandboxes.ask(access.GetSessionKeys(session="s"))).seal
    more = {f"NAME_{number}": f"made-up-{number}" for number in range(8)}
    requests = [
        each for name in more for each in (set_secrets({name: more[name]}), access.RotateMasterKey(person="admin"))
    ]
    await asyncio.gather(*map(shop.gateway.ask, requests))
    await run_service("projects")
    assert secret_path(MASTER_KEY_FILE).read_text() != old_key
    for _ in range(10):
        assert await given(shop, view) == SECRET | more
        assert (await shop.sandboxes.ask(access.GetSessionKeys(session="s"))).seal == seal
        held = access.GetHeldSecrets(session="s", secrets=(("a", "API_KEY"),))
        assert (await shop.sandboxes.ask(held)).values == SECRET


async def test_a_rotation_that_died_before_its_rename_is_finished_at_the_next_start(buses):
    master, ask_seal = secret_path(MASTER_KEY_FILE), access.GetSessionKeys(session="s")
    async with running("projects"):
        seal, old_key = (await buses.sandboxes.ask(ask_seal)).seal, master.read_text()
        await buses.gateway.ask(access.RotateMasterKey(person="admin"))
    new_key = master.rename(secret_path(NEXT_KEY_FILE)).read_text()
    master.write_text(old_key)
    async with running("projects"):
        assert (await buses.sandboxes.ask(ask_seal)).seal == seal
    assert master.read_text() == new_key
