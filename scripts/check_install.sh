#!/usr/bin/env bash
# Install a built wheel, and then the last commit by its git URL, and use each outside the checkout.
set -euo pipefail
python=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m build --wheel --outdir "$scratch" "$checkout" >/dev/null
"$python" -m venv "$scratch/venv"
cd "$scratch"
for source in "$scratch"/*.whl "git+file://$checkout"; do
  venv/bin/python -m pip install --quiet "$source"
  env -u PYTHONPATH METAL_KB="$(mktemp -d -p "$scratch")/metal.db" METAL_CACHE="$scratch/cache" \
    XDG_CONFIG_HOME="$scratch/config" venv/bin/python "$checkout/scripts/check_install.py"
  venv/bin/python -m pip uninstall --quiet --yes metal-advisor
done
