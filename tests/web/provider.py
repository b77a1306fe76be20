"""An OpenID provider on loopback, as strict as OpenID Connect Core, RFC 6749 and RFC 7636 let one be."""

import hashlib
import json
import secrets
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT, SECRET = "offshift tests", "made-up: secret+%"


def new_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class Provider:
    """It signs in whoever `claims` describe. `signing` is the key and algorithm of its next ID token."""

    def __init__(self):
        self.key, self.claims, self.redirect_uri, self._codes = new_key(), {}, None, {}
        self.signing = (self.key, "RS256")
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                self.answer(*provider._get(url.path, dict(parse_qsl(url.query))))

            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                self.answer(*provider._token(form, self.headers) if self.path == "/token" else (404, {}))

            def answer(self, status, body, location=None):
                self.send_response(status)
                self.send_header(*("Location", location) if location else ("Content-Type", "application/json"))
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        # Another site than the stack's, as a real provider is.
        self.issuer = f"http://localhost:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _get(self, path, query):
        if path == "/.well-known/openid-configuration":
            places = {
                "authorization_endpoint": "/authorize?tenant=one",
                "token_endpoint": "/token",
                "jwks_uri": "/keys",
            }
            return 200, {name: self.issuer + place for name, place in places.items()} | {
                "issuer": self.issuer,
                "response_types_supported": ["code"],
                "subject_types_supported": ["public"],
                "id_token_signing_alg_values_supported": ["RS256"],
            }
        if path == "/keys":
            public = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
            return 200, {"keys": [public | {"kid": "one"}]}
        required = {"tenant": "one", "response_type": "code", "client_id": CLIENT, "redirect_uri": self.redirect_uri}
        required |= {"code_challenge_method": "S256"}
        is_whole = {"state", "nonce", "code_challenge"} <= set(query) and "openid" in query.get("scope", "").split()
        if path != "/authorize" or not is_whole or not required.items() <= query.items():
            return 400, {"error": "invalid_request"}
        self._codes[code := secrets.token_urlsafe()] = query
        return 302, {}, f"{self.redirect_uri}?{urlencode({'code': code, 'state': query['state']})}"

    def _token(self, form, headers):
        pair = b64decode(headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if list(map(unquote_plus, pair.split(":"))) != [CLIENT, SECRET] or "client_secret" in form:
            return 401, {"error": "invalid_client"}
        asked, verifier = self._codes.pop(form.get("code"), {}), form.get("code_verifier", "")
        challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
        given = (form.get("grant_type"), form.get("redirect_uri"), challenge, 43 <= len(verifier) <= 128)
        if given != ("authorization_code", self.redirect_uri, asked.get("code_challenge"), True):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT, "iat": now, "exp": now + 60, "nonce": asked["nonce"]} | self.claims
        key, algorithm = self.signing
        present = {name: value for name, value in claims.items() if value is not None}
        token = jwt.encode(present, key and jwt.Key.load(key, algorithm), algorithm, headers={"kid": "one"})
        return 200, {"access_token": secrets.token_urlsafe(), "token_type": "Bearer", "id_token": token}
