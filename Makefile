PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest

.PHONY: demo test lint compat test-systemd bench soak stress guards install uninstall clean

demo: $(VENV)/.runtime
	@$(BIN)/janitor demo

# Most of the time goes to waiting for HTCondor, hence more workers than cores.
test: lint
	$(BIN)/python -m tests.support.condor_release
	$(BIN)/python -m tests.support.prometheus
	$(PYTEST) -n 4 --dist loadgroup -m "not systemd" --ignore tests/compat

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs the git history, from which it takes each release.
compat: $(VENV)/.dev
	$(PYTEST) -n 3 tests/compat

# Needs root.
test-systemd: $(VENV)/.dev
	$(PYTEST) -m systemd

bench soak stress guards: $(VENV)/.dev
	$(BIN)/python -m benchmarks.$@ $(ARGS)

install uninstall:
	PYTHON="$(PYTHON)" sh systemd/$@.sh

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
