"""What the tests share. The fixtures made from these are in `tests/conftest.py`."""

from tests.harness.receiver import Call, Receiver
from tests.harness.repository import Repository, git
from tests.harness.servers import Servers, running
from tests.harness.stack import Stack, clean_environment
from tests.harness.waiting import eventually, wait_until

__all__ = [
    "Call",
    "Receiver",
    "Repository",
    "Servers",
    "Stack",
    "clean_environment",
    "eventually",
    "git",
    "running",
    "wait_until",
]
