"""What one sandbox may take of its broker."""

CONNECTIONS = 256
UNANNOUNCED_CONNECTIONS = 64
SPARE_CONNECTIONS = 4
TUNNELS = 256
MODEL_REQUESTS_AT_ONCE = 16

HEAD_BYTES = 64 * 1024
MODEL_BODY_BYTES = 32 * 1024 * 1024
# Commas and opening brackets. Parsing JSON holds the interpreter for a time that grows with these.
MODEL_BODY_MARKS = 1_000_000
TOOL_BODY_BYTES = 256 * 1024

HEAD_SECONDS = 30.0
CONNECT_SECONDS = 30.0
INWARD_SECONDS = 10.0
# A model may think for this long without a word.
IDLE_SECONDS = 900.0
REQUEST_SECONDS = 4 * 3600.0
