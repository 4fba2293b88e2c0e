PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest

# The version of HTCondor that tests run on: 23, 25 or installed.
export HTCONDOR ?= 25

.PHONY: demo test test-unit test-pool lint compat test-systemd bench schedd-load limits soak stress trainers guards packages test-power test-guest install uninstall clean

demo: $(VENV)/.runtime
	@$(BIN)/janitor demo

test: lint test-unit test-pool

test-unit: $(VENV)/.dev
	$(PYTEST) -n 2 tests/unit

# Most of the time goes to waiting for HTCondor, hence more workers than cores.
test-pool: $(VENV)/.dev
	$(BIN)/python -m tests.support.condor_release
	$(BIN)/python -m tests.support.prometheus
	$(PYTEST) -n 4 --dist loadgroup tests/pool

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.removal_lint

# Needs the git history, from which it takes each release.
compat: $(VENV)/.dev
	$(PYTEST) -n 3 --dist loadgroup tests/compat

# Needs root.
test-systemd: $(VENV)/.dev
	$(PYTEST) tests/system

# Needs root. With CUTS=2, each case gets only that many of its cuts, chosen by a fixed seed.
test-power: $(VENV)/.dev
	CUTS=$(CUTS) unshare --mount $(PYTEST) -n 2 tests/power

# Needs root. The virtual machine is emulated, so this takes long.
test-guest: $(VENV)/.dev
	$(BIN)/python -m tests.guest.boot

guards: $(VENV)/.dev
	$(BIN)/python -m tests.mutations.guards $(ARGS)

bench limits soak stress trainers: $(VENV)/.dev
	$(BIN)/python -m benchmarks.$@ $(ARGS)

schedd-load: $(VENV)/.dev
	$(BIN)/python -m benchmarks.schedd_load $(ARGS)

packages: $(BIN)/pip
	PYTHON=$(BIN)/python sh packaging/build.sh

install uninstall:
	PYTHON="$(PYTHON)" sh packaging/installer/$@.sh

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "janitor needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.runtime

clean:
	rm -rf $(VENV) build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache .import_linter_cache
