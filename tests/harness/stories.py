"""Steps that many stories share."""

from offshift_cli.demo.script import Call, EndTurn, Say


def asking(*questions):
    """The scripted model's steps that put these questions to the person."""
    return Call("ask", {"questions": list(questions)}), Say("I have asked."), EndTurn()


def outcomes(view):
    return [prompt["outcome"] for prompt in view["prompts"]]
