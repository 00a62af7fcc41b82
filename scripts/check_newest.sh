#!/usr/bin/env bash
# Try the wheel on the newest Python that its libraries install on, with their newest versions.
# Pythons come from the PATH and, where micromamba is installed, from conda-forge.
set -euo pipefail
python=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m build --wheel --outdir "$scratch" "$checkout" >/dev/null
cd "$scratch"
wheel=$(echo ./*.whl)
unset PYTHONPATH
export METAL_KB="$scratch/metal.db" METAL_CACHE="$scratch/cache" XDG_CONFIG_HOME="$scratch/config"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

newest=$("$python" -c 'import datetime; print(datetime.date.today().year - 2011)')  # one comes each autumn
for minor in $(seq "$newest" -1 11); do
  candidate=python3.$minor
  if ! "$candidate" -c '' 2>/dev/null; then
    micromamba create --quiet --yes --prefix "./3.$minor" -c conda-forge "python=3.$minor" >/dev/null 2>&1 || continue
    candidate=./3.$minor/bin/python
  fi
  "$candidate" -m venv --clear venv
  # liac-arff is plain Python, and has no wheel.
  if venv/bin/python -m pip install --quiet --only-binary=:all: --no-binary=liac-arff "${wheel}[boosters]" >pip.log 2>&1; then
    venv/bin/python --version
    venv/bin/python "$checkout/scripts/check_install.py" --extras
    venv/bin/python "$checkout/scripts/check_recipes.py"
    exit
  fi
  echo "The libraries do not install on Python 3.$minor: $(tail -n 1 pip.log)"
done
exit 1
