PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
EXTRAS ?= dev
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

.PHONY: demo test lint

demo: $(VENV)/installed-$(EXTRAS)
	$(BIN)/gzsl train

# In two parts, as TensorFlow keeps the memory of every model that a process has made.
test: $(VENV)/installed-$(EXTRAS)
	$(PYTEST) tests/common
	$(PYTEST) --ignore=tests/common

lint: $(VENV)/installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: setup.py | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	touch $@
