"""What is particular to the GitHub bot. `test_every_bot.py` has the rest."""

from offshift_cli.demo.script import Run, Say
from offshift_contracts.ids import new_id
from tests.bots.github.state import APP, BOT, IDS, Comment, new_number
from tests.bots.stand_in import Outage, RateLimit
from tests.bots.world import sessions_with
from tests.harness import wait_until

BROKEN = {".offshift/setup.sh": "exit 3\n"}


def prompts_of(stack, session):
    return [event["data"]["text"] for event in stack.events(session, "prompt_queued")]


def reactions(holder):
    return [reaction["content"] for reaction in holder.reactions]


def test_a_label_gives_a_pull_request_whose_reviews_are_follow_ups(driver, bot_stack, host, model):
    hosted = host()
    marker = model.script(Run("echo a > a.txt"), Say("Added, @octocat."))
    issue = hosted.add_issue(f"Add a file {marker}", "It is missing.<!-- unseen -->")
    issue.comments += [Comment("someone", f"Remark {number}") for number in range(7)]
    driver.deliver(driver.label(issue, "bug"))
    driver.deliver(driver.label(issue, "Offshift"))
    answer, [pull] = driver.reply_with(issue, "Done."), hosted.pulls
    assert pull.url in answer and "Added" in answer and "@octocat" not in answer
    assert (pull.title, reactions(issue)) == (issue.title, ["rocket"])
    [session] = sessions_with(bot_stack, marker)
    assert f"`offshift show {session}`" in answer and f"`offshift show {session}`" in pull.body
    [first] = prompts_of(bot_stack, session)
    assert "It is missing." in first and "Remark 6" in first and "unseen" not in first

    driver.deliver(driver.comment(pull, "Nice, @someone"))
    marker = model.script(Run("echo b > a.txt"), Say("Reworked."))
    for signed in (
        *driver.review(pull, "Fine by me", state="APPROVED"),
        *driver.review(pull, "", f"Use b {marker}", "And say why", state="CHANGES_REQUESTED"),
    ):
        driver.deliver(signed)
    driver.reply_with(pull, "Reworked.")
    _, second = prompts_of(bot_stack, session)
    assert "Use b" in second and "And say why" in second and "a.txt, line 1" in second
    assert (hosted.pulls, hosted.git.read(pull.head, "a.txt")) == ([pull], "b\n")


def test_a_mention_in_a_review_thread_works_on_that_branch_and_is_answered_there(driver, bot_stack, host, model):
    hosted = host()
    pull = hosted.add_pull({"a.txt": "a\n"})
    for signed in driver.review(pull, "", "This is wrong"):
        driver.deliver(signed)
    first, marker = pull.comments[0], model.script(Run("echo b >> a.txt"), Say("Mended."))
    for signed in driver.review(pull, "", f"@{APP} mend it {marker}", reply_to=first.id):
        driver.deliver(signed)
    driver.reply_with(pull, "Mended.")
    assert [comment.reply_to for comment in pull.comments if comment.author == BOT] == [first.id] * 2
    assert (hosted.pulls, hosted.git.read("feature", "a.txt")) == ([pull], "a\nb\n")
    [prompt] = prompts_of(bot_stack, *sessions_with(bot_stack, marker))
    assert "This is wrong" in prompt and "a.txt, line 1" in prompt


def test_a_forks_code_gets_no_secrets_and_nothing_is_pushed(driver, bot_stack, host, model):
    hosted = host(settings={"approved_refs": ["refs/pull/1/head"]})
    bot_stack.cli("secret", "set", hosted.name, "DEPLOY_KEY", input="a-made-up-secret", check=True)
    pull = hosted.add_pull({"a.txt": "theirs\n"}, is_fork=True)
    marker = model.script(Run('echo "key: ${DEPLOY_KEY:-none}" >> a.txt'), Say("Looked."))
    driver.deliver(driver.say(pull, f"Look {marker}"))
    assert "comes from a fork" in driver.reply_with(pull, "Looked.")
    [session] = sessions_with(bot_stack, marker)
    assert " theirs\n+key: none" in bot_stack.cli("diff", session, check=True).stdout
    assert hosted.git.branches() == ["main"]


