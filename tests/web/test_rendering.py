import re
from datetime import UTC, datetime
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offshift_chassis import chain
from offshift_contracts import events, reports
from offshift_contracts.message import Stamp
from offshift_contracts.reports import ModelUsed, SandboxReady
from offshift_contracts.transcript import Output, Plan, PlanStep, Text, Thought, ToolCall, ToolResult
from offshift_contracts.values import Failure, NoteRow, Picture
from offshift_contracts.views import SessionView
from offshift_gateway.web.forms import Form
from offshift_gateway.web.markup import markdown
from offshift_gateway.web.rendering import render
from offshift_gateway.web.sessions.highlighting import Highlighter
from offshift_gateway.web.sessions.patches import files_of
from offshift_gateway.web.sessions.transcript import Transcript, entry_of, start_of_text
from tests.harness import git
from tests.web.visiting import MARKUP

USED = ModelUsed(sandbox="a", input_tokens=1, output_tokens=1)
EVENTS = [
    *(Text(text="a"), Text(text="b" * 11_000), Text(text="c", parent="1"), Thought(text="d")),
    *(Output(stream="stdout", text="e"), ToolCall(call="1", tool="t", title="t"), ToolResult(call="1", text="f")),
    *(USED, SandboxReady(sandbox="a")),
]


def log_of(given):
    return chain.link("/sessions", "a", 0, chain.GENESIS, Stamp(datetime.now(UTC), "admin", ""), given)[0]


def flat(entries):
    return {at: what for e in entries for at, what in [(e.record.position, e.text), *flat(e.inside).items()]}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.lists(st.sampled_from(EVENTS), max_size=6), st.booleans()), max_size=8))
def test_any_batches_and_any_drops_give_the_same_page(batches):
    lines = log_of([event for batch, _ in batches for event in batch])
    page, transcript, end = {}, Transcript(0), 0
    for batch, is_dropped in batches:
        transcript, end = Transcript(transcript.resume_after) if is_dropped else transcript, end + len(batch)
        page |= flat(transcript.add(lines[transcript.position : end]))
    assert page == flat(Transcript(0).add(lines))
    assert "".join(page[at] for at in sorted(page)) == "".join(getattr(e, "text", "") for b, _ in batches for e in b)


def test_a_text_is_followed_back_to_its_start():
    *earlier, last = log_of([Text(text="a"), Thought(text="b"), Text(text="c"), USED, Text(text="d"), Text(text="e")])
    assert start_of_text(earlier, entry_of(last)) == 2


def test_a_run_of_erased_records_is_one_entry():
    blanks = log_of([Text(text=""), ToolCall(call="", tool="", title=""), ToolResult(call="", text="")])
    erased = [line.replace(b'"salt":', b'"erased":9,"salt":') for line in blanks]
    assert [entry.kind for entry in Transcript(0).add(erased)] == ["erased"]


def test_a_patch_gives_each_file_once_under_its_own_name(make_repository):
    names = ["plain", "a b/c d", "x b/x", 'q"uote\\', "tab\tand\nline", "é😀", "-- dashes"]
    repository = make_repository({"moved é": "same\n" * 9, "link": "text\n", "gone": "1\n", "edited": "1\n2\n3\n"})
    directory = repository.clone
    (directory / "moved é").rename(directory / "here b-é")
    for name in ("link", "gone"):
        (directory / name).unlink()
    (directory / "link").symlink_to("plain")
    (directory / "edited").write_text("1\ndiff --git a/x b/x\n@@ -1 +1 @@\n3")
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(name.encode() + b"\0" * (name == "plain"))
    git(directory, "add", "--all")
    files = {file.path: file for file in files_of(git(directory, "diff", "--cached", "--find-renames"))}

    assert set(files) == {*names, "here b-é", "link", "gone", "edited"}
    remarks = [files[name].remarks for name in ("here b-é", "gone", "plain")]
    assert remarks == [["was moved é"], ["deleted"], ["new", "binary"]]
    numbered = [line[:3] for line in files["edited"].hunks[0].lines]
    assert numbered[:6] == [(" ", 1, 1), ("-", 2, None), ("-", 3, None), ("+", None, 2), ("+", None, 3), ("+", None, 4)]


