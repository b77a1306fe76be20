"""GitHub on loopback, laid out as an Enterprise server: git over HTTP, and the API under /api/v3."""

import asyncio
import base64
import itertools
import json
import math
import re
import secrets
import time
from pathlib import Path
from typing import NamedTuple

import jwt
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.bots.github import description
from tests.bots.github.operations import OPERATIONS
from tests.bots.github.state import APP_ID, BOT, OWNER, Hosted, Refuse
from tests.bots.stand_in import StandIn, Violation
from tests.git.hosts import http_backend

API = "/api/v3"
# Far fewer than anyone asks for, so that a client which does not follow `Link` is found out.
PAGE = 5
HOOK = """#!/bin/sh
while read old new ref; do
  case $ref in refs/heads/main|refs/pull/*) echo "$ref is protected"; exit 1;; esac
  if [ -z "$WORKFLOWS" ] && [ -n "$(git log --format=%H "$new" --not --branches -- .github/workflows)" ]; then
    echo 'refusing to allow a GitHub App to create or update workflow without `workflows` permission'; exit 1
  fi
done
"""


class Grant(NamedTuple):
    login: str
    repository: str
    permissions: dict

    def allows(self, hosted, names, level):
        levels = {"metadata": "read"} | self.permissions
        return self.repository == hosted.name and any(levels.get(name) in (level, "write") for name in names)


class Call(NamedTuple):
    github: "GitHub"
    path: str
    values: dict
    body: dict
    repository: Hosted | None
    grant: Grant | None


class GitHub(StandIn):
    def __init__(self, directory):
        super().__init__()
        self._root, self._operations = Path(directory), description.operations(*OPERATIONS)
        (self._root / OWNER).mkdir(parents=True)
        (self._root / "pre-receive").write_text(HOOK)
        (self._root / "pre-receive").chmod(0o755)
        self._key, self._limits = rsa.generate_private_key(65537, 2048), itertools.count()
        self.repositories, self.grants, self.deliveries = {}, {}, []
        self.permissions = {"contents": "write", "issues": "write", "metadata": "read", "pull_requests": "write"}
        self.events = ["issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment"]

    @property
    def settings(self):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        key = self._key.private_bytes(*form).decode()
        return {"github_url": self.url, "github_app_id": APP_ID, "github_private_key": key}

    def host(self, name, repository, **traits):
        (self._root / OWNER / f"{name}.git").symlink_to(repository.path)
        self.repositories[name] = Hosted(name, repository, f"{self.url}/{OWNER}/{name}", **traits)
        return self.repositories[name]

    def grant(self, hosted, permissions, login=BOT):
        token = self.issue_token(f"ghs_{APP_ID}_{'.'.join(secrets.token_urlsafe(90) for _ in range(3))}", 3600)
        self.grants[token] = Grant(login, hosted.name, permissions)
        return token

    def rate_limited(self, seconds):
        """By turns, as the secondary limit and as the primary one."""
        if next(self._limits) % 2 == 0:
            headers = {"Retry-After": str(seconds)}
            return web.json_response(
                {"message": "You have exceeded a secondary rate limit."}, status=429, headers=headers
            )
        headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(math.ceil(time.time() + seconds))}
        return web.json_response({"message": "API rate limit exceeded"}, status=403, headers=headers)

    async def respond(self, request, body):
        if not request.path.startswith(API):
            return await self._git(request, body)
        operation, handler, values = self._route(request)
        try:
            hosted = self.repositories.get(values.get("repo"))
            grant = self._authorize(request, handler.needs, hosted)
            if "repo" in values and not hosted:
                raise Refuse(404, "Not Found")
            sent = operation.body.check(json.loads(body)) if operation.body else {}
            status, reply = handler.run(Call(self, request.path, values, sent, hosted, grant))
        except Refuse as refusal:
            if schema := operation.replies.get(refusal.status):
                description.Schema(schema).check(refusal.body)
            return web.json_response(refusal.body, status=refusal.status)
        if not (schema := operation.replies[status]):
            return web.Response(status=status)
        reply, headers = _paged(request, operation, values, reply) if isinstance(reply, list) else (reply, {})
        return web.json_response(description.Schema(schema).complete(reply), status=status, headers=headers)

    def _route(self, request):
        if (
            not request.headers.get("User-Agent", "").startswith("offshift")
            or "X-GitHub-Api-Version" not in request.headers
        ):
            raise Violation("a client names itself and the API's version")
        for name, operation in self._operations.items():
            pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation.path)
            if operation.method == request.method and (found := re.fullmatch(API + pattern, request.path)):
                given = found.groupdict() | dict(request.query)
                return operation, OPERATIONS[name], {key: _parameter(operation, key, given[key]) for key in given}
        raise Violation("there is no such operation")

    def _authorize(self, request, needs, hosted):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if needs is None:
            return self._check_jwt(token)
        if not self.is_valid(token):
            raise Refuse(401, "Bad credentials")
        if not (hosted and self.grants[token].allows(hosted, ["metadata"], "read")):
            raise Refuse(404, "Not Found")
        if not self.grants[token].allows(hosted, needs, "read" if request.method == "GET" else "write"):
            raise Refuse(403, "Resource not accessible by this token")
        return self.grants[token]

    def _check_jwt(self, token):
        try:
            required = {"require": ["iat", "exp", "iss"]}
            claims = jwt.decode(
                token, jwt.Key.load(self._key.public_key(), "RS256"), ["RS256"], issuer=str(APP_ID), options=required
            )
        except jwt.InvalidTokenError:
            raise Refuse(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise Violation("a JWT lasts ten minutes at most")

    async def _git(self, request, body):
        hosted = self.repositories.get(request.path.split("/")[2].removesuffix(".git"))
        token = base64.b64decode(request.headers.get("Authorization", "")[6:]).decode().partition(":")[2]
        is_push, grant = "git-receive-pack" in request.path_qs, self.grants.get(token)
        if is_push or not hosted or hosted.is_private:
            if not self.is_valid(token):
                return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
            if not (hosted and grant.allows(hosted, ["contents"], "write" if is_push else "read")):
                return web.Response(status=403, text="Write access to repository not granted.")
        (hosted.pushers if is_push else hosted.readers).append(grant)
        # aiohttp has unpacked the body.
        headers = {name: value for name, value in request.headers.items() if name in ("Content-Type", "Git-Protocol")}
        variables = {
            "GIT_CONFIG_PARAMETERS": f"'core.hooksPath={self._root}' 'receive.denyNonFastForwards=true'",
            "WORKFLOWS": grant.permissions.get("workflows", "") if grant else "",
        }
        status, headers, content = await asyncio.to_thread(
            http_backend, self._root, request.method, request.path_qs, headers, body, **variables
        )
        return web.Response(status=status, headers=headers, body=content)


def _parameter(operation, name, text):
    if name not in operation.parameters:
        raise Violation(f"there is no parameter {name}")
    schema = operation.parameters[name]["schema"]
    return description.Schema(schema).check(int(text) if schema.get("type") == "integer" else text)


def _paged(request, operation, values, items):
    if values.get("per_page", 30) > 100:
        raise Violation("a page has 100 items at most")
    name = "cursor" if "cursor" in operation.parameters else "page"
    page = int(values.get(name, 1))
    link = {"Link": f'<{request.url.update_query({name: page + 1})}>; rel="next"'} if items[page * PAGE :] else {}
    return items[(page - 1) * PAGE : page * PAGE], link
