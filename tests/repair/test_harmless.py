import pytest

from offshift_contracts.problems import Refusal
from offshift_projects.boots.harmless import check_harmless


@pytest.mark.parametrize(
    "assignment",
    [
        "NODE_ENV=development",
        "DATABASE_URL=postgresql://app:app@localhost:5432/app",
        "DATABASE_URL=sqlite:///db.sqlite3",
        "DB_HOST=127.0.0.1",
        "DJANGO_SETTINGS_MODULE=shop.settings",
        "MAIL_FROM=shop@example.com",
    ],
)
def test_the_assistant_may_set_an_apps_ordinary_values(assignment):
    assert check_harmless(*assignment.split("=", 1)) is None


@pytest.mark.parametrize(
    "assignment",
    [
        "PIP_INDEX_URL=http://localhost:1/simple",
        "npm_config_registry=x",
        "RUBYOPT=-rother",
        "NODE_OPTIONS=--require other",
        "JAVA_TOOL_OPTIONS=-javaagent:other",
        "API=https://example.com/v1",
        "API=https://localhost.example.com",
        "API=https://localhost:x@example.com",
        "SMTP_HOST=mail.example.com",
        "SMTP_HOST=203.0.113.7",
        "GREETING=$(id)",
    ],
)
def test_what_chooses_code_or_another_machine_needs_a_person(assignment):
    with pytest.raises(Refusal, match="request_secret"):
        check_harmless(*assignment.split("=", 1))
