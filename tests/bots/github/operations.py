"""What each operation does. The stand-in has checked the request's shape and its token by then."""

import re
from typing import NamedTuple

from tests.bots.github.state import APP, APP_ID, Comment, Refuse, new_number, user
from tests.bots.stand_in import Violation

LONGEST_BODY = 65_536
ROLES = {"member": "write", "viewer": "write", "stranger": "admin"}
CONVERSING = ("issues", "pull_requests")
OPERATIONS = {}


class Handler(NamedTuple):
    run: object
    needs: tuple | None
    """Any one of these permissions. With None, it takes the App's JWT."""


def operation(*names, needs=None):
    return lambda run: OPERATIONS.update(dict.fromkeys(names, Handler(run, needs)))


def _one(items):
    if (found := next(iter(items), None)) is None:
        raise Refuse(404, "Not Found")
    return found


def _issue(call):
    number = call.values.get("issue_number") or call.values["pull_number"]
    issues = call.repository.pulls if "pull_number" in call.values else call.repository.issues
    return _one(issue for issue in issues if issue.number == number)


def _comments(call, issue):
    return [comment for comment in issue.comments if bool(comment.review) == ("/pulls/" in call.path)]


def _comment(call):
    every = (comment for issue in call.repository.issues for comment in _comments(call, issue))
    return _one(comment for comment in every if comment.id == call.values["comment_id"])


def _text(call):
    if len(text := call.body.get("body", "")) > LONGEST_BODY:
        raise Violation("the body is too long")
    return text


def _installation(call):
    return {"id": 77, "permissions": call.github.permissions, "events": call.github.events}


@operation("apps/get-authenticated")
def _(call):
    return 200, _installation(call) | {"id": APP_ID, "slug": APP}


@operation("apps/list-installations")
def _(call):
    return 200, [_installation(call)]


@operation("apps/get-repo-installation")
def _(call):
    return 200, _one([_installation(call)] if call.repository.has_app else [])


@operation("apps/create-installation-access-token")
def _(call):
    if len(names := call.body.get("repositories", ())) != 1 or not (wanted := call.body.get("permissions")):
        raise Violation("a token is for one repository, with named permissions")
    hosted = call.github.repositories[names[0]]
    granted = call.github.permissions | ({"workflows": "write"} if hosted.grants_workflows else {})
    if any(granted.get(name) not in (level, "write") for name, level in wanted.items()):
        raise Refuse(422, "The permissions requested are not granted to this installation.")
    return 201, {"token": call.github.grant(hosted, wanted)}


@operation("apps/list-webhook-deliveries")
def _(call):
    return 200, [
        {name: value for name, value in item.items() if name != "request"} for item in call.github.deliveries[::-1]
    ]


@operation("apps/get-webhook-delivery")
def _(call):
    return 200, _one(item for item in call.github.deliveries if item["id"] == call.values["delivery_id"])


@operation("repos/get-collaborator-permission-level", needs=("metadata",))
def _(call):
    return 200, {"permission": ROLES.get(call.values["username"], "read")}


@operation("pulls/list", needs=("pull_requests",))
def _(call):
    state, branch = call.values.get("state", "open"), call.values["head"].partition(":")[2]
    pulls = [pull for pull in call.repository.pulls if pull.head == branch and not pull.is_fork]
    return 200, [_pull(pull) for pull in pulls[::-1] if state in ("all", pull.state)]


def _pull(pull):
    return pull.pull_json() | {"merge_commit_sha": pull.merge_commit}


@operation("pulls/get", needs=("pull_requests",))
def _(call):
    return 200, _pull(_issue(call))


@operation("pulls/create", needs=("pull_requests",))
def _(call):
    hosted, head, base, is_draft = call.repository, call.body["head"], call.body["base"], call.body.get("draft", False)
    if not {head, base} <= set(hosted.git.branches()) or not 0 < len(call.body["title"]) <= 256:
        raise Violation("a pull request needs two branches and a title")
    if any((pull.head, pull.base, pull.state) == (head, base, "open") for pull in hosted.pulls):
        raise Refuse(422, "Validation Failed", f"A pull request already exists for acme:{head}.")
    if not hosted.git.git("rev-list", f"{base}..{head}"):
        raise Refuse(422, "Validation Failed", f"No commits between {base} and {head}")
    if is_draft and not hosted.takes_drafts:
        raise Refuse(422, "Validation Failed", "Draft pull requests are not supported in this repository.")
    return 201, _pull(hosted.add_issue(call.body["title"], _text(call), head=head, base=base, is_draft=is_draft))


@operation("pulls/update", needs=("pull_requests",))
def _(call):
    pull = _issue(call)
    pull.title, pull.body = call.body.get("title", pull.title), _text(call)
    return 200, _pull(pull)


@operation("issues/list-comments", "pulls/list-review-comments", needs=CONVERSING)
def _(call):
    since = call.values.get("since", "")
    if not re.fullmatch(r"|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", since):
        raise Violation(f"{since} is not a time")
    return 200, [comment.json() for comment in _comments(call, _issue(call)) if comment.at >= since]


@operation("issues/create-comment", needs=CONVERSING)
def _(call):
    _issue(call).comments.append(comment := Comment(call.grant.login, _text(call)))
    return 201, comment.json()


@operation("pulls/create-reply-for-review-comment", needs=("pull_requests",))
def _(call):
    if (first := _comment(call)).reply_to:
        raise Violation("a reply must name the first comment of its thread")
    _issue(call).comments.append(
        reply := Comment(call.grant.login, _text(call), review=new_number(), reply_to=first.id)
    )
    return 201, reply.json()


@operation("issues/update-comment", "pulls/update-review-comment", needs=CONVERSING)
def _(call):
    comment = _comment(call)
    comment.body = _text(call)
    return 200, comment.json()


@operation("pulls/get-review", needs=("pull_requests",))
def _(call):
    return 200, _one(review for number, review in _issue(call).reviews.items() if number == call.values["review_id"])


@operation("pulls/list-comments-for-review", needs=("pull_requests",))
def _(call):
    return 200, [comment.json() for comment in _issue(call).comments if comment.review == call.values["review_id"]]


def _reactions(call):
    return (_comment(call) if "comment_id" in call.values else _issue(call)).reactions


@operation(
    *(f"reactions/list-for-{kind}" for kind in ("issue", "issue-comment", "pull-request-review-comment")),
    needs=CONVERSING,
)
def _(call):
    return 200, [item for item in _reactions(call) if call.values.get("content") in (None, item["content"])]


@operation(
    *(f"reactions/create-for-{kind}" for kind in ("issue", "issue-comment", "pull-request-review-comment")),
    needs=CONVERSING,
)
def _(call):
    wanted = {"user": user(call.grant.login), "content": call.body["content"]}
    if same := [item for item in _reactions(call) if wanted.items() <= item.items()]:
        return 200, same[0]
    _reactions(call).append(made := wanted | {"id": new_number()})
    return 201, made


@operation(
    *(f"reactions/delete-for-{kind}" for kind in ("issue", "issue-comment", "pull-request-comment")), needs=CONVERSING
)
def _(call):
    _reactions(call).remove(_one(item for item in _reactions(call) if item["id"] == call.values["reaction_id"]))
    return 204, None
