"""offshift's MCP tools over standard input and output, for an agent that cannot reach them by HTTP."""

import json
import socket
import sys

from offshift_supervisor import layout

INTERNAL_ERROR = -32603


def post(message: bytes, port: int) -> bytes:
    """HTTP/1.0, whose reply ends with the connection, so that `http.client` and its slow imports are not needed."""
    head = f"POST {layout.TOOLS_PATH} HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {len(message)}"
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as reply:
        connection.sendall(f"{head}\r\n\r\n".encode() + message)
        return reply.read().partition(b"\r\n\r\n")[2]


def answer(message: bytes, port: int) -> bytes:
    """The reply's line, or nothing for a notification. A request always gets one, or its agent would wait for ever."""
    try:
        reply = post(message, port)
    except OSError as error:
        reply = str(error).encode()
    if "jsonrpc" in _fields(reply):
        return reply + b"\n"
    if "id" not in (request := _fields(message)) or "method" not in request:
        return b""
    failure = {"code": INTERNAL_ERROR, "message": f"offshift's tools did not answer: {reply.decode(errors='replace')}"}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": failure}).encode() + b"\n"


def _fields(data: bytes) -> dict[str, object]:
    try:
        value = json.loads(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def main(port: int = layout.API_PORT) -> None:
    for line in filter(bytes.strip, sys.stdin.buffer):
        sys.stdout.buffer.write(answer(line, port))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
