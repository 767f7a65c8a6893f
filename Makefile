# Every target sets up .venv and builds the kernels first, as far as that is out of date.
PYTHON ?= python3
PADDLE_PYTHON ?= python3.13
PEERS ?= torch jax "paddlepaddle; python_version < '3.14'"
VENV ?= .venv
SITE_TOOLS ?= torch 'sphinx>=9' 'myst-nb>=1.4' furo sphinx-mathjax-offline
BIN := $(VENV)/bin
STAMP := $(VENV)/built
KERNELS := setup.py $(wildcard cython_src/* cython_src/*/* cuda_src/include/*)

.PHONY: lab test test-slow test-huge test-paddle test-arm build peers lint bench notebooks site sanitize release-check \
	gpu-check gpu-rehearsal

lab: build
	$(BIN)/opslab lab notebooks $(LAB_ARGS)

test: build
	$(BIN)/pytest -q $(TEST_ARGS)

test-slow: build
	$(BIN)/pytest -q -m slow --ignore=tests/gpu $(TEST_ARGS)

test-huge: build
	$(BIN)/pytest -m huge $(TEST_ARGS)

# Paddle has no build for a later Python, so its tests get an environment of their own.
test-paddle:
	$(MAKE) VENV=.venv-paddle PYTHON=$(PADDLE_PYTHON) PEERS=paddlepaddle peers
	.venv-paddle/bin/pytest -q -m 'not huge' tests/test_docs.py tests/viz/test_arrays.py
	.venv-paddle/bin/pytest -q -m 'not huge' -k paddle tests/bench tests/ops tests/robustness

test-arm: build
	PYTHON=$(CURDIR)/$(BIN)/python tools/test_arm.sh $(TEST_ARGS)

build: $(STAMP)
	@if [ -n "$$(find $(KERNELS) -newer $(STAMP))" ]; then \
		$(BIN)/python setup.py --quiet build_ext --inplace && touch $(STAMP); fi

# The stamp is written last, so a set-up that failed can be run again.
$(STAMP): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	@echo "Installing the dependencies and compiling the kernels; this takes a few minutes."
	$(BIN)/python -m pip install --quiet --editable '.[lab,dev]'
	@touch $@

# PyTorch, Paddle and JAX, for the benchmark and the tests that compare with them.
peers: build
	$(BIN)/python -m pip install --quiet $(PEERS)

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint cython_src/*/*.pyx cython_src/*/*.pxd
	$(BIN)/mypy

bench: build
	$(BIN)/opslab bench $(BENCH_ARGS)

notebooks: build
	$(BIN)/python -m opslab.course.refresh notebooks/*.ipynb

# From scratch, since Sphinx does not repeat the warnings of a page that it has cached.
site: build
	$(BIN)/python -m pip install --quiet $(SITE_TOOLS)
	rm -rf build/site build/doctrees
	$(BIN)/sphinx-build --quiet --fail-on-warning -c docs/site -d build/doctrees . build/site
	$(BIN)/pytest -q tests/built_site.py
	@echo "Open build/site/index.html"

sanitize: build
	PYTHON=$(CURDIR)/$(BIN)/python tools/sanitize.sh

release-check: build
	$(BIN)/python tools/release_check.py $(RELEASE_ARGS)

# For a GPU machine, which may be offline: it needs no .venv. See docs/gpu.md.
gpu-check:
	$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) tests/gpu/check.py

# While PyCUDA builds, the other core puts every kernel through the real nvcc.
gpu-rehearsal: build
	PYTHON=$(BIN)/python tests/gpu/on_host.sh true & \
		$(BIN)/pytest -q -m slow tests/gpu; status=$$?; wait $$! && exit $$status
	PYTHON=$(BIN)/python tests/gpu/on_host.sh $(BIN)/python tests/gpu/check.py
