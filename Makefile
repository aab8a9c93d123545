PYTHON ?= python3
BIN := .venv/bin
# pytest-xdist processes; each starts workers of its own, so none gets threads for its matrices
JOBS ?= 2

.PHONY: install demo test lint protos bench-trainer

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Phoenix needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/phoenix search --spec configs/demo.pbtxt

test: install
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(JOBS) --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python scripts/generate_protos.py --check

protos: install
	$(BIN)/python scripts/generate_protos.py

bench-trainer: install
	$(BIN)/python scripts/benchmark_trainer.py
