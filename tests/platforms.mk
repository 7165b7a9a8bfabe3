# Checks on the oldest versions that we declare, and on other platforms. The Makefile includes this.
# micromamba installs the toolchains into $(TOOLS), where their builds also go.

TOOLS ?= $(CURDIR)/target/tools
RUST_FLOOR := $(shell sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
PYTHON_FLOOR := $(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)
OTHER_TARGETS := aarch64-unknown-linux-gnu aarch64-apple-darwin x86_64-pc-windows-msvc

# Named after the floors, so that raising one can't leave the old toolchain in use.
OLDEST := $(TOOLS)/rust$(RUST_FLOOR)-python$(PYTHON_FLOOR)
ON_OLDEST := env -u VIRTUAL_ENV PATH="$(OLDEST)/bin:$(CALLER_PATH)" \
	PYO3_PYTHON=$(OLDEST)/bin/python CARGO_TARGET_DIR=$(TOOLS)/target
INSTALL_AT_FLOORS := $(ON_OLDEST) uv pip install --quiet --python $(OLDEST)/bin/python \
	--constraints $(TOOLS)/floors.txt

# A part of the suite for each requirement. `FLOOR_TESTS=tests` runs all of it.
FLOOR_TESTS ?= tests/engine/test_image.py tests/engine/test_against_oracle.py \
	tests/files/test_npz.py tests/saturation/test_report.py tests/extractor/test_cases.py \
	tests/onnx_pass/test_api.py tests/onnx_pass/test_optimize.py \
	tests/fx_pass/test_interface.py tests/fx_pass/test_optimize.py

.PHONY: test-floors check-targets test-aarch64 lint-workflows

# Every `>=` in pyproject.toml becomes `==`, so a floor that can't be installed fails too.
test-floors: $(OLDEST)/.created
	grep -o '"[a-z0-9-]\{1,\}>=[0-9.]*' pyproject.toml | sed 's/"//; s/>=/==/' > $(TOOLS)/floors.txt
	$(INSTALL_AT_FLOORS) maturin pytest onnxruntime
	$(ON_OLDEST) $(UNOPTIMIZED) maturin build --release --locked --quiet --compatibility linux \
		--out $(TOOLS)/wheel
	$(INSTALL_AT_FLOORS) --reinstall-package egcanon \
		"$$(ls -t $(TOOLS)/wheel/*.whl | head -1)[exact,onnx,plot,torch]"
	$(ON_OLDEST) OMP_NUM_THREADS=1 python -m pytest -m "not harness" $(FLOOR_TESTS)

check-targets: $(OLDEST)/.created
	$(ON_OLDEST) PYO3_NO_PYTHON=1 cargo check --workspace --locked $(OTHER_TARGETS:%=--target %)

# Needs Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
test-aarch64: $(OLDEST)/.created
	$(ON_OLDEST) CARGO_PROFILE_TEST_OPT_LEVEL=1 \
		CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
		CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
		$(CARGO_TEST) --target aarch64-unknown-linux-gnu

lint-workflows: $(OLDEST)/.created
	$(ON_OLDEST) actionlint

$(OLDEST)/.created:
	micromamba create --quiet --yes --prefix $(OLDEST) --channel conda-forge \
		python=$(PYTHON_FLOOR) rust=$(RUST_FLOOR) $(OTHER_TARGETS:%=rust-std-%=$(RUST_FLOOR)) \
		uv actionlint shellcheck
	touch $@
