"""GitHub's own description of its API and its webhooks, fetched with npm. Only the parts in use are kept."""

import fcntl
import hashlib
import json
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from platformdirs import user_cache_path

from tests.bots.stand_in import Violation

API, WEBHOOKS = "@octokit/openapi@24.0.0", "@octokit/openapi-webhooks@12.1.0"
PROSE = ("description", "example", "examples", "title", "externalDocs")


class Schema:
    def __init__(self, schema):
        self.schema, self._validator = schema, Draft202012Validator(schema)

    def check(self, value):
        if error := best_match(self._validator.iter_errors(value)):
            raise Violation(f"{error.json_path}: {error.message[:300]}")
        return value

    def complete(self, given):
        """`given`, with a blank for all else that is required. A field that GitHub does not have is refused."""
        return self.check(_completed(self.schema, given))


class Operation:
    def __init__(self, described):
        self.method, self.path = described["method"], described["path"]
        self.parameters = {item["name"]: item for item in described.get("parameters", ())}
        body = _json_schema(described.get("requestBody", {}))
        self.body = body and Schema(body | {"additionalProperties": False})
        self.replies = {int(status): _json_schema(reply) for status, reply in described["responses"].items()}


@cache
def operations(*names):
    def pick(document):
        found = {
            operation["operationId"]: operation | {"method": method.upper(), "path": path}
            for path, methods in document["paths"].items()
            for method, operation in methods.items()
        }
        return {name: found[name] for name in names}

    return {name: Operation(described) for name, described in _kept(API, names, pick).items()}


@cache
def webhooks(*names):
    kept = _kept(WEBHOOKS, names, lambda document: {name: document["webhooks"][name]["post"] for name in names})
    return {name: Schema(_json_schema(described["requestBody"])) for name, described in kept.items()}


def _json_schema(holder):
    return holder.get("content", {}).get("application/json", {}).get("schema")


def _kept(package, names, pick):
    directory = user_cache_path("offshift", ensure_exists=True) / "github-description"
    directory.mkdir(exist_ok=True)
    path = directory / f"{hashlib.sha256(repr((package, names)).encode()).hexdigest()[:16]}.json"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=directory) as scratch:
                subprocess.run(["npm", "pack", "--loglevel=error", package], cwd=scratch, check=True)
                with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
                    member = next(item for item in archive if item.name == "package/generated/api.github.com.json")
                    document = json.load(archive.extractfile(member))
                (draft := Path(scratch, "kept")).write_text(json.dumps(_plain(pick(document), document)))
                draft.replace(path)
    return json.loads(path.read_text())


def _plain(node, document, are_fields=False):
    """As JSON Schema, without references, prose, or OpenAPI 3.0's `nullable`."""
    if isinstance(node, list):
        return [_plain(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        return _plain(document["components"][kind][name], document)
    kept = {key: value for key, value in node.items() if are_fields or key not in PROSE}
    plain = {key: _plain(value, document, key == "properties" and not are_fields) for key, value in kept.items()}
    return {"anyOf": [plain, {"type": "null"}]} if plain.pop("nullable", None) else plain


BLANK = object()


def _completed(schema, given):
    if given is None:
        return None
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        may_be_null = any(choice.get("type") == "null" for choice in choices)
        if given is BLANK and may_be_null:
            return None
        schema = schema | {"anyOf": None, "oneOf": None} | next(c for c in choices if c.get("type") != "null")
        return _completed(schema, given)
    for part in schema.get("allOf", ()):
        fields = part.get("properties", {}) | schema.get("properties", {})
        required = [*schema.get("required", ()), *part.get("required", ())]
        schema = part | schema | {"properties": fields, "required": required}
    kinds = schema.get("type", "object")
    kind = kinds if isinstance(kinds, str) else "null" if "null" in kinds else kinds[0]
    if isinstance(given, list):
        return [_completed(schema.get("items", {}), item) for item in given]
    if isinstance(given, dict) or (given is BLANK and kind == "object"):
        given, fields = {} if given is BLANK else given, schema.get("properties", {})
        if fields and not schema.get("additionalProperties") and (unknown := set(given) - set(fields)):
            raise Violation(f"GitHub has no such field here: {unknown}")
        names = dict.fromkeys([*schema.get("required", ()), *given])
        return {name: _completed(fields.get(name, {}), given.get(name, BLANK)) for name in names}
    if given is not BLANK:
        return given
    blanks = {"string": "", "integer": 1, "number": 1, "boolean": False, "array": [], "null": None}
    return schema.get("enum", [blanks[kind]])[0]
