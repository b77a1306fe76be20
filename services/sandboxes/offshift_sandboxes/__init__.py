"""A sandbox host: it boots repositories, drives agents and reports what they do."""
