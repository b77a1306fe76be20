"""The supervisor: process 1 of a sandbox. It runs what the host orders, and outlives the host's restarts."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

from offshift_supervisor import layout, relay
from offshift_supervisor.orders import Orders
from offshift_supervisor.processes import Processes
from offshift_supervisor.spool import Spool

# Sandboxes yield the processor to the services.
NICENESS = 10


def obey_host(spool: Spool, processes: Processes) -> None:
    orders = Orders(spool, processes)
    while True:
        began = time.monotonic()
        with suppress(OSError), relay.connect_to_broker(layout.CONTROL_CHANNEL) as host, host.makefile("rb") as lines:
            spool.send_to(host)
            orders.obey(lines)
        spool.send_to(None)
        # At once after a connection that lasted: a session that takes a spare is waiting.
        time.sleep(max(0, began + 0.02 - time.monotonic()))


def obey_or_die(spool: Spool, processes: Processes) -> None:
    """A sandbox that can take no orders must end, so that its host notices."""
    try:
        obey_host(spool, processes)
    except Exception as error:
        print(f"the supervisor failed: {error!r}", file=sys.stderr, flush=True)
        os._exit(1)


def main() -> None:
    if os.getpid() != 1:
        sys.exit("the supervisor runs only as process 1 of a sandbox, since it kills all other processes")
    # With no handler of its own, process 1 ignores every signal from inside the sandbox.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    os.umask(0o022)
    os.nice(NICENESS)
    relay.listen(layout.PROXY_PORT, layout.PROXY_CHANNEL)
    relay.listen(layout.API_PORT, layout.API_CHANNEL)
    threading.Thread(target=relay.offer_inward, daemon=True).start()
    spool = Spool()
    processes = Processes(spool)
    threading.Thread(target=obey_or_die, args=[spool, processes], daemon=True).start()
    while True:
        signal.sigwait([signal.SIGCHLD])
        processes.reap()


main()
