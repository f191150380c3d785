# Needs only Python 3.11 or newer, git 2.30 or newer, and make. The environment is made in .venv on first use.

PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11,\
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
LOWEST := .tools/lowest
LOOPBACK := tests/support/loopback

# The claim travels in the environment, so that neither make nor the shell expands it.
unexport CLAIM
export RALPH_CLAIM := $(value CLAIM)
MAKEOVERRIDES =

.PHONY: help drill test fetch-model test-model test-package test-lowest test-contracts test-ray test-browser test-faults bench lint format docs lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' Makefile

drill: .venv/runtime ## Find a root cause: make drill CLAIM='why ...?' ARGS='--context PATH'. Without files, it guesses
	@[ -n "$$RALPH_CLAIM" ] || { echo "ralph: The claim is empty. Try: make drill CLAIM='why do our releases slip?' ARGS='--context notes/'" >&2; exit 2; }
	@$(BIN)/ralph drill --home . $(value ARGS) -- "$$RALPH_CLAIM"; code=$$?; \
	case $$code in 0|3|4) ;; *) exit $$code;; esac

test: .venv/dev ## Run the tests: no model, no key, no network
	PYTHONDONTWRITEBYTECODE= PYTEST_DEBUG_TEMPROOT="$$($(BIN)/python -m tests.support.temp_root)" \
		$(BIN)/pytest -q -n auto --dist worksteal $(ARGS)

fetch-model: .venv/dev
	$(BIN)/python -m tests.support.fetch_model

test-model: fetch-model ## Test with the real embedded model (downloads 270 MB once)
	$(LOOPBACK) $(BIN)/pytest -q -m model $(ARGS)

test-contracts: fetch-model ## Test with the real agent CLIs and model servers (needs npm and micromamba)
	$(BIN)/python -m tests.contracts.install_clis
	$(BIN)/python -m tests.contracts.install_servers
	$(LOOPBACK) $(BIN)/pytest -q -m contract $(ARGS)

test-ray: .venv/dev ## Test on a real Ray cluster of three nodes
	@$(call install,-c requirements.lock -c requirements-dev.lock -e '.[ray]')
	$(LOOPBACK) $(BIN)/pytest -q -m cluster $(ARGS)

test-browser: .venv/dev ## Test the HTML report in Chromium
	$(BIN)/pytest -q -m browser $(ARGS)

test-faults: .venv/dev ## Kill ralph at 1,000 seeded instants, and check every resume
	$(BIN)/python -m tests.faults.campaign $(ARGS)

bench: .venv/dev ## Measure the figures of docs/performance.md
	$(BIN)/python -m benchmarks $(ARGS)

test-package: .venv/dev ## Build the distribution, install it elsewhere and run it
	$(BIN)/pytest -q -m package $(ARGS)

# docs/cli.md follows click's version. The model is downloaded and converted anew, so that those libraries run too.
test-lowest: .venv/dev ## Run the tests with each dependency at its lowest allowed version
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --compile-bytecode --python $(LOWEST) --resolution lowest-direct \
		--only-binary :all: --no-binary ralph-loops -e '.[bedrock,ray,vertex]' \
		$$(grep -E '^(hatchling|hypothesis|pytest|pytest-xdist)==' requirements-dev.lock)
	$(LOWEST)/bin/pytest -q -k 'not command_reference' $(or $(ARGS),-n auto --dist worksteal)
	XDG_CACHE_HOME="$$PWD/$(LOWEST)/cache" $(LOWEST)/bin/python -m tests.support.fetch_model
	XDG_CACHE_HOME="$$PWD/$(LOWEST)/cache" $(LOOPBACK) $(LOWEST)/bin/pytest -q -m model -k with_no_key

lint: .venv/dev ## Run ruff, mypy and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev ## Format the code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: .venv/dev ## Rewrite docs/cli.md from the commands' help
	$(BIN)/python -m tests.docs.reference

lock: .venv/dev ## Rewrite the lock files from pyproject.toml
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --extra local \
		-o requirements.lock
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --group dev \
		-c requirements.lock -o requirements-dev.lock

# uv installs several times faster than pip, but does not read pip's settings, so pip is the second try.
define install
$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python $(1) 2>/dev/null || $(BIN)/python -m pip install -q $(1)
endef

$(BIN)/uv:
	@[ -n "$(PYTHON)" ] || { echo "ralph needs Python 3.11 or newer. Install it, or name it: make PYTHON=/path/to/python" >&2; exit 2; }
	@echo "Making the environment in .venv (first time only)..." >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install -qq --disable-pip-version-check $$(grep '^uv==' requirements-dev.lock)

# The lock only sets versions: it also lists the embedded model's libraries, which some machines go without.
.venv/runtime: requirements.lock pyproject.toml hatch_build.py | $(BIN)/uv
	@$(call install,-c requirements.lock --only-binary xllamacpp -e .)
	@touch $@

.venv/dev: requirements-dev.lock .venv/runtime
	@$(call install,-r requirements-dev.lock)
	@touch $@
