"""Checks each JSON answer that a test gets against the OpenAPI description. Fuzzing seldom gets as far as these do."""

import re
from functools import cache

import httpx
import jsonschema_rs

_description = {}


def check_against_description(response):
    request = response.request
    is_json = response.headers.get("content-type") == "application/json" and response.status_code != 204
    if not (response.is_success and is_json and request.url.path.startswith("/api/")):
        return
    if not _description:
        headers = {"Authorization": request.headers["authorization"]}
        address = request.url.join("/openapi.json")
        _description.update(httpx.get(address, headers=headers, timeout=60, trust_env=False).json())
    method, path = request.method.lower(), request.url.raw_path.decode().partition("?")[0]
    described = next(each for each, pattern in _patterns(method) if pattern.fullmatch(path))
    response.read()
    _validator(method, described, str(response.status_code)).validate(response.json())


@cache
def _patterns(method):
    paths = [path for path, operations in _description["paths"].items() if method in operations]
    return [(path, re.compile(re.sub(r"\{\w+\}", "[^/]+", path))) for path in paths]


@cache
def _validator(method, path, status):
    schema = _description["paths"][path][method]["responses"][status]["content"]["application/json"]["schema"]
    return jsonschema_rs.Draft202012Validator(schema | {"components": _description["components"]})
