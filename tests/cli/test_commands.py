import json
import signal
import socket
import subprocess
import threading
from urllib.parse import urlsplit

from offshift_contracts.limits import PROMPT_BYTES
from tests.harness import git


def run(stack, target, prompt, *options, **how):
    return stack.cli("run", target, prompt, "--agent", "shell", *options, **how)


def read_until(stream, words):
    lines = []
    while not (lines and words in lines[-1]):
        lines.append(stream.readline())
        assert lines[-1], lines
    return lines


def test_run_in_a_checkout_shows_the_work_and_makes_a_branch_as_its_owner(stack, make_repository):
    repository = make_repository({"src/a.txt": "a\n", ".offshift/setup.sh": "#!/bin/sh\necho setting up\n"})
    git(repository.clone, "config", "user.name", "Owner")
    git(repository.clone, "config", "user.email", "owner@example.com")
    (repository.clone / "src/a.txt").write_text("uncommitted\n")
    script = r"printf '\033[2Jworking\033]0;title\a\n'; echo b >> src/a.txt"
    done = run(stack, ".", script, cwd=repository.clone / "src", check=True)

    assert f"main at {repository.head()[:12]}" in done.stderr and "Uncommitted changes" in done.stderr
    lines = done.stdout.splitlines()
    assert lines.index("setting up") < lines.index("working") and "\x1b" not in done.stdout
    assert any("src/a.txt | 1 +" in line for line in lines)
    branch = lines[-1].removeprefix("Completed: branch ")
    assert git(repository.clone, "show", f"{branch}:src/a.txt") == "a\nb"
    assert git(repository.clone, "log", "-1", "--format=%an %ae", branch) == "Owner owner@example.com"


def test_a_session_is_read_followed_up_and_published_later(stack, make_repository):
    repository = make_repository()
    first = json.loads(run(stack, repository, "echo one > file", "--no-publish", "--json", check=True).stdout)
    session = first["session"]
    assert (first["outcome"], first["branch"], first["pull_request"]) == ("completed", None, None)
    assert f"offshift publish {session}" in stack.cli("send", session, "echo two >> file", check=True).stdout

    patch = stack.cli("diff", session, check=True).stdout
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=repository.clone, check=True)
    assert (repository.clone / "file").read_text() == "one\ntwo\n"

    branch = json.loads(stack.cli("publish", session, "--json", check=True).stdout)["branch"]
    assert repository.read(branch, "file") == "one\ntwo\n"
    assert json.loads(stack.cli("show", session, "--json").stdout) == stack.show(session)
    for command in ("show", "wait", "watch"):
        assert branch in stack.cli(command, session, check=True).stdout
    assert session in stack.cli("list").stdout
    printed = stack.cli("events", session, "--after", 2).stdout
    assert [json.loads(line) for line in printed.splitlines()] == stack.events(session)[2:]
    with stack.popen("events", session, "--after", 2, "--follow") as follower:
        assert [follower.stdout.readline() for _ in printed.splitlines()] == printed.splitlines(keepends=True)
        follower.kill()


def test_the_outcome_is_that_of_the_prompt_that_was_waited_for(stack, make_repository):
    session = stack.start(make_repository(), "sleep 600")
    with stack.popen("send", session, "echo broken >&2; exit 3", "--json") as sending:
        stack.until(session, lambda view: len(view["prompts"]) == 2)
        withdrawn = stack.cli("send", session, "true", "--detach", check=True).stdout.strip()
        assert "cancelled" in stack.cli("stop", session, "--prompt", withdrawn, check=True).stdout
        assert json.loads(stack.cli("stop", session, "--json", check=True).stdout)["prompts"][0]["stage"] != "queued"
        result = json.loads(sending.stdout.read())
    assert (sending.returncode, result["outcome"]) == (1, "failed") and "broken" in result["error"]
    assert [prompt["outcome"] for prompt in result["prompts"]] == ["cancelled", "failed", "cancelled"]
    assert stack.cli("wait", session).returncode == 1
    assert stack.cli("stop", session, check=True).stdout == "Nothing to stop.\n"


