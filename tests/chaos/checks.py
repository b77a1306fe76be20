"""What must be true after a run. Each function yields what is not, in words."""

import json
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path


def check_conversation(conversation, stack, repository, lost_hosts):
    """A prompt may fail only because one of `lost_hosts` was lost under it. It is then marked so."""
    session, prompts = conversation.session, conversation.prompts
    lines = stack.api.get(f"/api/v1/sessions/{session}/log").raise_for_status().content.splitlines()
    data = defaultdict(list)
    for record in map(json.loads, lines):
        data[record["type"].split(".")[2]].append(record["data"])

    ids = [prompt.id for prompt in prompts]
    for name in ("prompt_queued", "prompt_settled"):
        if (found := [event["prompt"] for event in data[name]]) != ids:
            yield f"{session} accepted {ids}, and has {name} for {found}"
    for event in data["prompt_settled"]:
        if event["prompt"] in ids and _is_lost(event, lost_hosts):
            prompts[ids.index(event["prompt"])].is_lost = True
        elif event["outcome"] != "completed":
            yield f"{session}: {event['prompt']} is {event['outcome']}: {event.get('failure')}"
    for prompt in prompts:
        told = conversation.caller.told().get(prompt.id, {})
        if [outcome == "completed" for outcome in told.values()] != [not prompt.is_lost]:
            yield f"{session}: the caller of {prompt.name} was told {told}"

    printed = "".join(event["text"] for event in data["output"] if event["stream"] == "stdout")
    if printed != (expected := _expected_output(prompts, printed)):
        at = next(at for at, (got, wanted) in enumerate(zip_longest(printed, expected)) if got != wanted)
        yield f"{session} printed {printed[at : at + 40]!r} at {at}, in place of {expected[at : at + 40]!r}"
    if conversation.streamed != list(enumerate(lines, 1))[: len(conversation.streamed)]:
        yield f"{session}: its watcher did not get the log, but {[id for id, _ in conversation.streamed]}"

    branch = stack.show(session)["branch"]
    ran = repository.read(branch, "ran.txt").split() if branch else []
    if ran != [prompt.name for prompt in prompts if prompt.name in ran or not prompt.is_lost]:
        yield f"{session}: its branch has the work of {ran}"


def _is_lost(settled, lost_hosts):
    failure = settled.get("failure") or {}
    return failure.get("code") == "host_lost" and any(f"host {host} " in failure["message"] for host in lost_hosts)


def _expected_output(prompts, printed):
    """A prompt that was lost has printed some start of its output."""
    expected = ""
    for prompt in prompts:
        if not prompt.is_lost:
            expected += prompt.output
            continue
        rest = printed[len(expected) :]
        following = (at for later in prompts if later is not prompt and (at := rest.find(f"{later.name} 1\n")) >= 0)
        expected += prompt.output[: min(following, default=len(rest))]
    return expected


def check_runs(conversations, witness):
    runs = Counter(path.split("/")[1] for path in {call.path for call in witness.calls})
    for conversation in conversations:
        for prompt in conversation.prompts:
            if runs[prompt.name] not in ((0, 1) if prompt.is_lost else (1,)):
                yield f"{conversation.session}: {prompt.name} ran {runs[prompt.name]} times"


def check_no_others(conversations, stack, repository):
    sessions, page = set(), {}
    while listed := stack.api.get("/api/v1/sessions", params=page).raise_for_status().json()["sessions"]:
        sessions |= {entry["session"] for entry in listed}
        page = {"after": listed[-1]["session"]}
    if differing := sessions ^ {conversation.session for conversation in conversations}:
        yield f"the sessions listed are not those accepted: {differing}"
    if len(branches := repository.branches()) > len(conversations) + 1:
        yield f"{len(conversations)} sessions made {len(branches) - 1} branches"


def sandbox_leftovers(home):
    live = home / "sandboxes/live"
    yield from (f"the directory {path} is left" for path in live.iterdir())
    mounts = Path("/proc/mounts").read_text().splitlines()
    yield from (f"a mount is left: {line}" for line in mounts if f"{home}/" in line)
    # A sandbox's processes have mounts from that directory, whatever they are called.
    yield from _processes("mountinfo", f"/{home.parent.name}/{home.name}/sandboxes/live/")


def stack_leftovers(stack):
    yield from _processes("environ", f"={stack.home}\0")
    yield from _processes("environ", f"={stack.home}/")
    yield from _processes("cmdline", f"{stack.home}/")


def _processes(file, text):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text.encode() in (process / file).read_bytes():
                yield f"process {process.name} is left: {(process / 'cmdline').read_bytes()[:200]!r}"
