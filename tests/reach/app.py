"""The app that runs in these tests' sandboxes."""

import base64
import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

GREETING = "hello"


class App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, body, status=200, headers=()):
        self.send_response(status)
        for name, value in (("Content-Length", len(body)), *headers):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.answer(self.rfile.read(int(self.headers["Content-Length"])))

    def do_GET(self):
        if self.path == "/":
            self.answer(f"<h1>{GREETING}</h1>".encode(), headers=[("Content-Type", "text/html")])
        elif self.path == "/away":
            cookies = ("mine=1; Domain=localhost; Path=/", "offshift-preview=forged")
            location = ("Location", f"http://{self.headers['Host']}/there")
            self.answer(b"", 302, [location, *(("Set-Cookie", cookie) for cookie in cookies)])
        elif self.path == "/stream":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n")
            self.rfile.read()
        elif self.path == "/count":
            self.wfile.write(b"%d" % len(self.rfile.read()))
        elif self.path == "/socket":
            self.echo_messages()
        else:
            seen = {name.lower(): value for name, value in self.headers.items()}
            self.answer(json.dumps({"path": self.path, **seen}).encode())

    def echo_messages(self):
        """Only short ones. A number is answered with that many bytes."""
        digest = hashlib.sha1(f"{self.headers['Sec-WebSocket-Key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode())
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest.digest()).decode())
        self.send_header("Sec-WebSocket-Protocol", self.headers["Sec-WebSocket-Protocol"])
        self.end_headers()
        while head := self.rfile.read(6):
            data = bytes(byte ^ head[2 + index % 4] for index, byte in enumerate(self.rfile.read(head[1] & 127)))
            if data.isdigit():
                self.wfile.write(b"\x82\x7f" + int(data).to_bytes(8, "big") + bytes(int(data)))
            else:
                self.wfile.write(bytes([head[0], len(data)]) + data)


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), App).serve_forever()
