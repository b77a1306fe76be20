"""A fix's verification, all the way to its pull request."""

import json
import re

from offshift_cli.demo.script import Run, Say
from tests.evaluations.project import FILES, shows
from tests.harness import wait_until


def test_a_pull_request_shows_what_its_fix_changed_with_pictures(bot_stack, github, host, model):
    stack, hosted = bot_stack, host(FILES)
    scenarios = json.dumps({"scenarios": [shows("tea", "Tea costs 4"), shows("cake", "Cake costs 3")]})
    stack.cli("scenario", "import", hosted.name, "-", input=scenarios, check=True)
    try:
        run = json.loads(stack.cli("eval", "run", hosted.name, "--json").stdout)
        hint = model.script(Run("echo Cake costs 3 > pages/cake"), Say("Fixed."))
        stack.cli("eval", "fix", hosted.name, run["run"], hint, check=True)
    finally:
        stack.cli("project", "stop", hosted.name)

    wait_until(lambda: hosted.pulls and "The fix is verified" in hosted.pulls[0].body)
    [pull] = hosted.pulls
    assert "| tea | still passing |" in pull.body and "changed since" not in pull.body
    [row] = re.findall(r"\| cake \| fixed \|.*", pull.body)
    before, after = (hosted.git.read_bytes(*each) for each in re.findall(r"/blob/(\w+)/(\S+)\?raw=true", row))
    assert before == stack.api.get(f"/api/v1/artifacts/{run['cases'][1]['result']['screenshot']}").content != after
