PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/installed-$(EXTRAS)
	$(BIN)/gzsl train

test: $(VENV)/installed-$(EXTRAS)
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: $(VENV)/installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: setup.py | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	touch $@
