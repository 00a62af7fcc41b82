PYTHON ?= python3
VENV ?= .venv
JOBS ?= 2
TORCH ?= torch
BIN := $(VENV)/bin
PART := next-repository

.PHONY: run test lint check test-install test-newest test-pretrained test-lowest repository repository-part fitted

run: $(VENV)/.app
	@$(BIN)/metal

test: $(VENV)/.dev
	$(BIN)/pytest -n 2

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

test-install: $(VENV)/.dev
	scripts/check_install.sh $(abspath $(BIN))/python

test-newest: $(VENV)/.dev
	scripts/check_newest.sh $(abspath $(BIN))/python

# In an environment of its own, so that the other tests show that METAL works without the extra. It downloads 35 MB of weights.
test-pretrained:
	$(PYTHON) -m venv .venv-pretrained
	.venv-pretrained/bin/python -m pip install --quiet --no-compile $(TORCH) -e ".[pretrained]" pytest pytest-asyncio pytest-xdist
	METAL_WEIGHTS=.venv-pretrained/weights .venv-pretrained/bin/metal download chronos_bolt_tiny
	METAL_TEST_WEIGHTS=$(abspath .venv-pretrained/weights) .venv-pretrained/bin/pytest tests/kb/service/test_pretrained.py -k real_

test-lowest:
	$(PYTHON) -m venv .venv-lowest
	$(PYTHON) scripts/lowest_versions.py > .venv-lowest/lowest.txt
	.venv-lowest/bin/python -m pip install --quiet -c .venv-lowest/lowest.txt -e ".[dev,boosters,cluster,onnx]"
	.venv-lowest/bin/pytest -n 2

# Resumes from repository.db or, in a new clone, from the part that was committed. See docs/architecture.md.
repository: $(VENV)/.dev
	test -e repository.db || { $(BIN)/metal --kb repository.db init $(if $(EXTEND),,--empty) && \
		{ test ! -d $(PART) || $(BIN)/metal --kb repository.db import $(PART); }; }
	$(BIN)/metal --kb repository.db measure --manifest $(MANIFEST) --jobs $(JOBS) -o /dev/null \
		$(if $(PREDICTIONS),--predictions $(PREDICTIONS))
	$(BIN)/python scripts/screen_repository.py repository.db $(MANIFEST)
	$(BIN)/metal --kb repository.db export kb/repository --measurements-only --force
	$(BIN)/python scripts/fit_repository.py
	rm -rf $(PART)

repository-part: $(VENV)/.dev
	$(BIN)/metal --kb repository.db export $(PART) --measurements-only --force

fitted: $(VENV)/.dev
	$(BIN)/python scripts/fit_repository.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.app: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[boosters,onnx]"
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[dev,boosters,cluster,onnx]"
	@touch $@ $(VENV)/.app
