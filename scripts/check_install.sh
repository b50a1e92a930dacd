#!/usr/bin/env bash
# Installs varscape outside the checkout, from a wheel and from git, and runs the main job.
# PYTHON names the interpreter.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
# Asked in the checkout, where .python-version applies.
python=$(cd "$repository" && "${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m venv env
env/bin/pip wheel -q --no-deps "$repository"
env/bin/pip install -q varscape-*.whl
package=$(env/bin/python -c 'import varscape; print(varscape.__path__[0])')

# Root ignores permissions, so a file also stands where each cache folder would go.
find "$package" -name __pycache__ -prune -exec rm -r {} +
find "$package" -type d -exec touch {}/__pycache__ \;
chmod -R a-w "$package"
XDG_CACHE_HOME="$scratch/cache" env/bin/varscape run tabular obp-agents
chmod -R u+w "$package"
find "$package" -name __pycache__ -delete

env/bin/pip install -q --no-deps --force-reinstall "git+file://$repository"
env/bin/varscape run bandit --quick
