"""Talking to GitHub, for the publisher, the projects service and the GitHub bot."""
