import pytest

from offshift_contracts import access

VALUE = "made-up-secret"


@pytest.mark.parametrize(
    "message",
    [
        access.Authenticate(token=VALUE),
        access.SetKey(person="a", name="openai", value=VALUE),
        access.GitCredential(token=VALUE, ssh_key=VALUE),
        access.SessionKeys(seal=VALUE, model=access.ModelAccess(provider="openai", base_url="", key=VALUE)),
        access.HoldSecrets(person="a", session="b", prompt="c", secrets="d", values={"NAME": VALUE}),
        access.HeldSecrets(values={"NAME": VALUE}),
    ],
    ids=lambda message: message.message_name,
)
def test_a_secret_travels_but_is_never_printed(message):
    assert VALUE in message.model_dump_json()
    assert VALUE not in f"{message} {message!r}"
