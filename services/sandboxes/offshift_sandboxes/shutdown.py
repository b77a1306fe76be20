"""`python -m offshift_sandboxes.shutdown` ends this state directory's sandboxes, once its services have stopped.

The next start reports what became of them.
"""

import asyncio

from offshift_sandboxes import bubblewrap
from offshift_sandboxes.identity import host_id

if __name__ == "__main__":
    asyncio.run(bubblewrap.kill(host_id()))
