"""Who is asking, and what they may do. Every right is checked here, and what is not granted is denied."""

import hmac
import secrets
from http import HTTPStatus
from typing import Literal, get_args

from offshift_chassis.home import ADMIN_TOKEN_FILE, kept_secret
from offshift_contracts.access import Action, Person
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Author

Right = Action | Literal["manage_credentials"]

ADMIN = Person(id="admin", author=Author(name="offshift admin", email="admin@offshift.invalid"))
_GRANTS: dict[str, tuple[Person, frozenset[Right]]] = {
    ADMIN.id: (ADMIN, frozenset((*get_args(Action), "manage_credentials"))),
}


class People:
    def __init__(self) -> None:
        self._admin_token = kept_secret(ADMIN_TOKEN_FILE, lambda: f"offshift_{secrets.token_urlsafe(32)}").encode()

    def authenticate(self, token: str) -> Person:
        if not hmac.compare_digest(token.encode(), self._admin_token):
            detail = "this token is not valid; `offshift token` prints the local one"
            raise Refusal("unauthorized", detail, HTTPStatus.UNAUTHORIZED)
        return ADMIN

    def require(self, person_id: str, right: Right) -> Person:
        person, rights = _GRANTS.get(person_id, (None, frozenset()))
        if person is None or right not in rights:
            raise Refusal("forbidden", f"{person_id} does not have the right {right}", HTTPStatus.FORBIDDEN)
        return person
