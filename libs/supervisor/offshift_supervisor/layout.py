"""Where things are inside a sandbox."""

WORKSPACE = "/workspace"
HOME = "/home/agent"
PATH = f"{HOME}/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Read-only, from the host.
OBJECTS = "/opt/offshift/objects"
AGENT = "/opt/offshift/agent"
PYTHON = "/opt/offshift/python"
PACKAGES = "/opt/offshift/lib"
APT_SOURCES = f"{PACKAGES}/apt"
DPKG_STATUS = "/var/lib/dpkg/status"
BROKER_SOCKET = "/run/offshift/broker/socket"

# Files on their way in or out: the host takes only regular files from here, by these names.
EXCHANGE = "/run/offshift/exchange"
WORK_FILE = "work.bundle"
CONVERSATION_FILE = "conversation.tar"
PORT_FILE = "port"

# The supervisor listens on these, on the sandbox's own loopback, and relays to the broker.
PROXY_PORT = 47110
API_PORT = 47111
MODEL_PATH = "/model"
TOOLS_PATH = "/mcp"

# The first byte on each connection to the broker says what it is for.
CONTROL_CHANNEL = b"C"
PROXY_CHANNEL = b"P"
API_CHANNEL = b"A"
INWARD_CHANNEL = b"I"
