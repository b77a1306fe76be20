"""Keys and hosts as people paste them. An error here never repeats the value."""

import re
from urllib.parse import urlsplit

from offshift_chassis.addresses import host_and_port, plain_host

_PRIVATE_KEY = re.compile(r"-----BEGIN ([A-Z0-9 ]*)PRIVATE KEY-----\n.+\n-----END \1PRIVATE KEY-----", re.DOTALL)
# How OpenSSH's format starts, in base64, when its cipher is "none".
_OPENSSH_WITHOUT_PASSPHRASE = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.removeprefix("\ufeff").splitlines() if line.strip()]


def one_line_key(text: str) -> str:
    key = "\n".join(_lines(text))
    if not re.fullmatch(r"[!-~]+", key):
        raise ValueError("a key or token is one word of printable ASCII, with no spaces or line breaks inside")
    return key


def ssh_key(text: str) -> str:
    """OpenSSH reads a key only with plain line ends, and one after the last line."""
    found = _PRIVATE_KEY.search("\n".join(_lines(text)))
    if not found:
        raise ValueError("this is not a private SSH key: give the whole file that starts with -----BEGIN, not the .pub")
    is_locked = found[1] == "OPENSSH " and _OPENSSH_WITHOUT_PASSPHRASE not in found[0]
    if is_locked or "ENCRYPTED " in found[1] or "Proc-Type: 4,ENCRYPTED" in found[0]:
        raise ValueError("this SSH key has a passphrase, and nobody will be there to type it: use a key without one")
    return f"{found[0]}\n"


def git_host(text: str) -> str:
    """`name` or `name:port`, from that or from a URL."""
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        name, port = plain_host(parts.hostname or ""), parts.port
    except ValueError:
        name, port = "", None
    if not re.fullmatch(r"[\w.:-]+", name):
        raise ValueError("the host must be a name such as github.com, or a name and a port")
    return host_and_port(name, port)
