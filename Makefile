PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PINS ?= constraints.txt
PIP := $(BIN)/pip install --quiet --prefer-binary
INSTALL := $(PIP) --constraint $(PINS) --editable
COMPILED := llvmlite,matplotlib,numba,numpy,pandas,pyarrow,pydantic-core,scikit-learn,scipy

.PHONY: run test test-slow test-colab test-newest lint docs torch bench standard

run: $(VENV)/.run
	$(BIN)/fairbench run suites/streaming.toml

test: $(VENV)/.test
	@$(BIN)/python -m compileall -q fairbench plugins  # or each worker that a test starts compiles them again
	$(BIN)/pytest --numprocesses 2 -m "not slow"

test-slow: $(VENV)/.test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

test-colab:
	$(MAKE) test VENV=.venv-colab PINS=constraints-colab.txt

test-newest:
	NEWEST_PYTHON="$(NEWEST_PYTHON)" scripts/test_newest.sh $(ONLY)

# The tests of PyTorch are skipped without it. On Linux, install its CPU build first, or pip takes gigabytes for CUDA.
torch: $(VENV)/.torch

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/site --doctree-dir build/doctrees . build/docs

# The peers get an environment of their own, since one of them installs a package called `tests`.
bench:
	$(MAKE) .venv-bench/.bench VENV=.venv-bench
	.venv-bench/bin/python benchmarks/run.py $(ONLY)

standard: $(VENV)/.test
	$(BIN)/python scripts/standard.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Where the pinned versions have no wheels, as on an Intel Mac or a new Python, take the newest that do.
$(VENV)/.run: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) . --only-binary $(COMPILED) || $(PIP) --editable .
	@touch $@

$(VENV)/.test $(VENV)/.dev $(VENV)/.bench $(VENV)/.torch: $(VENV)/.%: pyproject.toml $(PINS) | $(BIN)/pip
	$(INSTALL) ".[$*]"
	@touch $@
