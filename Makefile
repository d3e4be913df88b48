# Every target does its own set-up. All it takes is Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadgroup

.PHONY: help demo test test-slow lint faults bench kernels released

help:
	@echo "make demo       replay real data through a learner and a scorer"
	@echo "make test       run the quick tests, on a real Kafka broker"
	@echo "make test-slow  run all the other tests: faults, security, the browser, the tutorials"
	@echo "make lint       check style, types and the direction of imports"
	@echo "make faults     check the counts while workers, brokers and the network fail"
	@echo "make bench      measure speed, latency and memory beside the peers; needs DATA=folder"
	@echo "demo, test, test-slow and faults take options as ARGS='...'."

demo: $(VENV)/.runtime
	$(BIN)/streamnb demo $(ARGS)

test: kernels
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: kernels
	$(PYTEST) -m slow $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: kernels
	$(BIN)/python -m tests.faults.run $(ARGS)

bench: $(VENV)/.bench
	@test -d "$(DATA)" || { echo "Name the folder of data sets: make bench DATA=..." >&2; exit 1; }
	for part in library commands stream latency serve footprint tenants; do \
		$(BIN)/python -m benchmarks.$$part --data "$(DATA)" || exit; done

# Once, or every process that starts on a cold cache would compile them for itself. The same goes
# for bytecode, where Python is told to write none.
kernels: $(VENV)/.dev
	$(BIN)/python -m compileall -q streamnb
	$(BIN)/python -m streamnb.cli.warm_up

# The upgrade test would otherwise fetch and compile the released version when it first needs it.
released: $(VENV)/.dev
	$(BIN)/python -m tests.support.released

# Each stamp is written last, so that an interrupted step runs again.
$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		found=$$($(PYTHON) --version 2>&1) || found="not found"; \
		echo "streamnb needs Python 3.11 or later, but $(PYTHON) is $$found." >&2; \
		echo "Install one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; \
		exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.runtime: pyproject.toml $(VENV)/.created
	@echo "Installing streamnb into $(VENV). This can take a minute or two." >&2
	$(PIP) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml $(VENV)/.created
	@echo "Installing streamnb and its test tools into $(VENV). This can take a few minutes." >&2
	$(PIP) --editable '.[dev]'
	@touch $(VENV)/.runtime $@

$(VENV)/.bench: $(VENV)/.dev
	$(PIP) --editable '.[dev,bench]'
	@touch $@
