from offshift_sessions.core.state import TITLE_CHARACTERS, title_of


def test_a_title_shows_when_its_line_was_cut():
    full = "x" * TITLE_CHARACTERS
    assert title_of(f"{full}\r\nmore") == full
    assert title_of(f"{full} more") == f"{full[:-1]}…"
