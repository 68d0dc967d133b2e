PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
RUN ?= runs/pong-$(shell date +%Y%m%d-%H%M%S)
RUN := $(RUN)
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable

# uv compiles no bytecode, so Python must keep what it compiles on first use.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint pytest

run: $(VENV)/.installed
	$(BIN)/qventure train pong --out "$(RUN)"
	$(BIN)/qventure watch "$(RUN)"
	@echo "Learning curve: $(RUN)/curve.png"

test: $(VENV)/.installed-dev
	$(MAKE) --jobs 2 lint pytest

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

pytest: $(VENV)/.installed-dev
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) ".[dev]"
	touch $@