def test_the_longest_prompt_runs_as_windows_saves_it(stack, make_repository):
    end = b"\r\necho reached > file\r\n"
    script = b"\xef\xbb\xbf" + b"#" * (PROMPT_BYTES - len(end)) + end
    repository = make_repository()
    result = json.loads(run(stack, repository, "-", "--json", input=script, check=True).stdout)
    assert repository.read(result["branch"], "file") == "reached\n"


def test_wrong_use_and_refusals_say_why(stack, make_repository):
    start = ["run", make_repository()]
    cases = [
        ([*start], b"", 2, "PROMPT"),
        ([*start, "", "--agent", "shell"], b"", 2, "empty"),
        ([*start, "-", "--agent", "shell"], b"\xff", 2, "UTF-8"),
        ([*start, "\udcff", "--agent", "shell"], b"", 2, "UTF-8"),
        ([*start, "-", "--agent", "shell"], b"#" * (PROMPT_BYTES + 1), 2, "limit"),
        ([*start, "true", "--agent", "nobody"], b"", 2, "no agent nobody"),
        (["run", "/no/where", "true", "--agent", "shell"], b"", 1, "/no/where"),
        (["show", "nosuch"], b"", 1, "no such session"),
        (["show", "Not An Id"], b"", 2, "session"),
    ]
    for arguments, piped, status, words in cases:
        done = stack.cli(*arguments, input=piped)
        assert done.returncode == status and words.encode() in done.stderr, done
        assert b"Traceback" not in done.stderr


def test_the_local_token_never_goes_to_another_server_and_reading_starts_no_stack(stack, make_stack):
    elsewhere = make_stack(up=False)
    assert "offshift up" in elsewhere.cli("list").stderr
    assert stack.cli("list", env={"OFFSHIFT_URL": stack.url}).returncode == 2
    assert elsewhere.cli("list", env={"OFFSHIFT_URL": stack.url, "OFFSHIFT_TOKEN": "wrong"}).returncode == 1
    assert elsewhere.cli("list", env={"OFFSHIFT_URL": f"{stack.url}/", "OFFSHIFT_TOKEN": stack.token}).returncode == 0


def test_a_request_whose_reply_is_lost_takes_effect_once(stack, make_repository):
    repository, gateway = make_repository(), urlsplit(stack.url)

    def relay_and_lose_the_first_reply(listener):
        for is_lost in (True, False):
            with listener.accept()[0] as client, socket.create_connection((gateway.hostname, gateway.port)) as server:
                request = b""
                while not request.endswith(b"}"):
                    request += client.recv(65536)
                server.sendall(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                with server.makefile("rb") as replies:
                    reply = replies.read()
                client.sendall(b"" if is_lost else reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay_and_lose_the_first_reply, args=(listener,), daemon=True).start()
        remote = {"OFFSHIFT_URL": f"http://127.0.0.1:{listener.getsockname()[1]}", "OFFSHIFT_TOKEN": stack.token}
        session = run(stack, repository, "true", "--detach", env=remote, check=True).stdout.strip()
    listed = json.loads(stack.cli("list", "--json").stdout)["sessions"]
    assert [row["session"] for row in listed if row["repository"] == repository.url] == [session]


def test_ctrl_c_says_how_to_reattach_and_leaves_the_session_running(stack, make_repository):
    with stack.popen("run", make_repository(), "echo begun; sleep 600", "--agent", "shell") as running:
        read_until(running.stdout, "begun")
        running.send_signal(signal.SIGINT)
        advice = running.stderr.read()
    assert running.returncode == 130
    reattach, stop = (line.split("offshift ")[1].split() for line in advice.splitlines()[-2:])
    assert stack.show(reattach[1])["status"] == "working"
    with stack.popen(*reattach) as watching:
        read_until(watching.stdout, "echo begun")
        stack.cli(*stop, check=True)
        assert "begun\n* stopping\nCancelled" in watching.stdout.read()
    assert watching.returncode == 1


def test_waiting_outlasts_the_services_and_shows_each_line_once(make_stack, make_repository):
    stack = make_stack()
    script = "for n in $(seq 200); do echo line $n; sleep 0.01; done"
    with stack.popen("run", make_repository(), script, "--agent", "shell") as running:
        lines = read_until(running.stdout, "line 10")
        stack.kill("services")
        lines += running.stdout.readlines()
    assert running.returncode == 0
    assert [line for line in lines if line.startswith("line")] == [f"line {n}\n" for n in range(1, 201)]
