"""A careless web app, which runs in a sandbox: it shows its secrets, and keeps its sign-ins in memory."""

import os
import secrets
import time
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

LOGIN, PASSWORD = "tester", "made-up-Pa55 word"
SESSIONS = set()
FORM = """<input aria-label=Search><form method=post action=/in><label>Name <input name=login></label>
<label>Password <input name=password type=password></label><button>Enter</button></form>"""
# Only selectors find its way: the first field is a decoy, and Enter does nothing.
TWO_STEPS = """<input aria-label=Search><form method=post action=/in onkeydown="return event.key != 'Enter'">
<input name=login id=who><input name=password type=password id=word hidden>
<button id=next onclick="if (word.hidden) return word.hidden = false">Next</button></form>"""
LOG = Path("/tmp/lab.log")
PAGES = {
    "/steps": TWO_STEPS,
    "/": "<h1>Lab</h1><a href=/controls>Controls</a>",
    "/controls": """<form action=/sent><label>Town <input name=town></label><label>Town hall <input name=hall></label>
        <label>Size <select name=size><option>Small<option>Large</select></label>
        <label><input type=checkbox name=gift>Gift</label><label>PIN <input type=password></label>
        <button>Send</button></form>
        <ul><li>One <button onclick="said.textContent='first'">Pick</button>
        <li>Two <button onclick="said.textContent='second'">Pick</button></ul><p id=said></p>
        <button onclick="fetch('/slow').then(r => r.text()).then(t => said.textContent = t)">Fetch</button>
        <button onclick="said.textContent = confirm('Sure?')">Ask</button>
        <iframe srcdoc="<button onclick=&quot;parent.said.textContent='inner'&quot;>Inside</button>"></iframe>
        <a href=/ target=_blank>New tab</a> <a href=/away>Away</a> <a href=/dead>Dead</a> <a href=file:///etc/passwd>File</a>""",
    "/hang": "<script>onload = () => setTimeout(() => { for (;;); })</script>",
    "/slow": "Late error",
    "/field": "<input aria-label=Note>",
}


class Lab(BaseHTTPRequestHandler):
    def answer(self, text, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content_Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        cookies = {name: each.value for name, each in SimpleCookie(self.headers.get("Cookie", "")).items()}
        path, _, query = self.path.partition("?")
        is_signed_in = cookies.get("session") in SESSIONS
        time.sleep(0.3 * (path == "/slow"))
        if path == "/in":
            self.answer("", 303, Location="/") if is_signed_in else self.answer(FORM)
        elif path == "/out":
            SESSIONS.clear()
            self.answer("Bye")
        elif path == "/me":
            self.answer(f"{'Member' if is_signed_in else 'Guest'}, mark {cookies.get('mark', 'none')}.")
        elif path == "/mark":
            self.answer("Marked", Set_Cookie="mark=set")
        elif path == "/dead":
            self.answer("", 302, Location="/dead")
        elif path == "/broken":
            self.answer("Oops", 500)
        elif path == "/away":
            self.answer("", 302, Location="http://localhost:8001/")
        elif path == "/leak":
            leak = f"{PASSWORD} {cookies.get('session')} {os.environ.get('LAB_KEY')}"
            self.answer(f"<p>Debug {leak}<script>console.log('{leak}'); fetch('/?' + encodeURI('{leak}'))</script>")
        else:
            self.answer(PAGES.get(path) or f"Got {query}")

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        with LOG.open("a") as log:
            print("Parameters:", form, file=log)
        if form != {"login": LOGIN, "password": PASSWORD}:
            return self.answer(FORM, 401)
        SESSIONS.add(session := secrets.token_hex(16))
        return self.answer("", 303, Location="/", Set_Cookie=f"session={session}")


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8000), Lab).serve_forever()
