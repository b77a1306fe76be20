"""Pushes a session's work to its branch."""
