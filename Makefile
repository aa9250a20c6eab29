PYTHON ?= python3
BIN := .venv/bin
# Flags for `kernelforge up`, as in: make run ARGS="--port 8600 --no-browser"
ARGS ?=
# What `make extras` installs, as in: make extras EXTRAS=operators
EXTRAS ?= explore,export,operators
# Some containers set it, and every process that the product starts then compiles it anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run extras test quick lint format bench gpu-check driver-check browser

run: .venv/.base
	@exec $(BIN)/kernelforge up $(ARGS)

extras: .venv/.base
	$(BIN)/pip install -r requirements.txt -e ".[$(EXTRAS)]"

test: .venv/.dev browser
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

quick: .venv/.dev
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Only some groups: ARGS="cluster scale"
bench: .venv/.dev browser
	$(BIN)/python -m benchmarks $(ARGS)

# It installs nothing, since a GPU box may have no network. Only some checks: ARGS="wcc training"
gpu-check:
	$(if $(wildcard .venv/.base),$(BIN)/python,$(PYTHON)) -m benchmarks.gpu_check $(ARGS)

# In an environment of its own, with PyTorch's 5 GB CUDA build. It needs no GPU.
driver-check: .venv-driver/.ready
	.venv-driver/bin/pytest --confcutdir tests/driver tests/driver $(ARGS)

.venv-driver/.ready: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv-driver
	.venv-driver/bin/pip install -r requirements.txt -e ".[operators]" pytest
	@touch $@

# An installed Chromium or Chrome is used as it is. Without one, Playwright brings its own.
browser: .venv/.dev
	@$(BIN)/python -m benchmarks.browser || $(BIN)/playwright install chromium

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("KernelForge needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install -r requirements.txt -e ".[cuda]"
	$(BIN)/python -m backend.runtime.compile_ahead
	@touch $@

.venv/.dev: .venv/.base
	$(BIN)/pip install -r requirements.txt -e ".[dev]"
	@touch $@
