from datetime import UTC, datetime, timedelta

import pytest

from offshift_contracts.hosts import HostView
from offshift_contracts.views import PromptView, SessionView
from offshift_sessions.findings import Delay, Facts, findings

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def found(status, reason="", prompts=1, **facts):
    unfinished = (PromptView.model_construct(outcome=None),) * prompts
    view = SessionView.model_construct(session="abc", status=status, reason=reason, prompts=unfinished, publishes=())
    return list(findings(Facts(view, **facts)))


@pytest.mark.parametrize(
    ("statuses", "code"),
    [
        ((), "no_host"),
        (("silent",), "no_host"),
        (("silent", "drained"), "hosts_drained"),
        (("draining",), "hosts_drained"),
        (("drained", "full"), "hosts_full"),
        (("full", "ready"), "unclaimed"),
    ],
)
def test_a_queued_session_is_told_what_the_hosts_lack(statuses, code):
    hosts = [HostView.model_construct(status=status, capacity=2) for status in statuses]
    assert [finding.code for finding in found("queued", hosts=hosts)] == [code]


def test_a_providers_words_stay_text():
    [finding] = found("retrying", "529 {overloaded}")
    assert (finding.code, finding.text) == ("model_retrying", "A model request failed: 529 {overloaded}")


def test_a_delayed_publish_says_why_and_until_when():
    delay = Delay("publisher", "publishes", "retrying", "GitHub's rate limit", NOW, NOW + timedelta(minutes=5))
    main, behind, silent, delayed = found("publishing", "pushing fix", 3, delays=[delay], silent_host="h1")
    assert (main.text, behind.text[-1], silent.code) == ("Pushing fix", "2", "host_silent")
    assert delayed.text == "The publisher service cannot yet publish the work: GitHub's rate limit"
    assert (delayed.code, delayed.advice) == ("publish_delayed", "It tries again at 2030-01-01 00:05:00 UTC.")
