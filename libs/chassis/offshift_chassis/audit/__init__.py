"""Proving what the logs hold: signed heads, exports and their checking, and erasure."""
