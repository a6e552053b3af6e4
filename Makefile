PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint reference install

demo: .venv/.has-local
	$(BIN)/puzzletune demo $(ARGS)

test: .venv/.has-dev
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: .venv/.has-dev
	$(BIN)/python -m puzzletune.cli.reference

install: .venv/.has-local

.venv/.has-local: EXTRAS = local
.venv/.has-dev: EXTRAS = local,ray,dev
.venv/.has-local .venv/.has-dev: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e '.[$(EXTRAS)]'
	touch $@
