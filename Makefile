# Needs Python 3.11+ and make. uv is fetched into .tools/ when it is not on the PATH.
PYTHON ?= python3
UV := $(or $(shell command -v uv 2>/dev/null),.tools/bin/uv)

.PHONY: demo test lint install

demo: $(UV)
	$(UV) run --no-dev churnwatch demo

test: install
	$(UV) run --no-sync pytest -n 2 --dist loadfile

lint: install
	$(UV) run --no-sync ruff check .
	$(UV) run --no-sync ruff format --check .
	$(UV) run --no-sync mypy evalcore flows
	$(UV) run --no-sync lint-imports

install: $(UV)
	$(UV) sync --all-extras

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
