"""A sample repository: a small web shop with a sign-in, whose cart total leaves out the quantities.

Every page but /sign-in needs the session cookie, which outlives a restart. The cart is in a cookie too, and "Add to
cart" sets a quantity, so a scenario can be replayed any number of times.
"""

import hashlib
from pathlib import Path

from offshift_cli.demo import sample

SIGN_IN_PATH, LOGIN, PASSWORD = "/sign-in", "shopper@example.com", "made-up-Oolong-7391"
PORT = 8000

FAULTY_FILE = "cart.py"
FAULT, MEND = "sum(price for price, quantity in lines)", "sum(price * quantity for price, quantity in lines)"
# For a cart with three of this product.
PRODUCT, WRONG_TOTAL, RIGHT_TOTAL = "Green tea", "Total: $4.50", "Total: $13.50"

_CART = f'''\
"""Prices are in cents."""


def total(lines):
    return {FAULT}


def money(cents):
    return f"${{cents / 100:.2f}}"
'''

_PAGES = '''\
from html import escape

from cart import money, total

PRODUCTS = {
    "green-tea": ("Green tea", 450, "Light and grassy. 50 g."),
    "black-tea": ("Black tea", 400, "Malty, and good with milk. 50 g."),
    "teapot": ("Teapot", 2400, "Glazed stoneware, for four cups."),
}


def page(title, body, user=None):
    links = '<a href="/">Products</a> <a href="/cart">Cart</a> <a href="/account">Account</a>' if user else ""
    return f"""<!doctype html><html lang="en"><meta charset="utf-8"><title>{title} - Tea shop</title>
<link rel="stylesheet" href="/style.css"><link rel="icon" href="data:,">
<header><strong>Tea shop</strong><nav>{links}</nav></header><main><h1>{title}</h1>{body}</main></html>"""


def sign_in(wrong=False):
    alert = '<p role="alert">Wrong email or password.</p>' if wrong else ""
    return page("Sign in", f"""{alert}<form method="post" action="/sign-in">
<label>Email <input name="email" type="email" autocomplete="username" required></label>
<label>Password <input name="password" type="password" autocomplete="current-password" required></label>
<button>Sign in</button></form>""")


def products(user):
    cards = "".join(
        f'<li><a href="/products/{key}">{name}</a><p>{about}</p><b>{money(price)}</b></li>'
        for key, (name, price, about) in PRODUCTS.items()
    )
    return page("Products", f"<ul>{cards}</ul>", user)


def product(key, user):
    name, price, about = PRODUCTS[key]
    return page(name, f"""<p>{about}</p><p><b>{money(price)}</b></p><form method="post">
<label>Quantity <input name="quantity" type="number" min="0" max="99" value="1" required></label>
<button>Add to cart</button></form>""", user)


def cart(quantities, user):
    if not quantities:
        return page("Your cart", "<p>Your cart is empty.</p>", user)
    lines = [(*PRODUCTS[key][:2], quantity) for key, quantity in quantities.items()]
    rows = "".join(f"<tr><td>{name}<td>{money(price)}<td>{quantity}" for name, price, quantity in lines)
    amount = money(total((price, quantity) for _, price, quantity in lines))
    table = f"<table><tr><th>Product<th>Price<th>Quantity{rows}</table>"
    return page("Your cart", f'{table}<p class="total">Total: {amount}</p>', user)


def account(user):
    body = f'<p>Signed in as {escape(user)}</p><form method="post" action="/sign-out"><button>Sign out</button></form>'
    return page("Account", body, user)
'''

_SERVER = """\
import hashlib
import hmac
import json
import os
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import pages

USERS = json.loads(Path("users.json").read_text())


def token(user):
    return hmac.new(USERS[user].encode(), user.encode(), "sha256").hexdigest()


class Shop(BaseHTTPRequestHandler):
    def cookies(self):
        return {name: each.value for name, each in SimpleCookie(self.headers.get("Cookie", "")).items()}

    def user(self):
        return next((user for user in USERS if token(user) == self.cookies().get("session")), None)

    def product(self):
        key = self.path.removeprefix("/products/")
        return key if key in pages.PRODUCTS else None

    def answer(self, status, text="", kind="text/html", **headers):
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(text.encode())))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(text.encode())

    def go(self, path, cookie):
        self.answer(303, Location=path, Set_Cookie=f"{cookie}; Path=/; HttpOnly; SameSite=Lax")

    def do_GET(self):
        user = self.user()
        if self.path == "/style.css":
            self.answer(200, Path("style.css").read_text(), "text/css")
        elif self.path == "/sign-in":
            self.answer(200, pages.sign_in())
        elif not user:
            self.answer(303, Location="/sign-in")
        elif self.path == "/":
            self.answer(200, pages.products(user))
        elif self.path == "/account":
            self.answer(200, pages.account(user))
        elif self.path == "/cart":
            chosen = {key: int(n) for key, n in self.cookies().items() if key in pages.PRODUCTS and n != "0"}
            self.answer(200, pages.cart(chosen, user))
        elif key := self.product():
            self.answer(200, pages.product(key, user))
        else:
            self.answer(404, pages.page("Not found", "<p>There is no such page.</p>", user))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        if self.path == "/sign-in":
            user = form.get("email")
            if USERS.get(user) == hashlib.sha256(form.get("password", "").encode()).hexdigest():
                self.go("/", f"session={token(user)}")
            else:
                self.answer(401, pages.sign_in(wrong=True))
        elif self.user() and (key := self.product()) and form.get("quantity", "").isdecimal():
            self.go("/cart", f"{key}={int(form['quantity'])}")
        else:
            self.go("/sign-in", "session=; Max-Age=0")


ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8000))), Shop).serve_forever()
"""

_STYLE = """\
body { margin: 0; font: 17px/1.5 system-ui, sans-serif; color: #22302a; background: #f7f5ef; }
header { display: flex; justify-content: space-between; padding: 1rem 2rem; background: #24513c; color: white; }
nav a { margin-left: 1.5rem; color: white; }
main { max-width: 44rem; margin: 2rem auto; }
ul { display: grid; grid-template-columns: repeat(3, 1fr); gap: 1rem; padding: 0; list-style: none; }
li, table { padding: 1rem; border-radius: 8px; background: white; box-shadow: 0 1px 3px #0002; }
li a { font-size: 1.2rem; color: #24513c; }
table { width: 100%; text-align: left; }
label, input { display: block; margin-bottom: 0.75rem; }
input, button { padding: 0.5rem 0.9rem; border: 1px solid #9aa; border-radius: 6px; font: inherit; }
button { background: #24513c; color: white; }
.total { font-size: 1.4rem; font-weight: 600; text-align: right; }
[role=alert] { color: #a02020; }
"""

FILES = {
    ".gitignore": "__pycache__/\n",
    ".offshift/offshift.toml": f"port = {PORT}\n",
    ".offshift/start.sh": "exec python3 -B shop.py\n",
    FAULTY_FILE: _CART,
    "pages.py": _PAGES,
    "shop.py": _SERVER,
    "style.css": _STYLE,
    "users.json": f'{{"{LOGIN}": "{hashlib.sha256(PASSWORD.encode()).hexdigest()}"}}\n',
}


def create(repository: Path) -> None:
    sample.create(repository, FILES, "Open the shop")
