"""The rules of a session, as pure functions. The time is passed in, and ids are derived."""
