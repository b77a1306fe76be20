"""How a request is refused."""

from http import HTTPStatus

from offshift_contracts.message import Reply
from offshift_contracts.values import Failure


class Refused(Reply):
    code: str
    detail: str
    status: int
    fields: dict[str, str] = {}


class Refusal(Exception):
    """Raised by a handler, and raised again in the service that asked. `code` is stable; `detail` is for a person.

    `fields` are further facts for programs, and become members of the HTTP problem.
    """

    def __init__(
        self,
        code: str,
        detail: str,
        status: int = HTTPStatus.UNPROCESSABLE_ENTITY,
        fields: dict[str, str] | None = None,
    ) -> None:
        super().__init__(detail)
        self.code, self.detail, self.status, self.fields = code, detail, status, fields or {}

    @property
    def is_passing(self) -> bool:
        """The service that was asked is at fault, and is to be asked again."""
        return self.status >= HTTPStatus.INTERNAL_SERVER_ERROR

    @property
    def failure(self) -> Failure:
        return Failure(code=self.code, message=self.detail)


class Unavailable(Refusal):
    """Nothing was decided, and asking again may work."""

    CODE = "unavailable"

    def __init__(self, detail: str) -> None:
        super().__init__(self.CODE, detail, HTTPStatus.SERVICE_UNAVAILABLE)
