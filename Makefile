PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers/bin/python
TABLE_PEERS := .venv-peers-tables/bin/python
# This environment holds the reference implementations of the pretrained encoders.
PRETRAINED_PEERS ?= .venv-peers-pretrained
JOBS ?= 2
# Test processes share the cores, so none gets threads for its matrices.
ONE_THREAD := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1
PARALLEL_PYTEST = $(ONE_THREAD) $(BIN)/pytest --numprocesses $(JOBS) --dist worksteal

# Tests start many processes, each of which would otherwise compile Phoenix again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-exhaustive test-deploy test-devices test-mlflow test-pretrained test-cluster lint protos docs bench bench-trainer bench-pretrained

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Phoenix needs Python 3.11 or newer: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/phoenix search --spec configs/demo.pbtxt

test: install
	$(PARALLEL_PYTEST) $(PYTEST_FLAGS)

# Runs the slow tests, such as those of every block, where `make test` takes one of each kind.
test-exhaustive: install
	$(PARALLEL_PYTEST) -m exhaustive $(PYTEST_FLAGS)

# Needs chromium, chromedriver, gcc and g++.
test-deploy: install
	$(PARALLEL_PYTEST) -m deploy $(PYTEST_FLAGS)

# Lowers the trainer for CUDA, and needs no GPU.
test-devices: install
	$(PARALLEL_PYTEST) tests/devices $(PYTEST_FLAGS)

# Loads MLflow models, and serves one on loopback from an environment that has only the model's requirements.
test-mlflow: install
	$(ONE_THREAD) $(BIN)/pytest -m mlflow tests/serving/test_mlflow_*.py $(PYTEST_FLAGS)

$(PRETRAINED_PEERS)/installed: scripts/peers-pretrained.txt
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $<
	touch $@

# Downloads about 1.5 GB of models from Hugging Face, the first time.
test-pretrained: install $(PRETRAINED_PEERS)/installed
	PHOENIX_PRETRAINED_PEERS=$(abspath $(PRETRAINED_PEERS))/bin/python $(BIN)/pytest -m pretrained $(PYTEST_FLAGS)

.venv/has-ray: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[ray]'
	touch $@

# Needs root, and Debian's slurm-wlm and iproute2.
test-cluster: .venv/has-ray
	$(ONE_THREAD) scripts/in_loopback.sh $(BIN)/pytest tests/cluster $(PYTEST_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python scripts/generate_protos.py --check

protos: install
	$(BIN)/python scripts/generate_protos.py

docs: install
	$(BIN)/mkdocs build --strict

bench-trainer: install
	$(BIN)/python scripts/benchmark_trainer.py

bench-pretrained: install $(PRETRAINED_PEERS)/installed
	$(BIN)/python scripts/benchmark_pretrained.py "$(DATA)" $(PRETRAINED_PEERS)/bin/python $(if $(KEEP),--keep "$(KEEP)")

.venv-peers/installed: scripts/peers.txt
	test -x $(PEERS) || $(PYTHON) -m venv .venv-peers
	$(PEERS) -m pip install --quiet --requirement $<
	touch $@

# fastai brings torchvision, which tables do not need and which cannot load beside every build of PyTorch.
.venv-peers-tables/installed: scripts/peers-tables.txt
	test -x $(TABLE_PEERS) || $(PYTHON) -m venv $(@D)
	$(TABLE_PEERS) -m pip install --quiet --requirement $<
	$(TABLE_PEERS) -m pip uninstall --quiet --yes torchvision
	touch $@

bench: install
	@test -d "$(DATA)/tables" || { echo "Give the data's folder: make bench DATA=FOLDER. See docs/benchmarks.md."; exit 2; }
	$(MAKE) bench-trainer .venv-peers/installed .venv-peers-tables/installed
	$(BIN)/python scripts/benchmark_rows.py
	$(BIN)/python scripts/benchmark_throughput.py "$(DATA)" $(PEERS)
	$(BIN)/python scripts/benchmark_tables.py "$(DATA)" $(TABLE_PEERS) $(if $(KEEP),--keep "$(KEEP)")
