"""A boot says which of the secrets that it needs it lacks, and how to get them."""

from tests.projects.team import add_project, done

FILES = {".offshift/offshift.toml": 'secrets = ["STRIPE_KEY", "MAIL_KEY"]\n'}
LACKS = "the boot needs secrets that it lacks: "


def test_a_boot_names_the_secrets_that_it_lacks_and_goes_on(stack, make_repository):
    def warnings(target, **body):
        view = stack.wait(stack.start(target, "true", **body))
        assert view["outcome"] == "completed"
        failures = [record["data"]["failure"] for record in stack.events(view["session"], "error_reported")]
        assert {failure["code"] for failure in failures} <= {"secret_missing"}
        return [failure["message"] for failure in failures]

    repository = make_repository(FILES)
    [warning] = warnings(str(repository))
    assert warning.startswith(f"{LACKS}STRIPE_KEY, MAIL_KEY.") and "offshift project add" in warning

    project = add_project(stack, repository, {"STRIPE_KEY": "made-up-stripe-key"})
    [warning] = warnings(project)
    assert warning.startswith(f"{LACKS}MAIL_KEY.") and f"`offshift secret set {project} MAIL_KEY`" in warning

    done(stack.api.patch(f"/api/v1/projects/{project}/secrets", json={"values": {"MAIL_KEY": "made-up-mail-key"}}))
    assert warnings(project) == []
    [warning] = warnings(project, secrets=False)
    assert warning.startswith(f"{LACKS}STRIPE_KEY, MAIL_KEY.") and "runs without the project's secrets" in warning