@pytest.mark.parametrize("name", ["a.py", "a.html", "a.md", "a.robot", "a.sh-session", "Makefile", "unknown"])
def test_colours_change_no_text_and_nothing_is_unseen(name):
    lines = ['"""<script>', "", "  x = '&amp;' \u202e", "a\rb\r", "\t$ </span>"]
    shown = [unescape(re.sub(r"</?span[^>]*>", "", html)) for html in Highlighter()(name, lines)]
    assert shown == ['"""<script>', "", "  x = '&amp;' <U+202E>", "a<U+000D>b", "\t$ </span>"]


FAILURE, PICTURE = Failure(code=MARKUP, message=MARKUP), Picture(media_type="image/png", data="AAAA")
ROW = NoteRow(label=MARKUP, result=MARKUP, before=PICTURE, after=PICTURE)


@pytest.mark.parametrize(
    "event",
    [
        Thought(text=MARKUP),
        Plan(steps=(PlanStep(text=MARKUP, status="completed"), PlanStep(text=MARKUP, status="pending"))),
        ToolCall(call=f'">{MARKUP}', tool=MARKUP, title=MARKUP, input={MARKUP: [MARKUP]}),
        ToolResult(call=f'">{MARKUP}', text=MARKUP * 1000),
        events.NoteAttached(note="a", title=MARKUP, text=MARKUP, rows=(ROW,), link="/a"),
        events.PromptSettled(prompt="a", outcome="failed", failure=FAILURE.but(message=f"`{MARKUP}`"), caller="a"),
        events.SandboxReleased(sandbox="a", reason=MARKUP),
        reports.SandboxClosed(sandbox="a", turn=None, reason=MARKUP),
        reports.CheckedOut(sandbox="a", commit=None, ref=MARKUP),
        reports.HostRefused(sandbox="a", host=f'">{MARKUP}', reason="it is not an allowed host"),
        reports.ModelFailed(sandbox="a", message=MARKUP),
        reports.ErrorReported(sandbox="a", failure=FAILURE, fatal=False),
    ],
    ids=lambda event: event.message_name,
)
def test_markup_in_any_event_is_shown_as_text(event):
    values = {"view": SessionView.model_construct(project="a"), "rights": ["manage_project"], "allowed_hosts": []}
    html = str(
        render("session/entries.html", entries=Transcript(0).add(log_of([event])), here="", most=30_000, **values)
    )
    assert ("&lt;script&gt;" in html, "<script" in html, "<img src=x" in html) == (True, False, False)
    assert len(html) < 60_000


def test_markdown_links_only_to_the_web_and_to_mail():
    followed = ["https://a.example/b", "HTTP://a.example", "mailto:a@a.example"]
    others = ["cart.py", "/sign-in/oidc", "//a.example", "JavaScript:a", "data:image/png;base64,a", "ssh://a.example"]
    html = markdown(" ".join(f"[words]({address})" for address in followed + others))
    assert re.findall(r'href="(.*?)"', html) == followed
    assert html.count("words") == len(followed + others)


@pytest.mark.parametrize(("typed", "meant"), [("token\r\n", "token"), (" a b ", " a b "), ("a\r\nb\r\n", "a\nb\n")])
def test_a_pasted_secret_loses_its_line_end_unless_it_has_several_lines(typed, meant):
    assert Form(value=typed).secret("value") == meant


@pytest.mark.parametrize(("address", "is_linked"), [("https://git.example/a/pull/1", True), ("javascript:a", False)])
def test_the_pull_request_is_linked(stack, address, is_linked):
    view = SessionView.model_validate(stack.show(stack.start("/nowhere", "true")) | {"pull_request": address})
    html = render("session/panels.html", view=view, rights=[], here="", path="", has_app=False, advice="")
    assert (f'href="{address}"' in html) == is_linked
