# Needs Python 3.11+ and make. Only lint also needs Node, for the tools that check the pages.
# Each target first installs what it needs, into .venv and tests/node_modules.
# ARGS reaches the command behind run, test and fuzz: make run ARGS="--port 9000"

PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
NODE_TOOLS := tests/node_modules/.package-lock.json
BENCHMARKS := $(filter-out long_fuzz,$(basename $(notdir $(wildcard tests/benchmarks/*.py))))

.PHONY: help setup run test lint contract bench fuzz real-engine check-engines replies warnings

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1	/p' Makefile | expand -t 18

setup: .venv/.dev ## Install the service and the tools that test it
	@command -v npm >/dev/null && $(MAKE) --silent $(NODE_TOOLS) \
		|| echo "Node's tools are not installed, so the tests of the pages' accessibility will be skipped."

run: .venv/.service ## Serve on http://127.0.0.1:8000
	exec $(BIN)/breakeven serve $(ARGS)

# The simulator is compiled once, into a cache that every test worker and every service under test reads.
test: export NUMBA_CACHE_DIR := $(CURDIR)/.venv/numba
test: setup ## Run the tests, and print the slowest
	$(BIN)/python -c 'from breakeven.capacity.simulate import warm_up; warm_up()'
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --durations 15 $(ARGS)

lint: .venv/.dev $(NODE_TOOLS) ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm --prefix tests run --silent lint

contract: .venv/.service ## Write openapi/openapi.json from the code
	$(BIN)/python -m breakeven.api.openapi > .venv/openapi.json
	mv .venv/openapi.json openapi/openapi.json

replies: .venv/.dev ## Record the example replies of the contract again
	$(BIN)/python -m tests.support.example_replies
	$(MAKE) contract

warnings: .venv/.service ## Write the manual's table of warnings from codes.py
	$(BIN)/python -m tests.docs.warnings_page > .venv/warnings.md
	mv .venv/warnings.md docs/warnings.md

bench: .venv/.dev ## Measure speed against the targets
	@missed=; \
	for name in $(BENCHMARKS); do \
		printf '\n== %s\n' $$name; \
		$(BIN)/python -m tests.benchmarks.$$name || missed="$$missed $$name"; \
	done; \
	[ -z "$$missed" ] || { echo "Missed or failed:$$missed"; exit 1; }

fuzz: .venv/.dev ## Fuzz the readers and the contract at length
	$(BIN)/python -m tests.fuzzing.readers
	$(BIN)/python -m tests.benchmarks.long_fuzz $(ARGS)

real-engine: .venv/.dev ## Check predictions against llama-server, which must be on PATH
	$(BIN)/python -m tests.real_engine.check

check-engines: .venv/.dev ## Check the printed commands against the engines' wheels and llama-server
	$(BIN)/python -m tests.real_engine.arguments

$(BIN)/pip:
	$(if $(PYTHON),,$(error Python 3.11 or newer is needed. If it is installed, name it: make PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/.service: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the service into .venv"
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the service and its test tools into .venv"
	$(INSTALL) --editable '.[dev]'
	@touch .venv/.service $@

$(NODE_TOOLS): tests/package.json tests/package-lock.json
	@echo "Installing the tools that check the pages into tests/node_modules"
	npm --prefix tests ci --no-audit --no-fund --silent
	@touch $@
