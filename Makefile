# Every target sets up what it needs in .venv, from nothing but Python 3.11+ and a C++20 compiler.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

CPP_FILES = $(shell find csrc tests examples benchmarks python -name '*.cpp' -o -name '*.h')

.PHONY: demo test lint bench install
.PRECIOUS: .venv/has-%

demo: install .venv/has-demo
	$(BIN)/python examples/clicks.py

test: install .venv/has-test .venv/has-alone
	$(BIN)/pytest $(ARGS)

bench: install .venv/has-bench
	$(BIN)/python -m benchmarks $(if $(QUICK),--quick) $(ARGS)

lint: install .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	find csrc -name '*.cpp' | xargs -n 1 -P "$$(getconf _NPROCESSORS_ONLN)" $(BIN)/clang-tidy --quiet -p build/editable

# Rebuilds only what has changed.
install: .venv/has-build
	$(BIN)/pip install --quiet --no-build-isolation --editable . --config-settings build-dir=build/editable

.venv/has-%: pyproject.toml | .venv
	$(BIN)/pip install --quiet $(if $(filter alone,$*),--no-deps) --group $*
	touch $@

.venv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
