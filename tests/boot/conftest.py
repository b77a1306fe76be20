import re
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from offshift_sandboxes.backends.apt_sources import apt_sources
from tests.harness import Stack


@pytest.fixture(scope="session")
def stack_with_registries(tmp_path_factory):
    """This machine may reach its package registries through a cache at a private address."""
    configured = subprocess.check_output(["npm", "config", "get", "registry"], text=True)
    urls = re.findall(r"https?://\S+", "\n".join([configured, *apt_sources().values()]))
    addresses = {found[4][0] for url in urls for found in socket.getaddrinfo(urlsplit(url).hostname, None)}
    with Stack(tmp_path_factory.mktemp("stack"), private_hosts=",".join(addresses)) as stack:
        yield stack
