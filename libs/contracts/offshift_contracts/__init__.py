"""The versioned messages that offshift's services exchange."""

# Importing a message's module is what makes its type known to `Tagged.read`.
from offshift_contracts import (
    access,
    boots,
    commands,
    events,
    hosting,
    people,
    problems,
    project_sandbox,
    projects,
    reports,
    tools,
    transcript,
    usage,
    views,
    work,
)

__all__ = [
    "access",
    "boots",
    "commands",
    "events",
    "hosting",
    "people",
    "problems",
    "project_sandbox",
    "projects",
    "reports",
    "tools",
    "transcript",
    "usage",
    "views",
    "work",
]
