import asyncio
import inspect
import time

PATIENCE = 60


def wait_until(condition, timeout=PATIENCE):
    """The first true value of `condition()`."""
    began = time.monotonic()
    while not (value := condition()):
        assert time.monotonic() < began + timeout, f"{condition.__qualname__} was still {value!r} after {timeout} s"
        time.sleep(_pause(began))
    return value


async def eventually(condition, timeout=PATIENCE):
    """`wait_until` for async tests. The condition may be async too."""
    began = time.monotonic()
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < began + timeout, f"{condition.__qualname__} was still {value!r} after {timeout} s"
        await asyncio.sleep(_pause(began))


def _pause(began):
    """Each look costs the stack some work, so a long wait looks less often."""
    return min(0.02 + (time.monotonic() - began) / 10, 0.25)
