#!/usr/bin/env bash
# Installs the lowest versions that pyproject.toml allows, and runs the main commands on them.
# What those libraries need in turn is installed at its newest. PYTHON names the interpreter.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
# Asked in the checkout, where .python-version applies.
python=$(cd "$repository" && "${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$python" -m venv env
export VIRTUAL_ENV="$scratch/env" PATH="$scratch/env/bin:$PATH" VARSCAPE_CACHE="$scratch/cache"
pip install -q uv openpyxl # openpyxl only writes the workbook below
uv pip install -q --resolution lowest-direct "$repository[dask,onnx]"
uv pip freeze -q
set -x

varscape --help
varscape fit --help >/dev/null
varscape run tabular obp-agents --quick

varscape collect CartPole-v1 --quality random --steps 1000 --out collected
varscape fit collected --agent bc --steps 100 --out cloned

# The walk of docs/logs.md.
columns=(--action decision --reward profit)
python "$repository/examples/make_log.py"
varscape map maintenance.csv "${columns[@]}" --state site,wear --bins 4 --out map
varscape fit maintenance.csv "${columns[@]}" --obs wear,site --episode machine --step week \
    --terminated broke --steps 200 --out policy
varscape evaluate policy --data maintenance.csv
printf 'machine,wear,site\n1,0.1,inland\n2,0.8,coast\n3,9.0,coast\n' >today.csv
varscape predict policy today.csv --keep machine
varscape export policy policy.onnx

# A workbook and a compressed log give the same map as plain text.
python - <<'PYTHON'
import pandas as pd
from xopen import xopen

import varscape

log = pd.read_csv("maintenance.csv", nrows=2000)
log.to_csv("short.csv", index=False)
log.to_excel("short.xlsx", index=False)
with xopen("short.csv.zst", "w") as file:
    log.to_csv(file, index=False)
plain, *others = (
    varscape.landscape(name, state="site", action="decision", reward="profit").table
    for name in ("short.csv", "short.xlsx", "short.csv.zst")
)
for other in others:
    pd.testing.assert_frame_equal(other, plain)
PYTHON
