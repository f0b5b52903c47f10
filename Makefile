# Each target sets up what it needs in .venv. CONTRIBUTING.md says what they are for.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
CONDA ?= $(shell command -v micromamba || command -v mamba || echo conda)
NEWEST_PYTHON ?= 3.14
# For `make bench ONLY=tpdml`.
ONLY ?=
# A kernel named python3 must be this environment's, whatever the user has installed.
export JUPYTER_PREFER_ENV_PATH = 1

INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# The lessons come first and stay first, so that no worker is left alone with a long one at the end.
PYTEST = -m pytest -n auto --maxprocesses 4 --dist loadscope --no-loadscope-reorder \
	--nbval --nbval-current-env --nbval-cell-timeout 300 --doctest-modules
# Lesson 21 needs PyTorch and a download, so only test-deep runs it.
DEEP_LESSON = notebooks/21_a_real_encoder.ipynb
LESSONS = $(filter-out $(DEEP_LESSON),$(wildcard notebooks/*.ipynb))
ALL_TESTS = $(PYTEST) $(LESSONS) notebooks/labs/source tests dmlteach
# The test workers share the cores between them.
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# Two versions of Numba must not share a cache.
APART = $(ONE_THREAD) NUMBA_CACHE_DIR=$(CURDIR)/.envs/$(@:test-%=%)/numba-cache

.PHONY: lab table2 test test-slow lint test-install test-browser test-grading test-octave test-sweep \
	test-answers test-released test-conda test-lowest test-newest test-unpinned release-check \
	test-deep notebooks labs docs bench

lab: $(VENV)/base
	$(BIN)/dmlteach lab

table2: $(VENV)/base
	$(BIN)/dmlteach reproduce table2 --quick

test: $(VENV)/with-test
	$(ONE_THREAD) $(BIN)/python $(PYTEST) -m "not (slow or browser or install)" $(LESSONS) tests dmlteach

test-slow: $(VENV)/with-test
	$(ONE_THREAD) $(BIN)/python $(PYTEST) -m slow tests

lint: $(VENV)/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-install: $(VENV)/with-test
	$(BIN)/python -m pytest -m install tests/project/test_install.py

test-browser: $(VENV)/with-test $(VENV)/with-dev $(VENV)/with-docs
	$(BIN)/python -m pytest -m browser tests/explore

test-grading: $(VENV)/with-test
	$(ONE_THREAD) $(BIN)/python $(PYTEST) tests/course/grading/test_*.py notebooks/labs/source

test-deep: $(VENV)/with-test $(VENV)/with-deep
	$(BIN)/python -m pytest --nbval --nbval-current-env $(DEEP_LESSON) tests/deep/test_*.py

# What a user gets today: the newest versions that resolve.
test-unpinned: $(VENV)/with-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .envs/unpinned
	$(BIN)/uv pip install --quiet --python .envs/unpinned --editable ".[test,frames]"
	@# Every test file must load without the extra `dev`, as `make test` has none in a new clone.
	.envs/unpinned/bin/python -m pytest --collect-only -qq tests
	$(APART) .envs/unpinned/bin/python $(PYTEST) -m "not slow" notebooks/15_*.ipynb \
		tests/checks tests/tpdml tests/mcml tests/baselines tests/laws

release-check:
	$(MAKE) --keep-going test-released test-answers test-sweep test-octave test-lowest test-newest test-conda

test-octave: $(VENV)/with-test
	$(ONE_THREAD) $(BIN)/python -m pytest tests/checks/octave/test_*.py

test-sweep: $(VENV)/with-test
	$(ONE_THREAD) $(BIN)/python -m tests.support.sweep_labs

test-answers: $(VENV)/with-test
	$(ONE_THREAD) $(BIN)/python scripts/probe_lessons.py --shift $(or $(SHIFT),0) $(or $(NOTEBOOKS),$(LESSONS))

test-released: $(VENV)/with-test
	$(ONE_THREAD) $(BIN)/python scripts/run_released_notebooks.py $(ONLY)

test-conda:
	rm -rf .envs/conda
	$(CONDA) env create --yes --prefix $(CURDIR)/.envs/conda --file environment.yml
	$(APART) $(CONDA) run --prefix $(CURDIR)/.envs/conda python $(ALL_TESTS)

test-lowest: $(VENV)/with-dev
	$(BIN)/uv venv --clear --python 3.11 .envs/lowest
	$(BIN)/uv pip install --quiet --compile-bytecode --python .envs/lowest --resolution lowest-direct --editable ".[test]"
	$(APART) .envs/lowest/bin/python $(ALL_TESTS)

test-newest:
	rm -rf .envs/newest
	$(CONDA) create --yes --prefix $(CURDIR)/.envs/newest --override-channels --channel conda-forge \
		python=$(NEWEST_PYTHON) pip
	.envs/newest/bin/python -m pip install --quiet --editable ".[test]"
	$(APART) .envs/newest/bin/python $(ALL_TESTS)

notebooks: $(VENV)/with-test
	$(BIN)/python scripts/run_notebooks.py $(if $(RETIME),--retime) $(or $(NOTEBOOKS),$(LESSONS))

labs: $(VENV)/with-test
	$(BIN)/python scripts/build_labs.py

docs: $(VENV)/with-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site
	@echo "Open build/site/index.html"

bench: $(VENV)/base
	$(BIN)/python benchmarks/run.py $(ONLY)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "dmlteach needs Python 3.11 or newer. Name one: make PYTHON=python3.12 ..."; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/base: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing dmlteach in $(VENV). This takes a minute or two, once."
	$(INSTALL) .
	@touch $@

# On Linux, PyPI's PyTorch brings gigabytes of CUDA. So first take the build for the CPU: from a
# folder of wheels, if pip is set up with one, or else from PyTorch's own index.
TORCH = $(BIN)/python -m pip install --quiet --constraint constraints.txt --no-deps torch
$(VENV)/with-deep: $(VENV)/base
	$(TORCH) --no-index 2>/dev/null || $(TORCH) --index-url https://download.pytorch.org/whl/cpu
	$(INSTALL) ".[deep]"
	@touch $@

$(VENV)/with-%: $(VENV)/base
	$(INSTALL) ".[$*]"
	@touch $@
