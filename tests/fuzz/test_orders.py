"""The orders that a supervisor reads from its host."""

import io
import json
from contextlib import suppress

from hypothesis import strategies as st

from offshift_supervisor import wire
from offshift_supervisor.orders import Orders
from tests.fuzz.making import damaged, fuzz

TEXTS = st.lists(st.text(max_size=8), min_size=1, max_size=5)


class Supervisor:
    """Stands for the spool and for the processes."""

    def __init__(self):
        self.written, self.receipts = [], []
        self.orders = Orders(self, self)

    def write(self, text):
        self.written.append(text)

    def confirm(self, number):
        pass

    def add(self, kind, process, payload):
        assert kind == wire.OBEYED
        self.receipts.append(int(payload))


def ordered(texts):
    """Each line repeats the order before, as when its receipt is still on the way."""
    orders = [{"order": at, "verb": "write", "arguments": {"text": text}} for at, text in enumerate(texts, 1)]
    messages = ({"frame": 0, "orders": orders[max(0, at - 1) : at + 1]} for at in range(len(orders)))
    return b"".join(json.dumps(message, ensure_ascii=False).encode() + b"\n" for message in messages)


@fuzz(texts=TEXTS, cuts=st.lists(st.integers(0, 600), max_size=3))
def test_each_order_is_obeyed_once_and_in_order_wherever_connections_break(texts, cuts):
    supervisor, stream = Supervisor(), ordered(texts)
    for cut in (*cuts, None, None):
        supervisor.orders.obey(io.BytesIO(stream[:cut]))
    assert supervisor.written == texts
    assert supervisor.receipts == list(range(1, len(texts) + 1))


@fuzz(stream=TEXTS.map(ordered).flatmap(damaged))
def test_damaged_orders_are_refused_or_get_receipts_that_only_rise(stream):
    supervisor = Supervisor()
    # Any of these ends the supervisor, and so its sandbox.
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        supervisor.orders.obey(io.BytesIO(stream))
    assert supervisor.receipts == sorted(set(supervisor.receipts))
    assert len(supervisor.receipts) <= len(supervisor.written)
