"""Git hosts on loopback: git's own HTTP backend behind a token, and OpenSSH's server."""

import base64
import getpass
import os
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SSHD = Path("/usr/sbin/sshd")


def http_backend(root, method, target, headers, body, **more):
    """The status, headers and content of git's own reply. `more` are variables for git and its hooks."""
    path, _, query = target.partition("?")
    variables = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in headers.items()} | {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(root),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "user",
        "REQUEST_METHOD": method,
        "PATH_INFO": path,
        "QUERY_STRING": query,
        "CONTENT_TYPE": headers.get("Content-Type", ""),
    }
    reply = subprocess.run(["git", "http-backend"], input=body, env=variables | more, capture_output=True).stdout
    head, _, content = reply.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return int(headers.pop("Status", "200")[:3]), headers, content


class GitRequest(BaseHTTPRequestHandler):
    def do_GET(self):
        host, query = self.server, self.path.partition("?")[2]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        host.logins.add(login)
        if host.moved_to:
            return self.answer(302, {"Location": host.moved_to + self.path})
        if login.partition(":")[2] != host.token:
            return self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
        if "receive-pack" in query and host.busy_pushes:
            host.busy_pushes -= 1
            return self.answer(503, {})
        return self.answer(*http_backend(host.root, self.command, self.path, self.headers, body))

    do_POST = do_GET

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def http_host(root, token, address="127.0.0.1"):
    with ThreadingHTTPServer((address, 0), GitRequest) as host:
        host.root, host.token, host.logins, host.moved_to, host.busy_pushes = root, token, set(), None, 0
        host.url = f"http://{address}:{host.server_port}"
        threading.Thread(target=host.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield host
        finally:
            host.shutdown()


@contextmanager
def ssh_host(directory):
    """Yields the start of its URLs, and the private key that it lets in."""
    directory.mkdir()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / name], check=True)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    options = (f"AuthorizedKeysFile={directory}/user.pub", "StrictModes=no", "PasswordAuthentication=no")
    command = [SSHD, "-i", "-f", os.devnull, "-h", directory / "host", *(f"-o{option}" for option in options)]

    def serve():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection:
                subprocess.run(command, stdin=connection, stdout=connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"ssh://{getpass.getuser()}@127.0.0.1:{listener.getsockname()[1]}", (directory / "user").read_text()
        finally:
            listener.shutdown(socket.SHUT_RDWR)
