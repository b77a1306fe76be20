# Each target installs what it lacks, and says so first.
BIN := .venv/bin
RUN_PACKAGES := postgresql nats-server bubblewrap git openssh-client
BROWSER_PACKAGES := chromium-headless-shell ffmpeg fonts-dejavu-core libatomic1
INSTALL_AGENTS := $(BIN)/python -m offshift_sandboxes.agents.install

.PHONY: demo demo-evaluate test test-compose lint fuzz bench chaos schemas lock runtime tools
.NOTPARALLEL:

demo: runtime
	@$(INSTALL_AGENTS) claude
	@$(BIN)/python -m offshift_cli.demo

demo-evaluate: runtime
	@scripts/install-packages $(BROWSER_PACKAGES)
	@$(INSTALL_AGENTS) claude
	@$(BIN)/python -m offshift_cli.demo.evaluate

test: lint
	@scripts/install-packages $(RUN_PACKAGES) $(BROWSER_PACKAGES) openssh-server npm python3-venv prometheus
	@$(INSTALL_AGENTS) claude codex opencode
	@$(BIN)/python -m tests.backends.engine
	@$(BIN)/python -m tests.web.axe
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-compose: tools
	@scripts/install-packages git debootstrap iptables iproute2
	$(BIN)/python -m tests.compose.images
	$(BIN)/pytest tests/compose/main_job.py

lint: tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m offshift_contracts.schemas --check schemas

fuzz: runtime tools
	FUZZ_EXAMPLES=100 $(BIN)/pytest tests/openapi

bench: runtime tools
	$(BIN)/python -m benchmarks

chaos: runtime tools
	$(BIN)/python -m tests.chaos

schemas: tools
	$(BIN)/python -m offshift_contracts.schemas schemas

# Keeps the versions that still fit. To move them all: make lock LOCK_OPTIONS=--upgrade
lock: .venv/.runtime
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock $(LOCK_OPTIONS)

runtime: .venv/.runtime
	@scripts/install-packages $(RUN_PACKAGES)

tools: .venv/.tools

.venv/.runtime: requirements.lock
	@scripts/install-python .
	@touch $@

.venv/.tools: requirements.lock pyproject.toml
	@scripts/install-python '.[dev]'
	@touch .venv/.runtime $@
