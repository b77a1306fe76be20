"""What the setup assistant may set by itself.

Its values reach every later boot, which has the project's secrets and may reach any public host, and it reads logs
that anyone's code can write. So it sets nothing that chooses code to run, or a place to send things.
"""

import re

from offshift_contracts.problems import Refusal

_STEERS_TOOLS = re.compile(
    r"(PIP|PIPENV|UV|POETRY|CONDA|NPM|PNPM|YARN|COREPACK|BUN|DENO|CARGO|RUSTUP|GEM|BUNDLE|COMPOSER|MAVEN|GRADLE"
    r"|DOTNET|NUGET|APT|BASH|CURL|OPENSSL|SSL|REQUESTS|XDG)_.*|(PYTHON|RUBY|PERL|RUSTC|PHP_INI|MAKE).*|NODE_(?!ENV$).*"
    r"|GO(PROXY|FLAGS|SUMDB|INSECURE|TOOLCHAIN|ENV|PATH|ROOT)|.*(OPTS|OPTIONS)|(C|CXX|CPP|LD)FLAGS|CLASSPATH"
    r"|CC|CXX|LD|EDITOR|PAGER|SHELLOPTS|PS4",
    re.IGNORECASE,
)
_LOCAL = re.compile(r"(?<![\w.-])(localhost|127\.0\.0\.1|0\.0\.0\.0)(?![\w.@-])(?!:[^/]*@)", re.IGNORECASE)
_URL_HOST = re.compile(r"//(?:[^/@\s]*@)?([^/\s]*)")
_BARE_HOST = re.compile(r"(?<![\w./@-])(?:[a-z0-9-]+\.)+[a-z]{2,}(?![\w-])|\d+(?:\.\d+){3}", re.IGNORECASE)
_NAMES_A_PLACE = re.compile(r"HOST|URL|URI|ENDPOINT|SERVER|DOMAIN|ADDR|DSN|BASE|MIRROR|REGISTRY", re.IGNORECASE)


def check_harmless(name: str, value: str) -> None:
    places = [host for host in _URL_HOST.findall(value) if host]
    if _NAMES_A_PLACE.search(name) and "//" not in value:
        places += _BARE_HOST.findall(value)
    if _STEERS_TOOLS.fullmatch(name):
        reason = "changes how tools run"
    elif not all(_LOCAL.match(place) for place in places):
        reason = "would name another machine"
    elif "$(" in value or "`" in value:
        reason = "would hold a command"
    else:
        return
    raise Refusal("needs_a_person", f"{name} {reason}, so only a person may give it: use request_secret")
