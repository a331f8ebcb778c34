# Each target does its own set-up: a venv in .venv, with the versions of constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --quiet --constraint constraints.txt
SERVICES := $(CURDIR)/.services
BENCHMARKS := one_file release measure importing duplicates listen runtimes labels blind seams phonemes surahs proof splits stage_tables tars multiview cspace pipeline sensor review

.PHONY: install demo test test-services test-slow lint reference bench gpu faults

install: .venv/installed

demo: .venv/installed
	$(BIN)/tahqiq demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=auto --dist=worksteal $(ARGS)

test-services: .venv/installed-dev $(SERVICES)/installed
	PATH="$$PATH:$(SERVICES)/bin" $(BIN)/pytest -m services $(ARGS)

test-slow: .venv/installed-dev
	$(BIN)/pytest --numprocesses=auto -m slow $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

reference: .venv/installed
	$(BIN)/python docs/make_reference.py

bench: .venv/installed-dev
	@set -e; for name in $(BENCHMARKS); do echo "== $$name"; $(BIN)/python -m benchmarks.$$name; done

gpu: export HF_HUB_OFFLINE = 1
gpu: .venv/installed-dev
	$(BIN)/python -m benchmarks.gpu
	$(BIN)/pytest tests/listen tests/cspace -k cuda

faults: .venv/installed-dev
	TAHQIQ_FAULT_ROUNDS=300 $(BIN)/pytest tests/end_to_end/test_faults.py

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[demo]'
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[demo,cluster,dev]'
	touch $@ .venv/installed

$(SERVICES)/installed:
	@command -v micromamba >/dev/null || { echo "Install micromamba: it fetches the servers." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(SERVICES) --channel conda-forge seaweedfs redis-server postgresql
	touch $@
