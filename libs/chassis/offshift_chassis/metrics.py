"""The metrics that the chassis keeps. Labels take only a bounded set of values."""

from prometheus_client import Counter, Histogram

REQUEST_SECONDS = Histogram("offshift_request_seconds", "Time to answer a request on the bus", ["service", "request"])
PARKED = Counter("offshift_parked_messages", "Events that a service could not read", ["service"])
APPENDED = Counter("offshift_appended_events", "Events appended to a service's logs", ["service"])
COMMITS = Counter("offshift_commits", "Transactions that appended events", ["service"])
