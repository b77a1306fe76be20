import random
import string
from pathlib import Path

import pytest

from offshift_publisher.shapes import credentials_in

ALPHANUMERIC = string.ascii_letters + string.digits


def made_up(length, alphabet=ALPHANUMERIC):
    return "".join(random.Random(length).choices(alphabet, k=length))


def private_key(line_end):
    return line_end.join(["-----BEGIN RSA PRIVATE KEY-----", made_up(64), made_up(63), "-----END RSA PRIVATE KEY-----"])


def kinds_in(text):
    return [kind for kind, _ in credentials_in(text.encode(), len(text))]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"ghp_{made_up(36)}", "a GitHub token"),
        (f"ghs_4711_{made_up(37)}.{made_up(350)}.{made_up(86)}", "a GitHub token"),
        (f"AKIA{made_up(16, string.ascii_uppercase)}", "an AWS access key"),
        (f"sk-ant-api03-{made_up(95)}", "an Anthropic key"),
        (f"sk_live_{made_up(24)}", "a Stripe key"),
        (f"offshift_{made_up(43)}", "an offshift token"),
        (private_key("\r\n"), "a private key"),
        (private_key("\\n"), "a private key"),
    ],
    ids=range(8),
)
def test_a_credential_is_known_by_its_shape(text, kind):
    assert kinds_in(f'token = "{text}"\n') == [kind]


def test_placeholders_and_ordinary_code_pass():
    placeholders = [
        "ghp_" + "x" * 36,
        "AKIAIOSFODNN7EXAMPLE",
        "offshift_" + "a_long_name_in_snake_case_with_forty_three1",
    ]
    assert kinds_in(" ".join([*placeholders, f"{made_up(9)}AKIA{made_up(16, string.ascii_uppercase)}/"])) == []
    assert kinds_in("".join(path.read_text() for path in Path(__file__).parents[2].glob("services/**/*.py"))) == []


def test_only_a_credential_that_the_change_adds_stops_it(stack, make_repository):
    repository = make_repository({"fixture": f"ghp_{made_up(36)}\n{private_key(chr(10))}\n"})
    kept = stack.start(repository, "echo more >> fixture; cp fixture copy")
    added = stack.start(repository, "head -1 fixture | tr A-Z B-ZA >> fixture")
    assert stack.wait(kept)["outcome"] == "completed"
    assert "what looks like a GitHub token" in stack.wait(added)["error"]
