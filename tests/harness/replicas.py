from contextlib import contextmanager


@contextmanager
def second_replica(stack, service):
    """One more process of a stack's service, from when it serves."""
    servers = {"OFFSHIFT_NATS_URL": stack.nats_url, "OFFSHIFT_DATABASE_URL": stack.database_url}
    with stack.popen("serve", service, env=servers) as replica:
        try:
            assert any("service_started" in line for line in replica.stderr)
            yield replica
        finally:
            replica.terminate()
