"""What one sandbox may take of its broker."""

CONNECTIONS = 256
UNANNOUNCED_CONNECTIONS = 64
MODEL_REQUESTS_AT_ONCE = 16

HEAD_BYTES = 64 * 1024
MODEL_BODY_BYTES = 32 * 1024 * 1024
# The most that twenty questions can hold.
TOOL_BODY_BYTES = 2 * 1024 * 1024

HEAD_SECONDS = 30.0
CONNECT_SECONDS = 30.0
# A model may think for this long without a word.
IDLE_SECONDS = 900.0
REQUEST_SECONDS = 4 * 3600.0
