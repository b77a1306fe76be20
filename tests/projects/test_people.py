from offshift_contracts import access, commands, people
from offshift_contracts.boots import GetProjectAccess
from offshift_contracts.projects import ChangeProject, DeleteProject, SetValues
from tests.projects.asking import add_project, add_user, refusal_of, rows


async def test_a_revoked_token_is_refused_at_once_by_every_replica(projects, run_service, settings):
    await run_service("projects")
    await add_user(projects, "ada")
    for number in range(4):
        token = {"person": "ada", "user": "ada", "token": f"t{number}"}
        value = people.new_token()
        await projects.gateway.ask(people.IssueToken(**token, value=value))
        asked = access.Authenticate(token=value)
        assert {(await projects.gateway.ask(asked)).id for _ in range(6)} == {"ada"}
        await projects.gateway.ask(people.RevokeToken(**token))
        assert {(await refusal_of(projects.gateway, asked)).status for _ in range(6)} == {401}
        assert value not in repr(rows(settings, "SELECT state FROM events"))


async def test_a_bot_vouches_only_for_its_own_platform(projects, connect, run_service):
    await run_service("sessions")
    slack, fourth = (await connect("slack")).bus, (await connect("fourth")).bus
    await add_project(projects, "shop")
    await add_user(projects, "ada", shop="developer")
    await projects.gateway.ask(people.LinkIdentity(person="admin", user="ada", platform="slack", account="U1"))
    assert (await slack.ask(people.Identify(account="u1"))).id == "ada"
    assert "offshift user link NAME fourth U1" in (await refusal_of(fourth, people.Identify(account="U1"))).detail

    start = commands.StartSession(person="ada", session="s", prompt="p", text="true", target="shop")
    assert (await refusal_of(fourth, start)).status == 403
    assert (await refusal_of(slack, start.but(person="admin"))).status == 403
    assert (await slack.ask(start)).project == "shop"
    assert (await refusal_of(fourth, access.Authorize(person="admin", action="operate", via="gateway"))).status == 403

    taken = people.LinkIdentity(person="admin", user="admin", platform="slack", account="u1")
    assert (await refusal_of(projects.gateway, taken)).code == "identity_taken"
    assert "linked by its id" in (await refusal_of(projects.gateway, taken.but(platform="github"))).detail
    await projects.gateway.ask(people.RemoveUser(person="admin", user="ada"))
    assert (await refusal_of(slack, people.Identify(account="U1"))).code == "unknown_identity"


async def test_a_repeated_request_neither_fails_nor_undoes_what_came_after(projects):
    add = people.AddUser(person="admin", user="ada")
    for request in (add, add, people.RemoveUser(person="admin", user="ada"), add):
        await projects.gateway.ask(request)
    assert [view.user for view in (await projects.gateway.ask(people.ListUsers(person="admin"))).users] == ["admin"]
    assert (await refusal_of(projects.gateway, add.but(request="another"))).code == "user_exists"
    assert (await refusal_of(projects.gateway, people.RemoveUser(person="admin", user="admin"))).code == "first_admin"


async def test_only_an_admin_names_a_path_or_an_unregistered_repository(projects):
    await add_project(projects, "shop", repository="https://git.example/acme/shop.git")
    await add_project(projects, "blog", repository="https://git.example/acme/blog.git")
    await add_project(projects, "local", repository="/srv/local")
    await add_user(projects, "ada", shop="maintainer", local="maintainer")
    for target in ("shop", "git@git.example:Acme/shop", "https://GIT.example/acme/shop/"):
        spec = (await projects.sessions.ask(access.Admit(person="ada", target=target))).spec
        assert (spec.project, spec.repository) == ("shop", "https://git.example/acme/shop.git")
    for target in ("/srv/local", "file:///etc", "https://git.example/acme/blog.git", "https://git.example:1/acme/shop"):
        assert (await refusal_of(projects.sessions, access.Admit(person="ada", target=target))).status == 403
        change = ChangeProject(person="ada", project="shop", settings={"repository": target})
        assert (await refusal_of(projects.gateway, change)).status == 403


async def test_a_new_project_of_an_old_name_has_nothing_of_the_old(projects, run_service):
    await run_service("sessions")
    await add_project(projects, "shop")
    await projects.gateway.ask(commands.StartSession(person="admin", session="s", prompt="p", text="x", target="shop"))
    await projects.gateway.ask(DeleteProject(person="admin", project="shop"))
    await add_project(projects, "shop")
    await projects.gateway.ask(SetValues(person="admin", project="shop", secret=True, values={"A": "made-up-value"}))
    await add_user(projects, "ada", shop="maintainer")
    assert (await refusal_of(projects.gateway, commands.GetSession(person="ada", session="s"))).status == 404
    assert (await projects.gateway.ask(commands.ListSessions(person="ada"))).sessions == ()
    asked = GetProjectAccess(session="s", project="shop", person="admin", secrets=True)
    assert (await projects.sandboxes.ask(asked)).secrets == {}
