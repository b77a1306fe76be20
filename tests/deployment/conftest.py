import pytest

from tests.chaos.cluster import Cluster

SETTINGS = {"max_sandboxes": 1, "lease_seconds": 1, "host_lost_seconds": 6}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One NATS node, one replica of each service that a prompt needs, and the hosts `a` and `b`."""
    services = ("sessions", "projects", "publisher", "gateway")
    with Cluster(tmp_path_factory.mktemp("cluster"), nodes=1, replicas=1, services=services, **SETTINGS) as cluster:
        yield cluster
