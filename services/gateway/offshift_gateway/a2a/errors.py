"""Refusals as the protocol's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from a2a.utils import errors
from pydantic import ValidationError

from offshift_contracts.problems import Refusal, Unavailable
from offshift_gateway.problems import describe_fields

ERRORS: dict[str, type[errors.A2AError]] = {
    "task_not_found": errors.TaskNotFoundError,
    "session_not_found": errors.TaskNotFoundError,
    "prompt_not_found": errors.TaskNotFoundError,
    "push_config_not_found": errors.TaskNotFoundError,
    "not_cancelable": errors.TaskNotCancelableError,
    "unsupported": errors.UnsupportedOperationError,
    "unsupported_part": errors.ContentTypeNotSupportedError,
    Unavailable.CODE: errors.InternalError,
}


@contextmanager
def as_protocol_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise errors.InvalidParamsError(describe_fields(error.errors()), {"code": "invalid_request"}) from None
    except Refusal as refusal:
        raise ERRORS.get(refusal.code, errors.InvalidParamsError)(refusal.detail, {"code": refusal.code}) from None
