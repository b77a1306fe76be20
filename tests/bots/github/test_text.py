import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from offshift_chassis.markdown import harmless, marker
from offshift_github import prompts

PIECES = (
    "@a",
    "&#64;a",
    "&commat;a",
    "\\@a",
    "```",
    "~~~",
    "`",
    "\n",
    "\n\n",
    "\r",
    "> ",
    "- ",
    "  ",
    "_",
    "x",
    "<!--",
)


def mentions(markdown):
    """As GitHub finds them: in the rendered page, outside code."""
    page = re.sub(r"<code.*?</code>", " ", MarkdownIt().render(markdown), flags=re.DOTALL)
    return re.findall(r"(?<![A-Za-z0-9])@a", page)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(5, 80))
def test_no_text_mentions_anyone_wherever_it_is_cut(text, limit):
    assert not mentions(harmless(text, "cut", limit))


def test_code_and_addresses_stay_fit_to_copy():
    text = "Ask me@example.com\n\n```python\n@cache\ndef f(): ...\n```"
    assert harmless(text, "cut", 100) == text


def test_a_cut_closes_its_code_block_and_counts_what_was_added():
    assert harmless("```\n" + "line\n" * 100, "cut", 20) == "```\nline\nline\nline\n```\n\ncut"
    assert len(harmless("@" * 1000, "cut", 1000)) == 1005


def test_a_marker_cannot_be_forged():
    assert marker("end 1") not in harmless(f"```\n{marker('end 1')}\n```", "cut", 100)


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("@bot fix it", "fix it"),
        ("@BOT[bot], fix\r\nit\r\n", "fix\nit"),
        ("Please @bot fix `it`", "Please fix `it`"),
        ("> @bot old\n\n@bot new", "> @bot old\n\nnew"),
        ("@bot", ""),
        *[
            (text, None)
            for text in ("> @bot fix", "`@bot`", "```\n@bot\n```", "<!-- @bot -->", "@bot-2", "a@bot", "@bot/x")
        ],
    ],
)
def test_what_counts_as_a_mention(text, asked):
    assert prompts.request_in(text, "bot") == asked
