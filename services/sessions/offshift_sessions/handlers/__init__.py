"""Thin handlers: each checks who asks, runs the core, and replies."""
