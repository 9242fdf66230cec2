PYTHON ?= python3
BIN := .venv/bin
OUT ?= hookrace-out
PYTEST := $(BIN)/pytest --hookrace-out=$(OUT) $(if $(SHARD),--shard=$(SHARD)) $(ARGS)
MATRIX := tests/e2e/test_startup_matrix.py tests/e2e/test_conformance.py
UNDER_DOCKER := $(BIN)/python scripts/under_docker.py $(OUT) $(PYTEST) -q tests/docker tests/e2e/test_cluster.py
# In the environment, INSTALL usually names the install program.
YOUR_INSTALL := $(if $(and $(INSTALL),$(filter command line,$(origin INSTALL))),--install '$(INSTALL)')

.DEFAULT_GOAL := help
.PHONY: help venv e2e test unit lint docs repro up down clean browser e2e-long e2e-real e2e-docker e2e-versions cases corpus fidelity bench timelines pins

help: ## List these targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "  make %-13s %s\n", $$1, $$2}'

e2e: venv ## Run the failure-policy and ordering matrix on a kind cluster [ARGS='-k verified'] [SHARD=I/N]
	$(PYTEST) -q $(MATRIX)

test: lint unit ## Run lint, the unit tests and the end-to-end tests
	$(PYTEST) -q -m 'not long and hookrace and not own_cluster' tests/e2e
	@# Apart, because a cluster that is clearing up after a hundred variants makes every other boot three times as slow.
	$(PYTEST) -q --durations=15 -m 'not long and (own_cluster or not hookrace)' tests/e2e

e2e-long: venv ## Run the end-to-end tests that are too long for `make test`
	$(PYTEST) -q -m long tests/e2e

e2e-real: venv ## Run every situation on OPA and on kopf, and the faults of the test operator, which it builds
	$(PYTEST) -q tests/e2e/test_real_servers.py tests/e2e/test_observed_servers.py tests/e2e/test_operator.py \
		tests/e2e/test_real_server_reports.py

unit: venv ## Run the unit and property-based tests, which need no cluster
	$(BIN)/pytest -q --numprocesses=2 tests/unit $(ARGS)

lint: venv ## Run ruff, mypy, import-linter and actionlint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/lint_workflows.py

docs: venv ## Generate docs/reference and the inputs of action.yml from the code
	PYTHONPATH=tests$${PYTHONPATH:+:$$PYTHONPATH} $(BIN)/python -m scripts.reference
	$(BIN)/python scripts/action_inputs.py

repro: venv ## Show a bug beside its fixes: SCENARIO=name [SET='k=v ...'] [INSTALL=path]
	@test -n "$(SCENARIO)" || { $(BIN)/hookrace list; echo 'Choose one: make repro SCENARIO=name' >&2; exit 2; }
	$(BIN)/hookrace run '$(SCENARIO)' $(foreach each,$(SET),--set '$(each)') $(YOUR_INSTALL) --out $(OUT) $(ARGS)

up: venv ## Keep a cluster that later runs reuse
	@$(BIN)/hookrace up $(ARGS)

down: venv ## Remove it, and whatever a killed run left
	@$(BIN)/hookrace down

clean: ## Remove the clusters, the virtual environment and the reports, but not the user cache
	test ! -x $(BIN)/hookrace || $(BIN)/hookrace down
	rm -rf .venv hookrace-out dist .mypy_cache .ruff_cache .pytest_cache .hypothesis

browser: venv ## Test report.html in headless Chromium, which must be on PATH
	$(BIN)/python -m pip install --quiet --editable '.[browser]'
	$(BIN)/pytest -q tests/browser $(ARGS)

e2e-docker: venv ## Run the matrix and checks as a user who is not root, under a private Docker daemon (Linux; start it as root)
	DOCKER_SETUP=github $(UNDER_DOCKER) $(MATRIX) tests/e2e/test_restart.py
	DOCKER_SETUP=desktop $(UNDER_DOCKER)

.PHONY: e2e-cgroup2
e2e-cgroup2: venv ## Run two variants and the seal on cgroup v2, in an emulated machine (Linux, as root)
	$(BIN)/python scripts/under_cgroup2.py $(OUT) $(PYTEST) -qx tests/cgroup2 tests/e2e/test_cluster.py

e2e-versions: venv ## Run the matrix and schema-tightening on the oldest Kubernetes [KUBERNETES=1.29]
	$(PYTEST) -q --kubernetes-version=$(or $(KUBERNETES),1.29) $(MATRIX) tests/e2e/test_schema_tightening.py

cases: venv ## Run `hookrace check` on faults from public reports and on their fixes
	$(PYTEST) -q tests/cases

corpus: venv ## Run `hookrace check` on each manifest in a folder: DIR=folder [ARGS=--prove-fixes]
	$(BIN)/python scripts/corpus.py '$(DIR)' $(OUT)/corpus $(ARGS)

fidelity: venv ## Compare what hookrace installs with what a bare kubectl or helm does, for each manifest: DIR=folder
	$(BIN)/python scripts/fidelity.py '$(DIR)'

bench: venv ## Measure the speed and repeatability targets [DIR=folder] [ARGS='matrix lifecycle']
	$(BIN)/python scripts/bench.py '$(DIR)' $(ARGS)

timelines: venv ## Record again the timelines that the unit tests of the findings replay [ARGS='widgets']
	$(BIN)/python tests/record_timelines.py $(ARGS)

pins: venv ## Resolve the pinned packages again
	$(BIN)/python scripts/pin.py

# pip compiles the packages that it installs, but not an editable one. With PYTHONDONTWRITEBYTECODE, every hookrace process would.
venv: .venv/.installed
	@$(BIN)/python -m compileall -q src

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "hookrace needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	@echo 'Installing hookrace and its tools into .venv ...'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@
