"""The commands that are clients of the HTTP API. They import only the standard library, so that they start fast."""
