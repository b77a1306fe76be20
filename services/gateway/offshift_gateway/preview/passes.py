"""What lets a browser into one preview. Sealed, so any replica can read it, and nobody else can."""

import hashlib
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Literal

from cryptography.exceptions import InvalidTag

from offshift_chassis.sealing import Seal
from offshift_contracts.access import Secret
from offshift_contracts.message import Model

Form = Literal["link", "cookie"]
SECONDS: dict[Form, int] = {"link": 60, "cookie": 12 * 3600}


class Pass(Model):
    credential: Secret
    session: str
    origin: str
    expires: float = 0


class Passes:
    def __init__(self, key: str) -> None:
        self._seal = Seal(hashlib.sha256(f"preview {key}".encode()).hexdigest())

    def write(self, given: Pass, form: Form) -> str:
        plain = given.but(expires=time.time() + SECONDS[form]).model_dump_json().encode()
        return urlsafe_b64encode(self._seal.close(plain, f"{form} {given.session}")).decode().rstrip("=")

    def read(self, text: str, form: Form, session: str) -> Pass | None:
        try:
            found = Pass.model_validate_json(self._seal.open(urlsafe_b64decode(f"{text}=="), f"{form} {session}"))
        except (InvalidTag, ValueError):
            return None
        return found if time.time() < found.expires else None
