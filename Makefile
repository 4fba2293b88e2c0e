PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest
# Most of the time goes to waiting for HTCondor, hence more workers than cores.
POOL_WORKERS ?= 9

# The version of HTCondor that tests run on: 23, 25 or installed.
export HTCONDOR ?= 25

# `make help` prints the lines that begin with ##, and each target that has ## after it.
.PHONY: $(shell sed -n 's/^\([a-z0-9-]*\):.*/\1/p' Makefile)

## Use

demo: $(VENV)/.runtime ## Sweep a sample spool, with no HTCondor (the default)
	@$(BIN)/janitor demo

packages: $(BIN)/pip ## Build the .deb and the .rpm into dist/
	PYTHON=$(BIN)/python sh packaging/build.sh

install: ## Install or upgrade janitor and its service, as root
	PYTHON="$(PYTHON)" sh packaging/installer/install.sh

uninstall: ## Remove them again, but no data, as root
	sh packaging/installer/uninstall.sh

clean: ## Delete the venv, the packages and the caches
	rm -rf $(VENV) build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache .import_linter_cache

help: ## List the targets
	@awk -F ':.*## ' '/^## / { print gap substr($$0, 4) ":"; gap = "\n" } \
		/^[a-z0-9-]+:.*## / { printf "  %-20s %s\n", $$1, $$2 }' Makefile

## Tests that .ci/run runs

test: lint ## Run the next three
	$(MAKE) test-pool ARGS=tests/unit

lint: $(VENV)/.dev ## Check the style, the types and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.removal_lint

test-unit: $(VENV)/.dev ## Run the tests that need no daemon
	$(PYTEST) -n 2 tests/unit

# Each worker loads every test, which is quicker from cached byte code.
test-pool: $(VENV)/.dev ## Test with real daemons: HTCONDOR=25, 23 or installed
	$(BIN)/python -m tests.support.condor_release
	$(BIN)/python -m tests.support.prometheus
	PYTHONDONTWRITEBYTECODE= $(PYTEST) -n $(POOL_WORKERS) --dist loadgroup tests/pool $(ARGS)

test-htcondor-23: ## Run the tests that depend on the version, on 23
	$(MAKE) test-pool HTCONDOR=23 ARGS="-m by_version"

compat: $(VENV)/.dev ## Compare with the releases (RECORD=COMMIT: add one)
	$(BIN)/python -m tests.support.condor_release
	$(PYTEST) -n 3 tests/compat

test-mutations: $(VENV)/.dev ## Switch off each safety check, and see a test fail
	$(BIN)/python -m tests.mutations.guards $(ARGS)

test-power-cuts: $(VENV)/.dev ## Cut the power of disk images, as root (CUTS=2: fewer)
	CUTS=$(CUTS) unshare --mount $(PYTEST) -n 2 tests/power

test-systemd: $(VENV)/.dev ## Test the packages, installer and units, as root
	$(PYTEST) tests/system

## Long runs, outside CI

test-nfs-and-quotas: $(VENV)/.dev ## Test on NFS and XFS in a virtual machine, as root
	$(BIN)/python -m tests.guest.boot

test-trainers: $(VENV)/.dev ## Run the manual's Trainer and Lightning recipes
	$(BIN)/python -m benchmarks.trainers $(ARGS)

bench: $(VENV)/.dev ## Measure janitor on a busy access point
	$(BIN)/python -m benchmarks.bench $(ARGS)

bench-limits: $(VENV)/.dev ## Measure what the limits cost the schedd
	$(BIN)/python -m benchmarks.limits $(ARGS)

bench-schedd-load: $(VENV)/.dev ## Measure what publishing and a commit cost the schedd
	$(BIN)/python -m benchmarks.schedd_load $(ARGS)

bench-soak: $(VENV)/.dev ## Watch the service's memory over 1,000 sweeps
	$(BIN)/python -m benchmarks.soak $(ARGS)

bench-stress: $(VENV)/.dev ## Sweep while jobs keep starting, and count the holds
	$(BIN)/python -m benchmarks.stress $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "janitor needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.runtime
