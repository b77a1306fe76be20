"""Whatever a program prints or leaves behind, its prompt settles."""

import json

from tests.harness import wait_until
from tests.sandboxes.support import directories, printed

ACP_AGENT = r"""
read -r line; printf '{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":1}}\n' "$(id_of "$line")"
read -r line; printf '{"jsonrpc":"2.0","id":%s,"result":{"sessionId":"s"}}\n' "$(id_of "$line")"
read -r line; source ./prints.sh
printf '{"jsonrpc":"2.0","id":%s,"result":{"stopReason":"end_turn"}}\n' "$(id_of "$line")"; cat
"""
ID_OF = r"""id_of() { grep -oP '"id": ?\K("[^"]*"|\d+)' <<< "$1" | head -1; }"""


def update(body):
    return f'{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"s","update":{body}}}}}'


def test_any_bytes_arrive_as_text(stack, make_repository):
    script = (
        r"printf 'nul\0 bad\xff\xfe \xf0\x9f'; sleep 0.05; printf '\x98\x80 \r\e[2J\n\ndata: x\n\xe2\x80\xa8 end\xe2'"
    )
    session = stack.start(make_repository(), script)
    assert stack.wait(session)["outcome"] == "completed"
    assert printed(stack, session) == "nul\0 bad\ufffd\ufffd 😀 \r\x1b[2J\n\ndata: x\n\u2028 end\ufffd"


def test_long_output_is_whole_and_in_order(stack, make_repository):
    session = stack.start(make_repository(), "seq 1500000; head -c 3000000 /dev/zero >&2")
    assert stack.wait(session)["outcome"] == "completed"
    assert printed(stack, session) == "".join(f"{number}\n" for number in range(1, 1_500_001))
    assert printed(stack, session, "stderr") == "\0" * 3_000_000


def test_a_turn_ends_although_its_child_prints_for_ever_and_the_supervisor_cannot_be_signalled(stack, make_repository):
    session = stack.start(
        make_repository(), "chmod 0 $0; kill -KILL 1; kill -INT 1; (while echo x; do sleep 0.01; done) & touch a"
    )
    assert stack.wait(session)["outcome"] == "completed"
    stack.send(session, "kill -KILL -1; touch b")
    assert stack.wait(session)["changes"]["files"] == 2


def test_a_link_in_place_of_a_checkpoints_file_is_not_followed(stack, make_repository):
    plant = "ln -sf /etc/hostname /run/offshift/exchange/conversation.tar; chmod a-w /run/offshift/exchange"
    view = stack.wait(stack.start(make_repository(), plant))
    assert (view["outcome"], view["error_code"]) == ("failed", "checkpoint_failed")


def test_output_past_the_limit_is_cut_and_says_so_and_any_directory_is_removed(make_stack, make_repository):
    stack = make_stack(output_bytes=100_000, idle_seconds=0.1)
    awkward = (
        "cd ~; for i in $(seq 30); do d=$(printf 'd/%.0s' $(seq 100)); mkdir -p $d; cd $d; done; chmod 0 ~/d/d ~/d"
    )
    session = stack.start(make_repository(), f"yes | head -c 20000000; touch done; {awkward}")
    assert stack.wait(session)["changes"]["files"] == 1
    assert len(printed(stack, session)) < 200_000
    [cut] = stack.events(session, "error_reported")
    assert (cut["data"]["fatal"], cut["data"]["failure"]["code"]) == (False, "output_cut")
    wait_until(lambda: not directories(stack))


def test_an_agent_that_prints_nonsense_between_its_messages_still_finishes(make_stack, make_repository):
    stack = make_stack(agents={"rough": ["bash", "-c", ID_OF + ACP_AGENT]})
    call = '{"sessionUpdate":"tool_call","toolCallId":"%s","title":"t","status":"completed","rawInput":{"a":%s}}'
    lines = [
        "not json",
        "[1]",
        update('{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":5}}'),
        *(update(call % (depth, "[" * depth + "]" * depth)) for depth in (150, 195, 300, 5000)),
        update(call % ("number", "1" + "0" * 4000)),
        update(json.dumps({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "a\ud83d 😀"}})),
    ]
    prints = "head -c 40000000 /dev/zero | tr '\\0' x; echo; cat lines"
    repository = make_repository({"prints.sh": prints, "lines": "\n".join(lines) + "\n"})
    session = stack.start(repository, "work", agent="rough")
    assert stack.wait(session)["outcome"] == "completed"
    assert "".join(event["data"]["text"] for event in stack.events(session, "text")).endswith("a\ufffd 😀")
    errors = [event["data"] for event in stack.events(session, "error_reported")]
    assert "output_cut" in {error["failure"]["code"] for error in errors if not error["fatal"]}


def test_only_a_prompts_first_line_is_published(stack, make_repository):
    repository = make_repository()
    view = stack.wait(stack.start(repository, "touch a\n# what was said in private"))
    assert repository.git("log", "-1", "--format=%B", view["branch"]) == "touch a"
