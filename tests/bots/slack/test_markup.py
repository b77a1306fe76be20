import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offshift_slack.markup import as_typed, to_mrkdwn


@pytest.mark.parametrize(
    ("markdown", "mrkdwn"),
    [
        ("## The **plan**\n**Go** on", "*The plan*\n*Go* on"),
        ("See [it](https://a.test/x?a=1&b=2).", "See <https://a.test/x?a=1&amp;b=2|it>."),
        ("At https://a.test/pull/1.", "At <https://a.test/pull/1>."),
        ("<https://a.test>", "&lt;<https://a.test>&gt;"),
        ("```python\n# no **heading**\n```", "```\n# no **heading**\n```"),
        ("`<!here>` [x](!channel)", "`&lt;!here&gt;` [x](!channel)"),
    ],
)
def test_markdown_as_slack_shows_it(markdown, mrkdwn):
    assert to_mrkdwn(markdown) == mrkdwn


@settings(derandomize=True, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*"<>|[]()`*@!# \n&", "https://a", "!channel", "```", "@U1"])).map("".join))
def test_the_only_control_sequences_are_web_links(markdown):
    assert not re.search("[<>]", re.sub(r"<https://[^<>]*>", "", to_mrkdwn(markdown)))


@pytest.mark.parametrize(
    ("delivered", "typed"),
    [
        ("edit <http://setup.py|setup.py> &amp;&amp; a &lt;b&gt; &amp;lt;", "edit setup.py && a <b> &lt;"),
        ("<https://a.test/?a=1&amp;b=2> <https://a.test|docs>", "https://a.test/?a=1&b=2 [docs](https://a.test)"),
        ("<#C1|general> <@U1> <!here> <mailto:a@b.test|a@b.test>", "#general @U1 @here a@b.test"),
    ],
)
def test_what_a_person_typed(delivered, typed):
    assert as_typed(delivered) == typed
