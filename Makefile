# Each target sets up what it needs in .venv, from Rust, Python and a C++ compiler alone.

PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
SOURCES := $(shell find rust kernels -type f -not -path '*/target/*') Cargo.toml Cargo.lock

export VIRTUAL_ENV := $(CURDIR)/$(VENV)
export PYO3_PYTHON := $(BIN)/python
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-torch test-install lint bench

demo: $(VENV)/.built
	$(BIN)/egcanon demo

test: $(VENV)/.built $(VENV)/.test
	cargo test --workspace --exclude egcanon-py --locked
	$(BIN)/pytest -m "not torch"

test-torch: $(VENV)/.built $(VENV)/.test $(VENV)/.test-torch
	$(BIN)/pytest -m torch

test-install: $(VENV)/.created
	bash tests/install.sh

lint: $(VENV)/.built $(VENV)/.test $(VENV)/.lint
	for manifest in Cargo.toml benches/peers/Cargo.toml fuzz/Cargo.toml; do \
		cargo fmt --all --check --manifest-path $$manifest && \
		cargo clippy --workspace --all-targets --locked --manifest-path $$manifest \
			--target-dir target -- -D warnings || exit 1; \
	done
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest egcanon._native

bench: $(VENV)/.built $(VENV)/.test
	$(BIN)/python benches/field.py $(ARGS)

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=25.1" "maturin>=1.9.4,<2"
	touch $@

$(VENV)/.built: $(VENV)/.created pyproject.toml $(SOURCES)
	$(BIN)/maturin develop --release --locked --quiet
	touch $@

$(VENV)/.test $(VENV)/.test-torch $(VENV)/.lint: $(VENV)/.%: $(VENV)/.created pyproject.toml
	$(BIN)/pip install --quiet --no-compile --group $*
	touch $@
