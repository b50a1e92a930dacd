PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run test test-bounds test-lowest lint docs bench setup constraints

run: $(INSTALLED)
	@$(BIN)/varscape run tabular obp-agents

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal -m 'not long'

# The tabular tests, with every index of compiled code checked and fresh memory filled with junk.
# numba's cache would serve unchecked code, so they get an empty one.
test-bounds: $(INSTALLED)
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
	NUMBA_CACHE_DIR=$$cache NUMBA_BOUNDSCHECK=1 MALLOC_PERTURB_=1 $(BIN)/pytest -q -n 2 --dist loadfile \
		$(addprefix tests/test_,$(addsuffix .py,tabular_agents explorers sarsa finite_envs toy_text))

# The main commands, on the lowest versions that pyproject.toml allows.
test-lowest:
	PYTHON=$(PYTHON) scripts/check_lowest.sh

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict
	@echo results/site/index.html

# `make bench ONLY="tabular"` selects benchmarks by name.
bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py $(ONLY)

setup: $(INSTALLED)

# Records the versions in .venv as the tested ones.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | grep == > constraints.txt

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "varscape needs Python 3.14: make PYTHON=python3.14")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -q src
	@touch $@
