"""The control connection. Orders go in as JSON lines, and frames come out; both are numbered from 1.

Each side keeps what it sent until the other has confirmed it, and sends it again on a new connection.
"""

import struct

# The frame's number, its kind, the process that it is about, and the length of what follows.
HEADER = struct.Struct("!QBII")

STDOUT = 1
STDERR = 2
EXITED = 3  # The exit status in decimal, negative for a signal.
LINE_CUT = 4  # A line over LINE_BYTES was left out.
OBEYED = 5  # The number of the last order carried out, in decimal.

# On an inward connection the host names a port of the sandbox's loopback, and gets this or is hung up on.
PORT = struct.Struct("!H")
CONNECTED = b"+"

READ_BYTES = 32 * 1024
LINE_BYTES = 32 * 1024 * 1024
FRAME_BYTES = LINE_BYTES + 2 * READ_BYTES
