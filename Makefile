PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
CLIENTS := tests/chat/clients
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --only-binary :all:

# More than the processors, because many tests wait for a lease to run out.
WORKERS ?= 6
PYTEST := $(BIN)/python -m pytest -n $(WORKERS) --dist worksteal

# The tests start hundreds of processes, and each would compile the project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo chat test test-all test-packaging test-clusters test-mysql test-lowest release-check faults bench serve lint docs

demo: $(VENV)/.chat-installed
	@$(BIN)/python -m examples.takeover $${TRANSCRIPT:+"$$TRANSCRIPT"}
	@$(BIN)/python -m examples.support.demo

chat: $(VENV)/.chat-installed $(if $(MODEL),$(VENV)/.models-installed)
	@$(BIN)/python -m examples.support --port $(PORT)

test: $(VENV)/.installed
	$(PYTEST) -m 'not (slow or packaging or cluster)' $(ARGS)

test-all: $(VENV)/.installed $(if $(shell command -v npm),$(CLIENTS)/node_modules/.package-lock.json)
	$(PYTEST) $(ARGS)

test-packaging: $(VENV)/.installed
	$(BIN)/python -m pytest -m packaging $(ARGS)

test-clusters: $(VENV)/.installed
	$(BIN)/python -m pytest -m cluster tests/clusters $(ARGS)

test-mysql: $(VENV)/.installed
	.ci/mysql.sh $(BIN)/python -m pytest $(or $(ARGS),tests/protocol)

test-lowest: $(VENV)/.installed
	.ci/lowest.sh $(BIN)/python

release-check:
	WHOLE_MATRIX=1 .ci/run

faults: $(VENV)/.installed
	@$(BIN)/python -m tests.faults $(ARGS)

bench: $(VENV)/.bench-installed
	@$(BIN)/python -m benchmarks $(ARGS) $${TRANSCRIPT:+--transcript "$$TRANSCRIPT"}

serve: $(VENV)/.host-installed
	@$(BIN)/python -m project.serve --port $(PORT) $(if $(SAMPLES),--samples)

lint: $(VENV)/.lint-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run

docs: $(VENV)/.docs-installed
	$(BIN)/mkdocs build

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.host-installed: requirements-host.txt | $(BIN)/pip
	$(INSTALL) -r $<
	@touch $@

$(VENV)/.chat-installed: examples/support/requirements.txt requirements-host.txt | $(BIN)/pip
	$(INSTALL) -r $<
	@touch $@ $(VENV)/.host-installed

$(VENV)/.models-installed: $(VENV)/.chat-installed
	$(INSTALL) -r examples/support/requirements.txt 'pydantic-ai-slim[anthropic,google,openai]'
	@touch $@

$(CLIENTS)/node_modules/.package-lock.json: $(CLIENTS)/package-lock.json
	cd $(CLIENTS) && npm ci --loglevel=error

$(VENV)/.installed: requirements.txt requirements-host.txt | $(BIN)/pip
	$(INSTALL) -r $<
	@touch $@ $(VENV)/.host-installed $(VENV)/.chat-installed

$(VENV)/.bench-installed: benchmarks/requirements.txt requirements-host.txt | $(BIN)/pip
	$(INSTALL) -r $<
	@touch $@

$(VENV)/.lint-installed: $(VENV)/.installed $(VENV)/.bench-installed .ci/requirements-lint.txt
	$(BIN)/python -m pip install --quiet -r .ci/requirements-lint.txt
	@touch $@

$(VENV)/.docs-installed: docs/requirements.txt | $(BIN)/pip
	$(INSTALL) -r $<
	@touch $@
