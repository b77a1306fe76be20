import io
import subprocess
import sys
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from offshift_cli.client.progress import Progress
from offshift_cli.client.terminal import Screen, harmless
from offshift_contracts import reports, transcript


def shown(*events):
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with Screen(stream) as screen:
        progress = Progress(screen)
        for event in events:
            progress.show(event.message_name, event.model_dump(mode="json"))
    return stream.buffer.getvalue().decode().splitlines()


def test_pieces_of_text_are_joined_and_other_events_start_a_line():
    assert shown(
        reports.BootStepStarted(sandbox="s", step="setup"),
        transcript.Text(text="Look"),
        transcript.Text(text="ing."),
        transcript.ToolCall(call="1", tool="Bash", title="make\ntest"),
        transcript.ToolResult(call="1", text="no rule", failed=True),
        transcript.Thought(text="unshown"),
        reports.HostRefused(sandbox="s", host="example.com", reason="not allowed"),
        reports.ModelFailed(sandbox="s", message="429"),
    ) == [
        "* setup",
        "Looking.",
        "> Bash: make test",
        "  failed: no rule",
        "! refused example.com: not allowed",
        "! a model request failed, and may be retried: 429",
    ]


def test_whole_control_sequences_go_and_the_words_stay():
    assert harmless("\x1b[1;31mred\x1b[0m\x1b]0;title\x07\tü\r\n50%\r100%\u202e") == "red\tü\n50%\n100%"


@settings(derandomize=True, database=None)
@given(st.text(st.sampled_from("\x1b[]0;m\x07\\\r\n\x9b\x08a") | st.characters()))
def test_no_control_character_is_left(text):
    assert {character for character in harmless(text) if unicodedata.category(character) == "Cc"} <= {"\n", "\t"}


def test_the_client_commands_import_no_heavy_library():
    modules = ", ".join(f"offshift_cli.client.{name}" for name in ("prompting", "reading", "operating"))
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True)
    assert not {"pydantic", "httpx", "rich", "asyncio", "aiohttp"} & set(loaded.split())
