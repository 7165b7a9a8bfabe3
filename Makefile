# Each target sets up what it needs in .venv, from Rust, Python and a C++ compiler alone.

PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
SOURCES := $(shell find rust kernels -type f -not -path '*/target/*') Cargo.toml Cargo.lock

CALLER_PATH := $(PATH)
export VIRTUAL_ENV := $(CURDIR)/$(VENV)
export PYO3_PYTHON := $(BIN)/python
export PATH := $(BIN):$(PATH)

# Without bytecode, each process of the tests would compile NumPy, ONNX or PyTorch again.
unexport PYTHONDONTWRITEBYTECODE

# The workers fill the cores, so each keeps its libraries to one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal
CARGO_TEST := cargo test --workspace --exclude egcanon-py --locked
# For release builds that are only checked, and never timed.
UNOPTIMIZED := CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off \
	CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16

.PHONY: demo test test-rust test-python test-torch test-bench test-install \
	lint lint-rust lint-python docs bench gpu-report

demo: $(VENV)/.built
	$(BIN)/egcanon demo

test: test-rust test-python

test-rust:
	$(CARGO_TEST)
	$(if $(EGCANON_CORPUS),$(CARGO_TEST) --test peers -- --ignored)

test-python: $(VENV)/.built $(VENV)/.test
	$(PYTEST) -m "not torch and not harness"

test-torch: $(VENV)/.built $(VENV)/.test $(VENV)/.test-torch
	$(PYTEST) -m torch

test-bench: $(VENV)/.built $(VENV)/.test
	$(UNOPTIMIZED) $(BIN)/pytest -m "harness and not torch"

test-install: $(VENV)/.created
	$(UNOPTIMIZED) bash tests/install.sh

lint: lint-rust lint-python

lint-rust: $(VENV)/.created
	for manifest in Cargo.toml benches/peers/Cargo.toml fuzz/Cargo.toml; do \
		cargo fmt --all --check --manifest-path $$manifest && \
		cargo clippy --workspace --all-targets --locked --manifest-path $$manifest \
			--target-dir target -- -D warnings || exit 1; \
	done

lint-python: $(VENV)/.built $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest egcanon._native

# The pages, and the files that they may link to.
MANUAL := README.md CHANGELOG.md docs examples fuzz/README.md rust/egcanon-json/examples
docs: $(VENV)/.docs
	rm -rf target/manual
	mkdir -p target/manual/source
	cp mkdocs.yml target/manual
	tar -c --exclude __pycache__ $(MANUAL) | tar -x -C target/manual/source
	cd target/manual && $(BIN)/zensical build --strict
	$(BIN)/python tests/site_links.py target/manual/site
	@echo "To read it: $(PYTHON) -m http.server --bind 127.0.0.1 --directory target/manual/site"

bench: $(VENV)/.built $(VENV)/.test
	$(BIN)/python benches/field.py $(ARGS)

# Uses the caller's own egcanon if there is one, and so needs no Rust. Otherwise it builds one.
ifneq ($(filter gpu-report,$(MAKECMDGOALS)),)
INSTALLED := $(shell PATH="$(CALLER_PATH)" $(PYTHON) -c \
	"import egcanon._native, sys; print(sys.executable)" 2>/dev/null)
endif
gpu-report: $(if $(INSTALLED),,$(VENV)/.gpu)
	"$(or $(INSTALLED),$(BIN)/python)" benches/gpu_report.py $(ARGS)

include tests/platforms.mk

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=25.1" "maturin>=1.9.4,<2"
	touch $@

$(VENV)/.built: $(VENV)/.created pyproject.toml $(SOURCES)
	$(BIN)/maturin develop --release --locked --quiet
	touch $@

$(VENV)/.test $(VENV)/.test-torch $(VENV)/.lint $(VENV)/.docs: \
		$(VENV)/.%: $(VENV)/.created pyproject.toml
	$(BIN)/pip install --quiet --no-compile --group $*
	touch $@

# The extra must match the driver. Only CUDA 13's wheel of compute-sanitizer can be run.
CUDA = $(shell nvidia-smi | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9]*\).*/\1/p')
$(VENV)/.gpu: $(VENV)/.built
	@test -n "$(CUDA)" || { echo "nvidia-smi shows no CUDA driver: pass CUDA=12 or CUDA=13"; exit 1; }
	$(BIN)/maturin develop --release --locked --quiet --extras cuda$(CUDA)
	$(BIN)/pip install --quiet pytest $(if $(filter 13,$(CUDA)),nvidia-cuda-sanitizer-api)
	touch $@
