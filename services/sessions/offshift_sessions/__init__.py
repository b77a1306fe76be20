"""The session log: the prompt queue, input requests, leases and settling."""
