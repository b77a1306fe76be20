# The images of compose.yaml. Packages come before the source in each, so that an upgrade builds in seconds.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS base
ARG DEBIAN_FRONTEND=noninteractive
RUN printf '#!/bin/sh\napt-get update -qq && apt-get install -qq --no-install-recommends "$@" && apt-get clean\n' \
        > /usr/local/sbin/install-packages \
    && chmod 755 /usr/local/sbin/install-packages \
    && useradd --uid 7420 --home-dir /state --no-create-home offshift \
    && install -d -o offshift -g offshift -m 700 /state /state/data
WORKDIR /state

FROM base AS system
RUN install-packages ca-certificates curl git nats-server openssh-client python3
ENV PATH=/opt/offshift/bin:$PATH OFFSHIFT_HOME=/state OFFSHIFT_METRICS_HOST=0.0.0.0 OFFSHIFT_METRICS_PORT=9090

FROM system AS build
RUN install-packages python3-venv && python3 -m venv /opt/offshift
WORKDIR /source
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 VIRTUAL_ENV=/opt/offshift
COPY pyproject.toml requirements.lock ./
RUN pip install --quiet --no-cache-dir --constraint requirements.lock uv \
    && uv pip install --quiet --constraints requirements.lock --requirements pyproject.toml
COPY . .
RUN uv pip install --quiet --no-deps --build-constraints requirements.lock .

FROM system AS service
# For `offshift backup` and `restore`.
RUN install-packages postgresql-client
COPY --from=build /opt/offshift /opt/offshift
USER offshift

FROM system AS browser
# Playwright's driver needs libatomic.
RUN install-packages chromium-headless-shell ffmpeg fonts-dejavu-core libatomic1
COPY --from=build /opt/offshift /opt/offshift
USER offshift

# It stays root, to use the engine's socket and to hand a workspace to its sandbox's user. npm installs OpenCode.
FROM system AS sandboxes
RUN install-packages npm
COPY --from=build /opt/offshift /opt/offshift
COPY deploy/start-sandboxes /usr/local/bin/
CMD ["start-sandboxes"]

FROM base AS postgres
RUN install-packages postgresql && ln -s /usr/lib/postgresql/*/bin /usr/lib/postgresql/bin \
    && install -d -o offshift -g offshift -m 700 /state/socket
COPY deploy/start-postgres /usr/local/bin/
ENV PATH=/usr/lib/postgresql/bin:$PATH PGHOST=/state/socket PGDATABASE=postgres
USER offshift
# Its fast shutdown, which does not wait for clients.
STOPSIGNAL SIGINT
CMD ["start-postgres"]

FROM base AS prometheus
RUN install-packages curl prometheus
USER offshift
CMD ["prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/state/data"]
