"""An agent walks a project's app and proposes scenarios, which a person reviews."""
