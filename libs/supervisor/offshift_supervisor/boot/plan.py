"""What a boot will run, from a look at one commit's files. docs/boot.md describes the rules."""

import hashlib
import json
from functools import lru_cache
from typing import Any

from offshift_supervisor.boot.commit import Commit, PlanError, clean, open_commit
from offshift_supervisor.boot.devcontainer import from_devcontainer
from offshift_supervisor.boot.environment import KNOWN_COMPANIONS, environment, port_of
from offshift_supervisor.boot.gaps import find_gaps
from offshift_supervisor.boot.inputs import setup_inputs
from offshift_supervisor.boot.recipe import SCRIPTS, TOML, Recipe, from_directory, from_settings, missing_files
from offshift_supervisor.boot.suggestions import suggest_setup, suggest_start

__all__ = ["PlanError", "make_plan"]

SETTINGS, DIRECTORY, SUGGESTED = "the project's settings", ".offshift/", "the repository's files"


def make_plan(git_dir: str, commit: str | None, settings: dict[str, Any] | None) -> dict[str, Any]:
    """`settings` is None for a target that is no project: then only `.offshift/` counts."""
    plan: dict[str, Any] = json.loads(_remembered(git_dir, commit, json.dumps(settings)))
    return plan


@lru_cache(maxsize=64)
def _remembered(git_dir: str, commit: str | None, settings: str) -> str:
    """A commit never changes, and a large one takes a while to list."""
    return json.dumps(_plan(git_dir, commit, json.loads(settings)))


def _plan(git_dir: str, commit: str | None, settings: dict[str, Any] | None) -> dict[str, Any]:
    with open_commit(git_dir, commit) as files:
        committed = from_directory(files)
        recipe, sources = _choose(files, committed, settings)
        companions = _companions(recipe, TOML if sources.get("companions") == DIRECTORY else SETTINGS)
        inputs = setup_inputs(files, recipe["setup"], recipe.get("setup_inputs", [])) if "setup" in recipe else []
        has_submodules = b"\x00160000 " in files.listing
        gaps = find_gaps(files, skips_suggestions=settings is None and "setup" not in recipe)
    needed = [KNOWN_COMPANIONS[item["name"]][1] for item in companions if "command" not in item]
    packages = sorted({*recipe.get("system_packages", ()), *needed})
    env, port = environment(recipe, packages), recipe.get("port")
    jobs: dict[str, dict[str, Any]] = {}
    if has_submodules:
        jobs["submodules"] = {}
    if packages:
        jobs["packages"] = {"packages": packages}
    if companions:
        jobs["services"] = {"companions": companions}
    for part, path in SCRIPTS.items():
        if recipe.get(part, "").strip():
            jobs[part] = {"path": path} if sources[part] == DIRECTORY else {"script": clean(recipe[part])}
    if "start" in jobs:
        jobs["ready"] = {"port": port, "path": recipe.get("ready_path", "/"), "optional": "app_is_optional" in recipe}
    cached = (clean(recipe.get("setup", "")).strip(), packages, companions, recipe.get("image"), sorted(env.items()))
    return {
        "source": ", ".join(dict.fromkeys(sources.values())),
        "steps": [
            {
                "name": name,
                "job": {"step": name, **job},
                "cached": name in ("packages", "setup"),
                "keep": name in ("services", "start"),
            }
            for name, job in jobs.items()
        ],
        "env": env | ({"PORT": str(port)} if port else {}),
        "port": port,
        "image": recipe.get("image"),
        "gaps": gaps,
        "secrets": recipe.get("secrets", []),
        "inputs": hashlib.sha256(repr((cached, inputs)).encode()).hexdigest(),
        "files": missing_files(recipe, committed),
    }


def _choose(files: Commit, committed: Recipe, settings: dict[str, Any] | None) -> tuple[Recipe, dict[str, str]]:
    """Each part from the first source that has it, and that source's name."""
    recipe: Recipe = {}
    sources: dict[str, str] = {}

    def take(source: str, parts: Recipe) -> None:
        # What a source says about its own app does not hold for another's.
        skipped = ("app_is_optional", *(() if source == DIRECTORY else ("port",))) if "start" in recipe else ()
        for part, value in parts.items():
            if part not in recipe and part not in skipped:
                recipe[part], sources[part] = value, source

    take(SETTINGS, from_settings(settings or {}))
    take(DIRECTORY, committed)
    if settings is not None:
        try:
            take(*from_devcontainer(files))
        except PlanError:
            if "setup" not in recipe or "start" not in recipe:
                raise
        if "setup" not in recipe and (script := suggest_setup(files)):
            take(SUGGESTED, {"setup": script})
        if "start" not in recipe and (script := suggest_start(files)):
            take(SUGGESTED, {"start": script, "app_is_optional": True})
    return recipe, sources


def _companions(recipe: Recipe, source: str) -> list[Recipe]:
    companions: list[Recipe] = []
    for item in recipe.get("companions", ()):
        name = item["name"]
        if "command" not in item and name not in KNOWN_COMPANIONS:
            raise PlanError(f"{source}: the companion {name} needs a command; only postgres and redis need none")
        port = port_of(item)
        if any(name == other["name"] for other in companions):
            raise PlanError(f"{source}: there are two companions named {name}")
        if port and port in (recipe.get("port"), *(other["port"] for other in companions)):
            raise PlanError(f"{source}: the port {port} of the companion {name} is used twice")
        companions.append({**item, "port": port})
    return companions
