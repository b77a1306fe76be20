"""Staging the agent's work, without what only came of doing it."""

from offshift_supervisor.workspace import submodules
from offshift_supervisor.workspace.products import ignore_what_the_agent_installed, keep_ignoring, named
from offshift_supervisor.workspace.repository import Repository
from offshift_supervisor.workspace.room import that_fit
from offshift_supervisor.workspace.setup import left_by_setup
from offshift_supervisor.workspace.staging import changed_paths, stage


def stage_work(repository: Repository, head: str | None, *, is_final: bool, room: int | None = None) -> str:
    """At a prompt's end, returns what to tell the person if some of its work cannot be published."""
    keep_ignoring(repository.places)
    changed = changed_paths(repository, head)
    if ignore_what_the_agent_installed(repository, changed):
        changed = changed_paths(repository, head)
    modules = [*submodules.submodules_of(repository), *(path[:-1] for path in changed if path.endswith("/"))]
    inside = submodules.changed_inside(modules)
    left = left_by_setup(repository, changed | inside)
    if room is not None:
        left |= (changed | inside) - that_fit((changed | inside) - left, room)
    stage(repository, changed - left)
    submodules.point_upstream(repository, [path for path in modules if path not in left])
    if not (new := submodules.save(repository, inside - left, is_final=is_final)):
        return ""
    return (
        f"a change inside a submodule belongs to another repository, and cannot be published: {named(new)}. "
        "All the work is saved. Ask the agent to print that change as a patch or to make it elsewhere, "
        "or run `offshift publish` to push the rest."
    )
