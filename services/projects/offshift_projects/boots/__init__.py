"""A project's own sandbox, and help when its boot fails. Every boot and every try is an ordinary session."""
