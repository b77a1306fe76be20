"""A session's app, for its project's members, on an origin of its own."""
