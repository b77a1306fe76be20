"""Settings, keys and secrets as people save them."""

import pytest

from offshift_chassis.home import kept_secret, secret_path, state_directory
from offshift_chassis.settings import Settings
from offshift_chassis.settings_file import SettingsFileError, read_settings_file
from offshift_cli.client.keyboard import as_value
from offshift_cli.main import CommandError
from offshift_cli.stack.serving import refuse_unknown_settings, unread_variables


def save_settings(text):
    state_directory().mkdir(exist_ok=True)
    (state_directory() / "offshift.toml").write_bytes(text.encode())


def test_settings_are_read_however_they_are_spelt_and_an_empty_one_keeps_its_default():
    save_settings('\ufeffOFFSHIFT_HOST_NAME = "a"\r\nmetrics-port = "9000"\rmetrics_host = ""')
    settings = Settings()
    assert (settings.host_name, settings.metrics_port, settings.metrics_host) == ("a", 9000, "127.0.0.1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("port = 1\nPORT = 2", "port is set twice"), ("a = " + "[" * 5000, "deeply")],
    ids=["twice", "deep"],
)
def test_settings_that_cannot_be_read_name_the_cause(text, cause):
    save_settings(text)
    with pytest.raises(SettingsFileError, match=cause):
        read_settings_file()


def test_a_misspelt_setting_is_refused_and_one_of_another_service_is_not():
    save_settings("disk_reserve_bytes = 1\nidle_seconds = 5")
    refuse_unknown_settings()
    save_settings("idle_second = 5")
    with pytest.raises(CommandError, match=r"no setting 'idle_second'; did you mean idle_seconds\?"):
        refuse_unknown_settings()


def test_a_misspelt_variable_is_named_and_one_that_is_read_is_not(monkeypatch):
    before = set(unread_variables())
    for name in ("IDLE_SECOND", "IDLE_SECONDS", "URL", "SLACK_BOT_TOKEN"):
        monkeypatch.setenv(f"OFFSHIFT_{name}", "5")
    assert set(unread_variables()) - before == {"OFFSHIFT_IDLE_SECOND (did you mean OFFSHIFT_IDLE_SECONDS?)"}


def test_a_copied_key_is_the_same_key_and_an_empty_one_is_none():
    key = kept_secret("key", lambda: "made-up")
    secret_path("key").write_bytes(f"\ufeff{key}\r\n".encode())
    assert kept_secret("key", str) == "made-up"
    secret_path("key").write_text("\n")
    with pytest.raises(OSError, match="key is empty"):
        kept_secret("key", str)


@pytest.mark.parametrize(
    ("piped", "value"),
    [
        ("token", "token"),
        ("\ufefftoken\r", "token"),
        ("token\r\n  \r\n", "token"),
        (" pass word \n", " pass word "),
        ("BEGIN\r\nEND\r\n\r\n", "BEGIN\nEND\n"),
        ("BEGIN\nEND", "BEGIN\nEND"),
    ],
)
def test_a_piped_secret_loses_only_what_the_editor_added(piped, value):
    assert as_value(piped) == value