def test_a_missed_delivery_is_fetched_and_a_failed_boot_does_not_look_like_thinking(driver, bot_stack, github, host):
    hosted, word = host(BROKEN), new_id()
    issue = hosted.add_issue(f"Broken {word}", f"@{APP} see to it")
    faults = github.script(RateLimit(1), when=[f"{hosted.name}/collaborators"])
    missed, later = driver.open(issue), driver.comment(issue, "No mention")
    unlisted = driver.listed(later, 502)
    not_found = github.script(*[Outage(404)] * 1000, when=[f"deliveries/{unlisted['id']}"])
    github.deliveries += [unlisted, driver.listed(missed, 502), *(driver.listed(later, 200) for _ in range(6))]
    driver.reply_with(issue, "Failed: ")
    not_found.clear()
    assert "ended (failed)" in driver.progress(issue) and "To stop it" not in driver.progress(issue)
    assert (reactions(issue), len(sessions_with(bot_stack, word)), faults) == (["confused"], 1, [])


def test_without_write_access_nothing_starts_and_in_public_nothing_is_said(driver, bot_stack, host):
    word, public, private = new_id(), host(is_private=False).add_issue(), host().add_issue()
    for issue in (public, private):
        driver.deliver(driver.say(issue, f"Do it {word}", "passer-by"))
    driver.reply_with(private, "passer-by has no write access")
    driver.deliver(driver.say(public, "Hello", "stranger"))
    driver.reply_with(public, "offshift user link")
    assert (len(driver.replies(public)), sessions_with(bot_stack, word)) == (1, [])


def test_the_shell_agent_runs_what_was_typed_and_never_the_issue(driver, host):
    hosted = host(settings={"agent": "shell"})
    issue = hosted.add_issue("touch title.txt", "touch body.txt")
    driver.deliver(driver.label(issue, "offshift"))
    driver.reply_with(issue, "write the script")
    driver.deliver(driver.say(issue, "touch typed.txt"))
    driver.reply_with(issue, "Done.")
    assert hosted.git.files(hosted.pulls[0].head) == ["README.md", "typed.txt"]


def test_a_token_that_ran_out_is_replaced(driver, github, host):
    issue = (hosted := host()).add_issue()
    driver.deliver(driver.say(issue, "Hello", "stranger"))
    driver.reply_with(issue, "offshift user link")
    for token, grant in list(github.grants.items()):
        if grant.repository == hosted.name:
            github.issue_token(token, 0)
    driver.deliver(driver.say(issue, "Hello again", "stranger"))
    wait_until(lambda: len(driver.replies(issue)) == 2)


def test_a_link_follows_the_account_and_not_its_login(driver, monkeypatch):
    renamed, taken_over = driver.new_thread("broken"), driver.new_thread("broken")
    monkeypatch.setitem(IDS, "stranger", IDS["member"])
    monkeypatch.setitem(IDS, "member", new_number())
    driver.deliver(driver.say(renamed, "Mend it", "stranger"))
    driver.deliver(driver.say(taken_over, "Mend it", "member"))
    driver.reply_with(renamed, "no libfoo here")
    driver.reply_with(taken_over, f"offshift user link NAME github {IDS['member']}")


def test_a_request_that_cannot_be_read_is_told_so_unless_the_next_attempt_works(driver, github, bot_stack, host):
    word, threads = new_id(), [driver.new_thread("broken") for _ in range(3)]
    pull = host().add_pull({"a.txt": "a\n"})
    github.script(*[Outage(404)] * 3, when=[f"{pull.repository.name}/pulls/1 "])
    driver.deliver(driver.say(pull, f"Mend it {word}"))
    for thread, faults in zip(threads, ([Outage(422)] * 3, [Outage(403)] * 3, [Outage(404)]), strict=True):
        github.script(*faults, when=[f"GET /api/v3/repos/acme/broken/issues/{thread.number}/comments"])
        driver.deliver(driver.say(thread, f"Mend it {word}"))
    assert "404" in driver.reply_with(pull, "could not be read")
    assert "422" in driver.reply_with(threads[0], "could not be read")
    assert "403" in driver.reply_with(threads[1], "could not be read")
    driver.reply_with(threads[2], "no libfoo here")
    assert len(sessions_with(bot_stack, word)) == 1
