"""The local stack as the client commands see it. This module is light, so that they start fast."""

from offshift_chassis.home import ADMIN_TOKEN_FILE, read_key, secret_path
from offshift_cli.main import CommandError
from offshift_cli.stack.record import running_stack


def local_url() -> str | None:
    """The gateway's address, if this state directory's stack is up."""
    record = running_stack()
    return record["url"] if record and record["ready"] else None


def local_token() -> str:
    try:
        return read_key(secret_path(ADMIN_TOKEN_FILE))
    except FileNotFoundError:
        raise CommandError("there is no local token yet; `offshift up` makes one") from None
    except OSError as error:
        raise CommandError(f"the local token cannot be read: {error}") from None


def ensure_up() -> str:
    """The gateway's address, after starting the stack if it was not up."""
    if url := local_url():
        return url
    from offshift_cli.stack.launcher import launch_detached
    from offshift_cli.stack.plan import Plan

    return launch_detached(Plan())
