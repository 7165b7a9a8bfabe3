# Builds one abi3 wheel for each platform, and tries it on the oldest Python and a recent one.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
      - uses: astral-sh/setup-uv@v7
      - name: Install the wheel and run it
        shell: bash
        run: |
          for python in 3.10 3.13; do
            run=(uv run --no-project --python "$python" --with dist/*.whl)
            "${run[@]}" egcanon demo
            "${run[@]}" --with pytest pytest tests/engine/test_against_oracle.py
          done
      - uses: actions/upload-artifact@v5
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error
