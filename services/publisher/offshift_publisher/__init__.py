"""Pushes a session's work to its branch, and opens its pull request."""
