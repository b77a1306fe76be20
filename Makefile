# Each target installs what it lacks, and says so first.
BIN := .venv/bin
INSTALL_PACKAGES := cli/offshift_cli/stack/install-packages

.PHONY: demo demo-evaluate test test-compose lint fuzz bench chaos docs schemas lock runtime packages tools
.NOTPARALLEL:

demo: runtime
	@$(BIN)/offshift install claude
	@$(BIN)/python -m offshift_cli.demo

demo-evaluate: runtime
	@$(BIN)/offshift install browser claude
	@$(BIN)/python -m offshift_cli.demo.evaluate

test: lint
	@$(INSTALL_PACKAGES) run browser curl jq openssh-server npm python3-venv prometheus
	@$(BIN)/offshift install claude codex opencode
	@$(BIN)/python -m tests.backends.engine
	@$(BIN)/python -m tests.web.axe
	$(BIN)/pytest --numprocesses 3 --dist worksteal

test-compose: tools
	@$(INSTALL_PACKAGES) git debootstrap iptables iproute2
	$(BIN)/python -m tests.compose.images
	$(BIN)/pytest tests/compose/main_job.py

lint: tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m offshift_contracts.schemas --check schemas
	$(BIN)/python -m scripts.reference --check

fuzz: runtime tools
	FUZZ_EXAMPLES=1000 $(BIN)/pytest tests/fuzz --timeout 1200
	FUZZ_EXAMPLES=100 $(BIN)/pytest tests/openapi

bench: runtime tools
	$(BIN)/python -m benchmarks

chaos: runtime tools
	$(BIN)/python -m tests.chaos

docs: tools
	$(BIN)/python -m scripts.reference

schemas: tools
	$(BIN)/python -m offshift_contracts.schemas schemas

# Keeps the versions that still fit. To move them all: make lock LOCK_OPTIONS=--upgrade
lock: .venv/.runtime
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock $(LOCK_OPTIONS)

runtime: packages .venv/.runtime

packages:
	@$(INSTALL_PACKAGES) run venv

tools: .venv/.tools

.venv/.runtime: requirements.lock
	@scripts/install-python .
	@touch $@

.venv/.tools: requirements.lock pyproject.toml
	@scripts/install-python '.[dev]'
	@touch .venv/.runtime $@
