#!/usr/bin/env bash
# Installs egcanon as a user would, outside the checkout, and runs it there.
# By default it installs a wheel built from the sdist; with "git", the committed checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv "$scratch/env"
bin=$scratch/env/bin
if [ "${1:-sdist}" = git ]; then
    source=git+file://$checkout
else
    (cd "$checkout" && maturin sdist --out "$scratch")
    "$bin/pip" wheel --quiet --no-deps --wheel-dir "$scratch" "$scratch"/egcanon-*.tar.gz
    source=$(echo "$scratch"/egcanon-*-abi3-*.whl)
fi
cd "$scratch"
unset PYTHONPATH
"$bin/pip" install --quiet "$source"
"$bin/egcanon" demo
"$bin/python" "$checkout/tests/installed.py"
