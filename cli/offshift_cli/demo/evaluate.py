"""`make demo-evaluate`: a sample shop's bug is found in a browser and fixed, and the fix is verified and published."""

import sys
import tempfile
from pathlib import Path

from offshift_cli.demo import sample, shop, shop_scripts
from offshift_cli.demo.console import Console, command, own_stack
from offshift_cli.demo.model import ScriptedModel

INTRODUCTION = """\
The real Claude Code program is about to explore a small web shop in a real browser, and to fix the bug that it finds.
The model is a script served on loopback, so this needs no key and costs nothing."""

ENDING = """
The verified fix is on a new branch.
  Repository: {repository}
  Branch:     {branch}
  See it:     git -C {repository} diff main {branch}

On your own app, with a real model:
  {offshift} key set anthropic
  {offshift} project add NAME PATH_OR_GIT_URL
  {offshift} project boot NAME
  {offshift} explore start NAME"""


def play(console: Console, model: ScriptedModel, repository: Path, project: str) -> None:
    model.script(*shop_scripts.EXPLORE, marker=shop_scripts.FOCUS)
    model.script(*shop_scripts.FIX, marker=shop_scripts.HINT)

    _tell("Boot the shop in a sandbox.")
    console.show("project", "add", project, str(repository))
    console.show("project", "boot", project)

    _tell("Give it a test account. The password comes on standard input, and no model sees it.")
    console.show("account", "set", project, shop.LOGIN, "--path", shop.SIGN_IN_PATH, typed=shop.PASSWORD)
    console.show("account", "check", project)

    _tell("An agent explores the shop, and proposes scenarios.")
    console.show("explore", "start", project, shop_scripts.FOCUS)
    [explored] = console.read("explore", "list", project)["explorations"]
    console.show("explore", "accept", project, explored["exploration"], "1", "2")

    _tell("The scenarios replay with no model. One fails, because of the bug.")
    console.show("eval", "run", project, status=1)
    [failed] = console.read("eval", "list", project)["runs"]

    _tell("An agent fixes it. The changed shop is booted, and all scenarios run again.")
    console.show("eval", "fix", project, failed["run"], shop_scripts.HINT, "--no-publish")
    [fix] = console.read("eval", "show", project, failed["run"])["fixes"]

    _tell("Publish the fix.")
    console.show("publish", fix["session"])


def _tell(words: str) -> None:
    print(f"\n# {words}", flush=True)


def main() -> None:
    print(INTRODUCTION, flush=True)
    repository = Path(tempfile.mkdtemp(prefix="offshift-demo-"))
    shop.create(repository)
    with own_stack() as (console, model):
        play(console, model, repository, "shop")
    if not (branch := sample.published_branch(repository)):
        sys.exit(f"The demo failed: {repository} has no new branch.")
    print(ENDING.format(repository=repository, branch=branch, offshift=command()))


if __name__ == "__main__":
    main()
