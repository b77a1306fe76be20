# `docker compose up --build --wait` runs offshift on this machine. See docs/deploying.md.
name: offshift

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  args: {BASE_IMAGE: "${OFFSHIFT_BASE_IMAGE:-debian:bookworm-slim}"}

x-health: &health {interval: 5s, timeout: 5s, retries: 5, start_period: 180s}

x-all-settings: &all-settings {path: settings/all.env, required: false}

x-container: &container
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  logging: {driver: local}

x-service: &service
  <<: *container
  build: {<<: *build, target: service}
  depends_on:
    nats: {condition: service_healthy}
  healthcheck: {<<: *health, test: [CMD, curl, -fs, --noproxy, "*", "http://127.0.0.1:9090/healthz"]}

services:
  postgres:
    <<: *container
    build: {<<: *build, target: postgres}
    volumes: [postgres:/state/data, postgres-socket:/state/socket]
    healthcheck: {<<: *health, test: [CMD, pg_isready, --quiet]}

  # Makes every password and key at the first start, and gives each container only its own.
  provision:
    build: {<<: *build, target: service}
    user: root
    network_mode: none
    command:
      - sh
      - -ec
      - offshift provision /provisioned --bus nats --host local --database-host postgres; chown -R offshift /provisioned
    environment: {OFFSHIFT_DATABASE_URL: "postgresql://offshift@/postgres?host=/state/socket"}
    depends_on:
      postgres: {condition: service_healthy}
    volumes:
      - postgres-socket:/state/socket
      - provision-keys:/provisioned/provision/keys
      - nats-keys:/provisioned/nats-1/keys
      - sessions-keys:/provisioned/sessions/keys
      - projects-keys:/provisioned/projects/keys
      - publisher-keys:/provisioned/publisher/keys
      - browser-keys:/provisioned/browser/keys
      - evaluations-keys:/provisioned/evaluations/keys
      - gateway-keys:/provisioned/gateway/keys
      - sandboxes-keys:/provisioned/sandboxes-local/keys
      - slack-keys:/provisioned/slack/keys
      - linear-keys:/provisioned/linear/keys
      - github-keys:/provisioned/github/keys

  # From the services' image, so that an upgrade restarts it with the rights that they now need.
  nats:
    <<: *service
    command: nats-server --config keys/nats.conf
    depends_on:
      provision: {condition: service_completed_successfully}
    volumes: [nats:/state/data, nats-keys:/state/keys:ro]
    healthcheck: {<<: *health, test: [CMD, curl, -fs, --noproxy, "*", "http://127.0.0.1:8222/healthz"]}

  sessions:
    <<: *service
    command: offshift serve sessions
    env_file: [*all-settings, {path: settings/sessions.env, required: false}]
    volumes: [sessions-keys:/state/keys:ro]

  # It writes to its keys when the master key is rotated.
  projects:
    <<: *service
    command: offshift serve projects
    env_file: [*all-settings, {path: settings/projects.env, required: false}]
    volumes: [projects-keys:/state/keys]
    environment: {OFFSHIFT_SANDBOX: docker}

  publisher:
    <<: *service
    command: offshift serve publisher
    env_file: [*all-settings, {path: settings/publisher.env, required: false}]
    volumes: [publisher-keys:/state/keys:ro]

  browser:
    <<: *service
    command: offshift serve browser
    env_file: [*all-settings, {path: settings/browser.env, required: false}]
    volumes: [browser-keys:/state/keys:ro]
    build: {<<: *build, target: browser}
    shm_size: 1gb

  evaluations:
    <<: *service
    command: offshift serve evaluations
    env_file: [*all-settings, {path: settings/evaluations.env, required: false}]
    volumes: [evaluations-keys:/state/keys:ro]

  gateway:
    <<: *service
    command: offshift serve gateway
    env_file: [*all-settings, {path: settings/gateway.env, required: false}]
    volumes: [gateway-keys:/state/keys:ro]
    environment: {OFFSHIFT_HOST: 0.0.0.0, OFFSHIFT_URL: "http://127.0.0.1:7420"}
    ports: ["127.0.0.1:${OFFSHIFT_PORT:-7420}:7420"]

  # Sandboxes are containers beside it, made from files that must have one path here and on the machine.
  sandboxes:
    <<: *service
    build: {<<: *build, target: sandboxes}
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    env_file: [*all-settings, {path: settings/sandboxes.env, required: false}]
    environment:
      OFFSHIFT_HOME: &sandbox-state ${OFFSHIFT_SANDBOX_STATE:-/var/lib/offshift}
    volumes:
      - {type: bind, source: *sandbox-state, target: *sandbox-state, bind: {create_host_path: true}}
      - sandboxes-keys:${OFFSHIFT_SANDBOX_STATE:-/var/lib/offshift}/keys:ro
      - ${OFFSHIFT_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock

  slack:
    <<: *service
    command: offshift serve slack
    env_file: [*all-settings, {path: settings/slack.env, required: false}]
    volumes: [slack-keys:/state/keys:ro]
    profiles: [slack]
    environment: {OFFSHIFT_BOT_HOST: 0.0.0.0}
    ports: ["127.0.0.1:7421:7421"]

  linear:
    <<: *service
    command: offshift serve linear
    env_file: [*all-settings, {path: settings/linear.env, required: false}]
    volumes: [linear-keys:/state/keys:ro]
    profiles: [linear]
    environment: {OFFSHIFT_BOT_HOST: 0.0.0.0}
    ports: ["127.0.0.1:7422:7422"]

  github:
    <<: *service
    command: offshift serve github
    env_file: [*all-settings, {path: settings/github.env, required: false}]
    volumes: [github-keys:/state/keys:ro]
    profiles: [github]
    environment: {OFFSHIFT_BOT_HOST: 0.0.0.0}
    ports: ["127.0.0.1:7423:7423"]

  prometheus:
    <<: *container
    build: {<<: *build, target: prometheus}
    volumes: [prometheus:/state/data, ./deploy/prometheus:/etc/prometheus:ro]
    ports: ["127.0.0.1:${OFFSHIFT_PROMETHEUS_PORT:-9090}:9090"]
    healthcheck: {<<: *health, test: [CMD, curl, -fs, --noproxy, "*", "http://127.0.0.1:9090/-/ready"]}

  # It has no account, and so no password: whoever reaches it may look, and change nothing.
  grafana:
    <<: *container
    image: ${OFFSHIFT_GRAFANA_IMAGE:-grafana/grafana:11.6.0}
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:${OFFSHIFT_GRAFANA_PORT:-3000}:3000"]
    healthcheck: {<<: *health, test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]}

volumes:
  postgres:
  postgres-socket:
  nats:
  prometheus:
  provision-keys:
  nats-keys:
  sessions-keys:
  projects-keys:
  publisher-keys:
  browser-keys:
  evaluations-keys:
  gateway-keys:
  sandboxes-keys:
  slack-keys:
  linear-keys:
  github-keys:
