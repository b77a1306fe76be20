"""A running browser. This package loads Playwright, so it is imported only when the first browser starts."""
